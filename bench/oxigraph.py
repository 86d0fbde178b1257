"""Runs a query afresh in Oxigraph's store in memory, for each state of a window. Prints the seconds and the results."""

import json
import sys
import time
from itertools import islice
from pathlib import Path

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat, Store

BASE, ATTR = "urn:eventlets:app/", "urn:eventlets:attribute:"


def quads(line: str) -> list[Quad]:
    """Only those that the queries read."""
    event = json.loads(line)
    node, graph = BlankNode(), NamedNode(BASE + event["type"])
    return [Quad(node, NamedNode(ATTR + name), Literal(event[name]), graph) for name in ("n", "device", "value")]


def main() -> None:
    query, knowledge, data = sys.argv[1:4]
    size, step, windows = map(int, sys.argv[4:7])
    with Path(data).open() as lines:
        events = [quads(line) for line in islice(lines, size + step * windows)]
    store = Store()
    store.load(path=knowledge, format=RdfFormat.TURTLE, base_iri=BASE)
    store.extend(quad for event in events[:size] for quad in event)
    seconds, results = 0.0, []
    for end in range(size + step, len(events) + 1, step):
        start = time.perf_counter()
        for leaving, coming in zip(events[end - size - step : end - size], events[end - step : end], strict=True):
            for old, new in zip(leaving, coming, strict=True):
                store.remove(old)
                store.add(new)
        solutions = list(store.query(query, base_iri=BASE, prefixes={"attr": ATTR}))
        seconds += time.perf_counter() - start
        results.append(sorted([int(term.value) for term in solution] for solution in solutions))
    print(json.dumps({"seconds": seconds, "results": results}))


if __name__ == "__main__":
    main()
