"""A process that adds batches and prints the number of each once it is acknowledged: URL NAME BATCHES ROWS."""

import sys

import memdb
from tests.support.embedders import WordEmbedder


def batch(name, number, rows):
    metadata = {"batch": f"{name} {number}"}
    return [memdb.Text(key=f"{name} {number} {n}", text=f"note w{n} b{number}", metadata=metadata) for n in range(rows)]


if __name__ == "__main__":
    url, name, batches, rows = sys.argv[1:]
    with memdb.connect(url, embedder=WordEmbedder(dimensions=8)) as db:
        print("ready", flush=True)
        sys.stdin.read()
        for number in range(int(batches)):
            db.texts().add(batch(name, number, int(rows)))
            print(number, flush=True)
