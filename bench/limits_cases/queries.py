"""Continuous queries in EPL."""

from collections.abc import Iterator
from itertools import chain

from .trial import KIB, MIB, START, Files, Trial, case, lines, many, nested, padded, require, require_equal

KEPT = "the rows, groups, values and partial matches of one instance"
HOURS_LATER = START + 7_200_000


def epl(text: str) -> Files:
    return {"main.epl": text}


def keeps_too_much(trial: Trial, statement: str, events: int) -> None:
    """The statement gives a row only for a negative `v`, which comes after time has freed all."""

    def rows() -> Iterator[str]:
        yield "type,time,v\n"
        prefix = f"A,{START},"
        for start in range(0, events, 1000):
            yield prefix + f"\n{prefix}".join(map(str, range(start, start + 1000))) + "\n"
        yield f"A,{HOURS_LATER},-1\nB,{HOURS_LATER},-1\n"

    outcome = trial.run(epl(statement), rows())
    outcome.require_letters("keeps 5000000", None)
    require(outcome.published() == 1, outcome.log)


@case(KEPT, cap_gib=2)
def window(trial: Trial) -> None:
    keeps_too_much(trial, "select sum(v) as total from A#time(1 hour) having sum(v) < 0", 5_001_000)


@case(KEPT)
def values(trial: Trial) -> None:
    keeps_too_much(trial, "select count(distinct v) as n from A#time(1 hour) having sum(v) < 0", 2_501_000)


@case(KEPT)
def groups(trial: Trial) -> None:
    statement = "select v, count(*) as n from A#time(1 hour) group by v having v < 0 order by v"
    keeps_too_much(trial, statement, 2_501_000)


@case(KEPT, cap_gib=3)
def pattern(trial: Trial) -> None:
    statement = "select a.v as v from pattern [every a=A -> B(v = a.v) where timer:within(1 hour)]"
    keeps_too_much(trial, statement, 2_501_000)


@case("the rows that a join tries for one event")
def join(trial: Trial) -> None:
    statement = "select c.v as v from C c unidirectional, A#time(1 hour) a, B#time(1 hour) b where a.v + b.v < c.v"
    crowd = ({"type": kind, "v": v} for kind in "AB" for v in range(1100))
    later = [{"type": kind, "v": v, "time": HOURS_LATER} for kind, v in [("A", 0), ("B", 0), ("C", 7)]]
    outcome = trial.run(epl(statement), lines(chain(crowd, [{"type": "C", "v": 1}], later)))
    outcome.require_letters("at most 1000000 rows")
    require_equal(outcome.column("v"), [1, 7])


@case("the rows that a join tries for one event")
def combinations(trial: Trial) -> None:
    statement = "select count(*) as v from pattern [every A and every B and C] having count(*) >= 1000000"
    outcome = trial.run(epl(statement), lines({"type": kind} for kind in "A" * 1001 + "B" * 1001 + "C"))
    outcome.require_letters("at most 1000000 rows")
    require_equal(outcome.column("v"), [1_000_000])


@case("partial matches of one partition of `match_recognize`")
def recognize(trial: Trial) -> None:
    statement = """select * from E match_recognize (measures Z.v as v pattern ((A | B)+ Z)
        define A as A.v > 0, B as B.v > 0, Z as Z.v = 0 and sum(A.v) >= 0)"""
    outcome = trial.run(epl(statement), lines({"type": "E", "v": v} for v in [*range(1, 31), 0]))
    outcome.require_letters("10000 partial matches", None)
    require_equal(outcome.column("v"), [0])


@case("the rows that a statement gives at once", cap_gib=2)
def rows_at_once(trial: Trial) -> None:
    statement = "select b.text as text from B b unidirectional, A#keepall a"
    events = [*[{"type": "A"}] * 5000, {"type": "B", "text": "x" * (1024 * KIB)}, {"type": "B", "text": "x"}]
    outcome = trial.run(epl(statement), lines(events), keeps_output=False)
    outcome.require_letters("512 MiB")
    require(5500 < outcome.published() < 5520, outcome.log)


@case("a length window")
def length(trial: Trial) -> None:
    trial.refuses(lambda size: epl(f"select count(*) from A#length({size})"), 1_250_000, [1_250_001], "1250000")


@case("streams and tags; parts of a pattern; nesting")
def shape(trial: Trial) -> None:
    trial.refuses(lambda n: epl(f"select s0.v from {many('A#lastevent s§', n, ',')}"), 63, [64, 100_000], "63 streams")
    trial.refuses(lambda n: epl(f"select * from pattern [{many('t§=A', n, ' -> ')}]"), 62, [64], "63 streams")
    trial.refuses(lambda n: epl(f"select * from pattern [{many('A', n, ' or ')}]"), 199, [201, 100_000], "200 parts")
    trial.refuses(lambda n: epl(f"select {nested(n, '(', 'v', ')')} as v from A"), 90, [101, 500_000], "100")
    trial.refuses(lambda n: epl(f"select * from pattern [{nested(n, '(', 'A', ')')}]"), 45, [101, 500_000], "100")


@case("the variables of `match_recognize`, with its repeats written out")
def repeats(trial: Trial) -> None:
    def repeating(count: int) -> Files:
        return epl(f"select * from E match_recognize (measures Z.v as v pattern (A{{{count}}} Z) define Z as Z.v = 0)")

    trial.refuses(repeating, 999, [1000], "1000")


@case("an `.epl` file")
def file(trial: Trial) -> None:
    trial.refuses(lambda size: epl(padded("select * from A", size)), 64 * MIB, [64 * MIB + 1], "64 MiB")
