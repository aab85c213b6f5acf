"""A recall over HTTP beside the same call in process, and many clients at once.

    python -m benchmarks.web CONVERSATIONS [--url URL] [--questions 200] [--clients 100] [--seconds 20]

CONVERSATIONS is a folder as benchmarks/conversations.py reads it. Its first conversation is stored. The server is
`memdb web` in a process of its own, and each request has a stored token and keeps its connection open.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy

from benchmarks.conversations import message_of
from benchmarks.recall import read
from benchmarks.servers import own_database, server_url, timed
from memdb.inference.embedders import DEFAULT_MODEL

WARM_UP = 10
# Of the many clients' requests, one in this many is a write.
WRITE_EVERY = 5


class Client:
    def __init__(self, address: str, token: str) -> None:
        self.connection = HTTPConnection(address, timeout=120)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def post(self, path: str, **body: object) -> Any:
        self.connection.request("POST", f"/v1/{path}", json.dumps(body).encode(), self.headers)
        reply = self.connection.getresponse()
        answer = json.load(reply)
        if reply.status != 200:
            raise HTTPException(answer["error"]["type"])
        return answer


@contextmanager
def web_server(url: str) -> Iterator[str]:
    command = [sys.executable, "-m", "memdb.cli", "web", "--port", "0", "--no-sign-in", "--url", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield urlsplit(server.stdout.readline()).netloc
        finally:
            server.terminate()


def compare(calls: dict[str, Callable[[str], str]], questions: list[str]) -> None:
    """Each side goes first for every second question, since the second finds the database's caches warm."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for number, question in enumerate(questions):
        texts = set()
        for name in sorted(calls, reverse=bool(number % 2)):
            took, text = timed(calls[name], question)
            seconds[name].append(took)
            texts.add(text)
        assert len(texts) == 1, f"The two sides differ for {question!r}"
    inside, outside = (median(each[WARM_UP:]) for each in seconds.values())
    print(f"median recall: {1000 * inside:.1f} ms in process, {1000 * outside:.1f} ms over HTTP")
    print(f"ratio: {outside / inside:.2f}")


def crowd(clients: list[Client], questions: list[str], seconds: float) -> int:
    """Returns how many requests failed."""
    start, took, errors = time.monotonic(), [], []

    def work(number: int) -> None:
        for step in itertools.count(number):
            question, began = questions[step % len(questions)], time.monotonic()
            if began > start + seconds:
                return
            try:
                if step % WRITE_EVERY:
                    clients[number].post("recall", scope=["reader"], query=question)
                else:
                    clients[number].post("messages", scope=[f"writer {number}"], messages=[question])
                took.append(time.monotonic() - began)
            except (OSError, HTTPException) as error:
                errors.append(repr(error))
                clients[number].connection.close()

    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(work, range(len(clients))))
    rate, slow = len(took) / (time.monotonic() - start), quantiles(took, n=20)[-1]
    print(f"{len(clients)} clients: {len(took):,} requests, {rate:.0f} a second, 95% within {slow:.2f} s")
    print(f"errors: {dict(Counter(errors)) or 0}")
    return len(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--url")
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    turns = read(options.conversations / "messages.jsonl")
    first = turns[0]["conversation"]
    asked = [row["question"] for row in read(options.conversations / "questions.jsonl") if row["conversation"] == first]
    questions = list(itertools.islice(itertools.cycle(asked), WARM_UP + options.questions))
    with server_url(options.url) as url, own_database(url, DEFAULT_MODEL) as db:
        reader, token = db.scope("acme", "reader"), db.scope("acme").tokens().create().secret
        reader.messages().add(message_of(row) for row in turns if row["conversation"] == first)
        own_url = sqlalchemy.make_url(url).set(database=sqlalchemy.make_url(db.url).database)
        with web_server(own_url.render_as_string(hide_password=False)) as address:
            clients = [Client(address, token) for _ in range(options.clients)]
            calls = {
                "in process": lambda question: reader.recall(question).text,
                "over HTTP": lambda question: clients[0].post("recall", scope=["reader"], query=question)["text"],
            }
            compare(calls, questions)
            sys.exit(bool(crowd(clients, questions, options.seconds)))


if __name__ == "__main__":
    main()
