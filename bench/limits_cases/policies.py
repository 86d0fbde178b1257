"""Policies and contexts."""

from .trial import Files, Outcome, Trial, case, lines, many, require, require_equal

SIZES = "a policy's parties; its conditions, its alternatives when multiplied out, and its actions"
HOLDINGS = "the related pairs that a policy holds; the bindings that hold; the steps for one event"
MODEL = """
[concepts.probe]
key = "probe"
dynamic.level = { event = "Level" }

[concepts.mark]
table = "marks"
static.level = {}

[[relationships]]
name = "over"
left = "probe.level"
right = "mark.level"
function = ">"
"""
IDLE = {"idle.js": "export default class Idle {}"}


def policy(text: str, marks: int = 3, model: str = MODEL) -> dict[str, str]:
    return {"main.dpl": text, "eventlets.toml": model, "tables/marks.csv": "id,level\n" + many("§,§\n", marks)}


def levels(trial: Trial, files: Files, given: list[tuple[int, float]], keeps_output: bool = True) -> Outcome:
    events = lines({"type": "Level", "probe": probe, "level": level} for probe, level in given)
    return trial.run(files, events, keeps_output=keeps_output)


@case(SIZES)
def sizes(trial: Trial) -> None:
    def situation(condition: str, count: int, joint: str) -> Files:
        return policy(f"IF {many(condition, count, joint)} THEN act")

    trial.refuses(lambda n: situation("probe P IS OVER mark M§", n - 1, " AND "), 16, [17], "16 things")
    trial.refuses(lambda n: situation("probe P IS OVER mark M", n, " AND "), 64, [65], "64 conditions")
    either = "(probe P IS OVER mark M OR probe P IS OVER mark N)"
    trial.refuses(lambda n: situation(either, n, " AND "), 6, [7, 32], "64 ways")
    trial.refuses(lambda n: policy("IF probe IS OVER mark THEN " + many("act §\n", n)), 64, [65, 100_000], "64 actions")


@case("the policies of a file; the words of one's conditions; the comparisons of one party; an action")
def texts(trial: Trial) -> None:
    trial.refuses(lambda n: policy(many("POLICY p§ IF probe IS OVER mark THEN act\n", n)), 1000, [1001], "at most 1000")
    tests = "IF probe with attribute {} THEN act"
    trial.refuses(lambda n: policy(tests.format(many("level > §", n, ", "))), 64, [65, 1200], "64 comparisons")
    trial.check(policy(tests.format(many("level > §", 1300, ", ")))).require(2, "too long")
    trial.refuses(lambda n: policy("IF probe IS OVER mark THEN " + "a" * n), 256, [257], "256 bytes")


@case(HOLDINGS)
def pairs(trial: Trial) -> None:
    given = [*((probe, 1e6) for probe in range(101)), (0, -1), (200, 5)]
    outcome = levels(trial, policy("IF probe P IS OVER mark THEN act", 100_000), given)
    outcome.require_letters("10000000 pairs")
    require_equal(outcome.column("P"), [*range(100), 200])


@case(HOLDINGS)
def bindings(trial: Trial) -> None:
    given = [*((probe, 1e6) for probe in range(51)), (0, -1), (200, 5)]
    outcome = levels(trial, policy("IF probe P IS OVER mark M THEN act", 100_000), given, keeps_output=False)
    outcome.require_letters("5000000 bindings")
    require_equal(outcome.published(), 5_000_005)


@case(HOLDINGS, cap_gib=2)
def steps(trial: Trial) -> None:
    files = policy("IF probe P IS OVER mark M AND P IS OVER mark N THEN act", 10_000)
    outcome = levels(trial, files, [(0, 1e6), (1, 2)])
    outcome.require_letters("too many combinations")
    require_equal(set(outcome.column("P")), {1})


@case("a call of a JavaScript function")
def function(trial: Trial) -> None:
    module = {"lib/f.js": "export function f(n) { for (let i = 0; i < n; i++); return n; }"}
    files = policy("IF probe P IS OVER mark THEN act", 1, MODEL.replace('">"', '"lib/f.js#over"'))
    over = {"lib/f.js": module["lib/f.js"] + "export const over = (left) => f(left) > 0;"}
    outcome = levels(trial, files | over, [(0, 1e18), (1, 100_000)])
    outcome.require_letters("1000000 steps")
    require_equal(outcome.column("P"), [1])
    settings = """[contexts.root]\ntypes.A = { n = "number" }
        [contexts.own]\nmappings = { B = "A" }\nrules = [{ pattern = "A.n", function = "lib/f.js#f" }]"""
    files = module | {"eventlets.toml": settings, "main.epl": "select n from A"}
    outcome = trial.run(files, lines({"type": "B", "n": n} for n in [1e18, 100_000]))
    outcome.require_letters("1000000 steps")
    require(outcome.column("n") == [100_000], outcome.events())


@case("contexts; the values of a root's type; their nesting")
def contexts(trial: Trial) -> None:
    def root(types: str, others: int = 1) -> Files:
        own = many('[contexts.c§]\nmappings = { Own§ = "T0" }\n', others)
        return IDLE | {"eventlets.toml": f"[contexts.root]\n{types}\n{own}"}

    def chain(levels: int, members: str) -> Files:
        links = [f"types.T{n} = {{ {members.replace('§', str(n + 1))} }}\n" for n in range(levels)]
        return root("".join(links) + f'types.T{levels} = {{ v = "m" }}')

    trial.refuses(lambda n: root('types.T0 = { v = "m" }', n - 1), 1000, [1001], "1000 contexts")
    trial.refuses(lambda n: root(many('types.T0.v§ = "m"\n', n)), 1999, [2001, 40_000], "2000 values")
    trial.refuses(lambda n: chain(n, 'a = "T§"'), 14, [17, 20_000], "16 deep")
    trial.refuses(lambda n: chain(n, many('a§ = "T¤"', 8, ", ").replace("¤", "§")), 2, [14], "2000 values")
