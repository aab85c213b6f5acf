"""Make 24 from some numbers by best-first search, with several worker processes.

    python examples/game_of_24.py 3 3 8 8

Press Ctrl-C at any moment, and run it again: it goes on from where it was.
"""

import argparse
import itertools
import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator
from fractions import Fraction
from multiprocessing.synchronize import Event

import memdb

GOAL = "24"
LEASE_SECONDS = 5


def state(terms: list[tuple[Fraction, str]]) -> memdb.Node:
    """The numbers that are left are the key, so two ways to one state meet in one node."""
    numbers, spellings = zip(*sorted(terms), strict=True)
    distance = min(abs(number - int(GOAL)) for number in numbers)
    promise = 1 / (1 + distance) - len(numbers)
    return memdb.Node(key=" ".join(map(str, numbers)), content="; ".join(spellings), value=float(promise))


def moves(node: memdb.Node) -> Iterator[memdb.Node]:
    """Every way to combine two of the numbers. In a tree of thoughts, an LLM would propose and rate these."""
    terms = list(zip(map(Fraction, node.key.split()), node.content.split("; "), strict=True))
    for i, j in itertools.permutations(range(len(terms)), 2):
        (a, left), (b, right) = terms[i], terms[j]
        rest = [term for place, term in enumerate(terms) if place not in (i, j)]
        for sign, result in (("+", a + b), ("-", a - b), ("*", a * b), ("/", a / b if b else None)):
            if result is not None:
                child = state([*rest, (result, f"({left} {sign} {right})")])
                yield child if rest else child.model_copy(update={"status": "done"})


def work(name: str, pause: float, stop: Event) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent sets `stop` instead
    with memdb.connect() as db:
        space = db.search_space(name, embedder=None)
        while not (stop.is_set() or space.get(GOAL) or space.finished()):
            claims = space.claim(lease=LEASE_SECONDS + pause)
            if not claims:
                time.sleep(0.05)  # another worker may yet add children
            for claim in claims:
                time.sleep(pause)
                try:
                    space.complete(claim, children=moves(claim.node))
                except memdb.ClaimLostError:
                    print(f"Too slow: another worker took over {claim.node.key}.")


def run_workers(count: int, name: str, pause: float) -> None:
    context = multiprocessing.get_context("spawn")
    stop = context.Event()
    workers = [context.Process(target=work, args=(name, pause, stop)) for _ in range(count)]
    # Inherited by the workers, so that Ctrl-C cannot break into their start-up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for worker in workers:
        worker.start()
    signal.signal(signal.SIGINT, lambda *_: stop.set())
    for worker in workers:
        worker.join()


def main() -> None:
    parser = argparse.ArgumentParser(description="Make 24 from some numbers.")
    parser.add_argument("numbers", type=int, nargs="*", default=[3, 3, 8, 8])
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--pause", type=float, default=0.1, help="seconds for each step, as an LLM call would take")
    options = parser.parse_args()
    root = state([(Fraction(number), str(number)) for number in options.numbers])
    name = "24-from-" + root.key.replace(" ", "-")

    with memdb.connect() as db:
        space = db.search_space(name, embedder=None)
        if not space.add([root], on_conflict="skip"):
            print(f"Resuming with {space.count({'status': 'done'})} states done.")
        run_workers(options.workers, name, options.pause)

        if solution := space.get(GOAL):
            print(" -> ".join(node.key for node in space.path(root.key, GOAL) or []))
            print(f"{solution.content} = {GOAL}")
        elif space.finished():
            print(f"No way to make {GOAL}, in all {space.count()} states.")
        else:
            print(f"Stopped with {space.count({'status': 'done'})} states done. Run it again to go on.")
            sys.exit(130)


if __name__ == "__main__":
    main()
