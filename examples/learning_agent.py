"""An agent that fails, reflects, and then succeeds. Run it: python examples/learning_agent.py

It writes SQL for a table that keeps amounts in cents, which it does not know. Both LLM calls are scripted here, so
that it needs no key. Replace `answer` and `draw_lessons` with calls of your own LLM.
"""

import json
import sqlite3
from contextlib import closing

import memdb

ORDERS = "create table orders as select 1250 as amount union all select 750"
# Each request, with the right answer in dollars.
TASKS = {"What is the total of the orders, in dollars?": 20.0, "What is the largest of the orders, in dollars?": 12.5}


def answer(prompt: str) -> str:
    """Stands in for an LLM, which gets the unit right only if its prompt says how."""
    function = "max" if "largest" in prompt.rpartition("## Request")[2] else "sum"
    return f"select {function}(amount){' / 100.0' if 'divide by 100' in prompt else ''} from orders"


def draw_lessons(prompt: str) -> str:
    """Stands in for an LLM that reads the failure."""
    lesson = {
        "when": "Asked about orders in dollars",
        "do": "orders.amount is in cents, so divide by 100.",
        "from": [1],
    }
    return json.dumps({"lessons": [lesson] if "gave 2000, not 20.0" in prompt else []})


def run(sql: str) -> float:
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.execute(ORDERS)
        return float(shop.execute(sql).fetchone()[0])


def main() -> None:
    with memdb.connect(embedder=None) as db:
        scope = db.scope("learning_agent")
        scope.erase()  # so that each run starts out knowing nothing
        manager = memdb.ExperienceManager(memdb.ExperiencePoolConfig(collection_name="sql"), db=scope)

        @memdb.exp_cache(manager=manager)
        def write_sql(*, req: str) -> str:
            sql = answer(req)
            expected = next(right for task, right in TASKS.items() if task in req.rpartition("## Request")[2])
            if (result := run(sql)) != expected:
                raise ValueError(f"`{sql}` gave {result:g}, not {expected}")
            return sql

        for task in TASKS:
            print(task)
            try:
                print(f"  Succeeded: {write_sql(req=task)}")
            except ValueError as error:
                print(f"  Failed: {error}")
                for lesson in scope.experiences("sql").reflect(draw_lessons):
                    print(f"  Reflected, and wrote a lesson. {lesson.req}: {lesson.resp}")


if __name__ == "__main__":
    main()
