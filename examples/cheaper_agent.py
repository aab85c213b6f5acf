"""An agent that gets cheaper on its second run. Run it twice: python examples/cheaper_agent.py

It needs no API key: its "model" is a slow search for a prime factor, billed by the division. Put your LLM call in
its place. `memdb clear experiences/cheaper_agent` makes the agent forget.
"""

import re
from dataclasses import dataclass

import memdb

DOLLARS_PER_DIVISION = 1e-7
TASKS = [f"Find a prime factor of {number}" for number in (999_962_000_357, 10_002_200_057, 600_851_475_143)]


@dataclass
class Reply:
    factor: int
    dollars: float = 0.0


def number_in(text: str) -> int:
    """The last number to factor. In a prompt, past experiences come before the request."""
    return int(re.findall(r"factor of (\d+)", text)[-1])


class ReplySerializer(memdb.SimpleSerializer):
    def serialize_resp(self, resp: Reply) -> str:
        return str(resp.factor)

    def deserialize_resp(self, resp: str) -> Reply:
        return Reply(int(resp))


class DivisionScorer(memdb.BaseScorer):
    """Checking an answer is cheap. Only one that gets 10 is reused."""

    async def evaluate(self, req: str, resp: str) -> memdb.Score:
        divides = number_in(req) % int(resp) == 0
        return memdb.Score(val=10 if divides else 1, reason="it divides" if divides else "it leaves a remainder")


manager = memdb.ExperienceManager(memdb.ExperiencePoolConfig(collection_name="cheaper_agent", retrieval_type="bm25"))


@memdb.exp_cache(manager=manager, scorer=DivisionScorer(), serializer=ReplySerializer(), cost=lambda r: r.dollars)
def solve(*, req: str) -> Reply:
    number = number_in(req)
    factor = next(divisor for divisor in range(2, number + 1) if number % divisor == 0)
    return Reply(factor, dollars=(factor - 1) * DOLLARS_PER_DIVISION)


if __name__ == "__main__":
    replies = [solve(req=task) for task in TASKS]
    for task, reply in zip(TASKS, replies, strict=True):
        print(f"{task}: {reply.factor} ({'worked out' if reply.dollars else 'remembered'})")
    print(f"This run cost ${sum(reply.dollars for reply in replies):.2f}")
