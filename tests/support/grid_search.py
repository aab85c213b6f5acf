"""A worker process that explores a square grid, in which most nodes have two parents.

It has a module of its own because a new process cannot import a test file.
"""

import time
from contextlib import suppress

import memdb
from tests.support.embedders import WordEmbedder

SIDE = 12


def explore(url, name, log, stuck):
    """Log each key that is completed. Given the event `stuck`, hang in the middle of a completion instead."""
    with memdb.connect(url, embedder=WordEmbedder()) as db, log.open("w", buffering=1) as completed:
        space = db.search_space(name)
        while not space.finished():
            claims = space.claim(lease=1)
            if not claims:
                time.sleep(0.02)
            for claim in claims:
                x, y = map(int, claim.node.key.split())
                children = [memdb.Node(key=f"{i} {j}") for i, j in ((x + 1, y), (x, y + 1)) if max(i, j) < SIDE]
                with suppress(memdb.ClaimLostError):
                    with db.transaction() as tx:
                        tx.search_space(name).complete(claim, children=children, reward=1)
                        if stuck is not None:
                            stuck.set()
                            time.sleep(300)
                    print(claim.node.key, file=completed)
