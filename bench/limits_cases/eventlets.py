"""Records, hooks and apps."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, repeat

from .served import Served, filler
from .trial import (
    GIB,
    KIB,
    MIB,
    PATIENT,
    START,
    Files,
    Trial,
    case,
    lines,
    many,
    nested,
    padded,
    require,
    require_equal,
    require_text,
)

NEST = "let deep = 1; for (let i = 0; i < n; i++) deep = [deep];"


def script(body: str = "", members: str = "") -> dict[str, str]:
    """Its hook runs the body for the event's `n`, and then publishes that."""
    hook = f"async onEvent({{ n }}, ctx) {{ {body}; ctx.publish('Done', {{ n }}); }}"
    return {"main.js": f"export default class Main {{ {members} {hook} }}"}


def hook_fails(trial: Trial, files: Files, within: int, beyond: list[int], text: str, *options: str) -> None:
    """The same instance succeeds before and after its failures."""
    outcome = trial.run(files, lines({"n": n} for n in [within, *beyond, within]), *options)
    outcome.require_letters(text, len(beyond))
    require_equal(outcome.column("n"), [within, within])


@case("a record")
def record(trial: Trial) -> None:
    def of_size(size: int) -> str:
        return padded('{"n":1', size - 1) + "}\n"

    endless = chain(['{"n":"'], repeat("x" * MIB, 1100), ['"}\n'])
    outcome = trial.run(script(), chain([of_size(9), of_size(4 * MIB), of_size(4 * MIB + 1)], endless, [of_size(9)]))
    outcome.require_letters("limit of 4 MiB", 2)
    require_equal([len(letter["raw"]) for letter in outcome.letters()], [4 * KIB] * 2)
    require_equal(outcome.column("n"), [1, 1, 1])


@case("nesting in a record, a published event or state")
def nesting(trial: Trial) -> None:
    depths = [127, 129, 500_000, 127]
    as_json = [f'{{"n":{depth},"a":{nested(depth)}}}\n' for depth in depths]
    as_xml = [f"<E><n>{depth}</n>{nested(depth - 1, '<a>', '1', '</a>')}</E>\n" for depth in [127, 130, 500_000, 127]]
    for records in [as_json, as_xml]:
        outcome = trial.run(script(), records)
        outcome.require_letters("128", 2)
        require_equal(outcome.column("n"), [127, 127])
    for use in ["ctx.publish('Deep', { deep })", "this.deep = deep"]:
        hook_fails(trial, script(NEST + use), 127, [130, 100_000], "128 levels")


@case("a quoted CSV cell that spans lines")
def quoted_cell(trial: Trial) -> None:
    def table(rows: int) -> list[str]:
        return ["n,note\n", "1,a\n" * 100, '2,"open\n', f"3,{'x' * (KIB - 3)}\n" * rows, '4,closed"\n']

    outcome = trial.run(script(), table(1000))
    outcome.require(0)
    require_equal(outcome.column("n"), [1] * 100 + [2])
    outcome = trial.run(script(), table(8000))
    outcome.require_letters("quote")
    require_equal(outcome.column("n"), [1] * 100 + [3] * 8000 + [4])


@case("times")
def times(trial: Trial) -> None:
    first, last = "0001-01-01T00:00:00Z", "9999-12-30T00:00:00Z"
    given = [first, "0000-12-31T23:59:59Z", "9999-12-30T00:00:01Z", 1e300, last]
    events = lines({"n": n, "time": each} for n, each in enumerate(given))
    outcome = trial.run(script(members="static validity = { timeout: '1d' };"), events)
    outcome.require_letters("time", 3)
    require_equal(outcome.column("n"), [0, 4])


@case("a hook's time")
def hook_time(trial: Trial) -> None:
    body = "while (n == 1); if (n == 2) /(a+)+b/.test('a'.repeat(99)); while (n == 3) await 0"
    hook_fails(trial, script(body), 0, [1, 2, 3], "1s", "--hook-time", "1s")


@case("a hook that cannot be interrupted: Rust code, or one endless call of a built-in")
def endless_built_in(trial: Trial) -> None:
    start, files = time.monotonic(), script("'a'.repeat(2e6).indexOf('a'.repeat(1e6) + 'b')")
    trial.run(files, lines([{"n": 1}]), "--hook-time", "1s").require(2, "cannot be stopped")
    require(11 <= time.monotonic() - start < 40, f"it stopped after {time.monotonic() - start:.0f} s")


@case("a JavaScript hook's memory, and an instance's packed state")
def hook_memory(trial: Trial) -> None:
    hoard = "const all = []; for (let i = 0; i < n; i++) all.push('x'.repeat(1 << 20))"
    hook_fails(trial, script(hoard), 50, [70, 100_000], "64")
    grow = "this.all.push('x'.repeat(1 << 20) + n)"
    outcome = trial.run(script(grow, "all = [];"), lines({"n": n} for n in range(100)))
    outcome.require_letters("64", None)
    require(50 < outcome.published() <= 64, outcome.log)


@case("a JavaScript hook's stack")
def stack(trial: Trial) -> None:
    hook_fails(trial, script("const down = (i) => i && down(i - 1) + 1; down(n)"), 500, [10**8], "stack")


@case("a published event")
def published_event(trial: Trial) -> None:
    files = script("ctx.publish('Big', { text: 'x'.repeat(n) })")
    hook_fails(trial, files, 4 * MIB - 100, [4 * MIB, 50 * MIB], "limit of 4 MiB")


@case("all that one hook publishes")
def hook_output(trial: Trial) -> None:
    files = script("const text = 'x'.repeat(1 << 20); for (let i = 0; i < n; i++) ctx.publish('Big', { text })")
    hook_fails(trial, files, 63, [66, 10**6], "64 MiB")


@case("all that one hook logs")
def hook_log(trial: Trial) -> None:
    outcome = trial.run(script("for (let i = 0; i < n; i++) console.log('x'.repeat(99999))"), lines([{"n": 2000}]))
    outcome.require(0, "1 published")
    require(MIB - KIB < len(outcome.log) < MIB + 4 * KIB, f"the log has {len(outcome.log)} bytes")


@case("an instance's timers")
def timers(trial: Trial) -> None:
    files = script("for (let i = 0; i < n; i++) ctx.setTimer(String(i).padEnd(1024), '1h')")
    hook_fails(trial, files, 10_000, [10_001, 10**8], "10000 timers")
    hook_fails(trial, script("ctx.setTimer('x'.repeat(n), '1h')"), KIB, [KIB + 1], "1024 bytes")


def cycling(body: str) -> Files:
    members = f"static feedback = true; onEvent({{ n }}, ctx) {{ {body} }} onTimer(_, ctx) {{ ctx.setTimer('t', 0); }}"
    return {"main.js": f"export default class Circle {{ {members} }}"}


@case("a cycle at one instant")
def cycle(trial: Trial) -> None:
    countdown = cycling("if (n > 0) ctx.publish('Again', { n: n - 1 })")
    trial.run(countdown, lines([{"n": 99_000}])).require(0, "99000 published")
    doubling = "for (const _ of [1, 2]) ctx.publish('Again', { text: 'x'.repeat(100000) })"
    for files in [countdown, cycling(doubling), cycling("ctx.setTimer('t', 0)")]:
        outcome = trial.run(files, lines([{"n": 10**9}]), keeps_output=False)
        outcome.require(2, "cycle")
        require_text("Circle", outcome.log)
    with Served(trial, dict(cycling(f"if (n) ctx.publish('Again', {{ n }}); else {doubling}"))) as server:
        server.publish([{"n": 1}])
        server.publish([{"n": 0}])
        server.require_letters("Circle", 2)


@case("a hook's calls and database look-ups")
def calls(trial: Trial) -> None:
    with filler() as url:
        service = {"eventlets.toml": f'[services.filler]\nurl = "{url}"\n'}
        for body, within, beyond, text in [
            ("for (let i = 0; i < n; i++) await ctx.call('filler', { i })", 1000, [1001], "at most 1000 calls"),
            ("await ctx.call('filler', { text: 'x'.repeat(n) })", 4 * MIB - 100, [4 * MIB], "4 MiB"),
            ("await ctx.call('filler', { bytes: n })", 4 * MIB - 100, [4 * MIB + 1, 100 * MIB], "4 MiB"),
        ]:
            hook_fails(trial, script(body) | service, within, beyond, text)


@case("a hook's calls and database look-ups")
def many_large_calls(trial: Trial) -> None:
    """Both bounds at once would be 4 GiB."""
    with filler() as url:
        service = {"eventlets.toml": f'[services.filler]\nurl = "{url}"\n'}
        requests = "{ i, text: 'x'.repeat(4e6) }"
        for request in [requests, "{ i, bytes: 4e6 }"]:
            body = f"await Promise.all(Array.from({{ length: n }}, (_, i) => ctx.call('filler', {request})))"
            hook_fails(trial, script(body) | service, 3, [300], "64 MiB in all")


@case("a hook's calls and database look-ups")
def look_ups(trial: Trial) -> None:
    database = trial.folder / "rows.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, text TEXT)")
        connection.executemany("INSERT INTO rows VALUES (?, ?)", [(n, "x" * n) for n in [3 * MIB, 5 * MIB]])
    table = {"eventlets.toml": f'[tables.rows]\nsqlite = "{database}"\ntable = "rows"\nkey = "id"\ncache = "0s"\n'}
    hook_fails(trial, script("for (let i = 0; i < n; i++) ctx.lookup('rows', i)") | table, 1000, [1001], "1000 calls")
    hook_fails(trial, script("ctx.lookup('rows', n)") | table, 3 * MIB, [5 * MIB], "4 MiB")


@case("an eventlet's name")
def name(trial: Trial) -> None:
    trial.refuses(lambda size: {"main.js": f"export default class {'N' * size} {{}}"}, 256, [257, MIB], "256 bytes")


@case("a script, a `.dpl` file; `eventlets.toml`")
def files(trial: Trial) -> None:
    trial.refuses(lambda size: {"main.js": padded(script()["main.js"], size)}, 4 * MIB, [4 * MIB + 1], "4 MiB")
    trial.refuses(lambda size: script() | {"eventlets.toml": " " * size}, MIB, [MIB + 1], "1 MiB")
    trial.check({"main.dpl": " " * (4 * MIB + 1)}).require(2, "4 MiB")


@case("a module's top-level code")
def top_level(trial: Trial) -> None:
    def hoarding(count: int) -> Files:
        hoard = f"{{ const all = []; for (let i = 0; i < {count}; i++) all.push(new Uint8Array(1 << 20).fill(1)); }}"
        return {"main.js": hoard + script()["main.js"]}

    trial.refuses(hoarding, 200, [300, 100_000], "too much memory")
    trial.run(hoarding(300), lines([{"n": 1}]), "--hook-memory", "400MiB").require(0, "1 published")
    start = time.monotonic()
    trial.check({"main.js": "for (;;);" + script()["main.js"]}).require(2, "takes too long")
    require(5 <= time.monotonic() - start < 30, f"it was refused after {time.monotonic() - start:.0f} s")


@case("nesting in a filter")
def filter_nesting(trial: Trial) -> None:
    for form in [("(", "n = 1", ")"), ("NOT ", "n = 1", ""), ("/a[", "1", "]")]:
        trial.check(script(members=f"static filter = '{nested(90, *form)}';")).require(0)
        for depth in [101, 500_000]:
            trial.check(script(members=f"static filter = '{nested(depth, *form)}';")).require(2, "100")


@case("parts of a compound key")
def key_parts(trial: Trial) -> None:
    trial.refuses(lambda count: script(members=f"""static key = [{many("'a§'", count, ",")}];"""), 7, [8], "7")


@case("a table")
def table(trial: Trial) -> None:
    app = trial.app(script() | {"tables/big.csv": "id,text\n1,a\n"})
    os.truncate(app / "tables" / "big.csv", GIB + 1)
    trial.command("check", app).require(2, "limit of 1024 MiB")


@case("events held by `--max-delay`", cap_gib=2)
def max_delay(trial: Trial) -> None:
    """The last event is the earliest, so it is late only if others have gone on early."""

    def events(count: int) -> Iterator[str]:
        text = "x" * (10 * KIB)
        yield from (f'{{"time":{START + 1 + n},"text":"{text}"}}\n' for n in range(count))
        yield f'{{"time":{START}}}\n'

    idle = {"main.js": "export default class Idle { static filter = 'n = 1'; }"}
    trial.run(idle, events(1000), "--max-delay", "1h").require(0, " 0 late")
    trial.run(idle, events(110_000), "--max-delay", "1h").require(0, " 1 late")


@case("a test's JSON input, its output, and what it expects; its options", cap_gib=2)
def tests(trial: Trial) -> None:
    def tried(files: Files, status: int, text: str) -> None:
        app = script("for (let i = 0; i < n; i++) ctx.publish('Large', { text: 'x'.repeat(2 ** 20 - 200) })")
        folder = trial.app({**app, "tests/a.jsonl": '{"n":0}', **files})
        outcome = trial.command("test", folder, "--update", *PATIENT)
        outcome.require(status)
        with outcome.output.open() as printed:
            require_text(text, printed.read(MIB))

    def of_size(line: str, mib: int) -> str:
        return (padded(line, MIB - 2) + "}\n") * mib

    for mib, status, text in [(256, 0, "1 passed"), (257, 1, "256 MiB")]:
        tried({"tests/a.jsonl": of_size('{"n":0', mib)}, status, text)
        tried({"tests/a.jsonl": '{"n":1}\n' * mib}, status, text)
        tried({"tests/a.expected.jsonl": of_size('{"type":"Other"', mib)}, status, text)
    tried({"tests/a.options": " " * MIB}, 0, "1 passed")
    tried({"tests/a.options": " " * (MIB + 1)}, 1, "1 MiB")


@case("the nodes that an XPath visits in one event")
def xpath_steps(trial: Trial) -> None:
    for depth, matches in [(5, 1), (30, 0)]:
        path = nested(depth, "//*[", "1 = 1", "]")
        outcome = trial.run(script(members=f'static filter = "{path}";'), [f"<E><n>1</n>{'<a/>' * 8}</E>\n"])
        outcome.require(0)
        require_equal(outcome.column("n"), [1] * matches)
