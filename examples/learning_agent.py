"""An agent that chooses its tools better with each run. Run it three times: python examples/learning_agent.py

Each run words the tasks differently, so nothing is answered from a cache. After each choice, the user says which tool
was right. `memdb clear skills/learning_agent` makes the agent forget.
"""

import memdb

TOOLS = {
    "metar": "Airport observations of temperature, wind and precipitation",
    "store": "Order umbrellas, coats, pillows and other goods",
    "ledger": "List the transactions of an account",
    "pager": "Show who is on call",
    "notes": "Write down what to remember about a site or a trip",
}
# For each tool, one task in three wordings.
TASKS = {
    "metar": ["Do I need an umbrella today?", "Will I need an umbrella later?", "Do we need umbrellas tomorrow?"],
    "ledger": ["Where did my money go?", "Where did all the money go in May?", "What did I spend my money on?"],
    "pager": ["The site is down, get help", "Our site went down, get someone", "Help, the web site is down again"],
    "store": ["Buy me a new coat", "Buy two pillows", "I want to buy an umbrella"],
}


def main() -> None:
    with memdb.connect() as db:
        manager = memdb.SkillManager("learning_agent", db=db)
        manager.add_skills(memdb.Skill(name=name, desc=desc) for name, desc in TOOLS.items())
        runs = db.skills("learning_agent").usage("metar").helped
        right = 0
        for wanted, wordings in TASKS.items():
            task = wordings[runs % len(wordings)]
            [chosen] = manager.retrieve_skill(task, 1)
            print(f"{task:40} {chosen.name:8} {'right' if chosen.name == wanted else 'wrong'}")
            right += chosen.name == wanted
            manager.feedback(wanted, helped=True, query=task)
            if chosen.name != wanted:
                manager.feedback(chosen.name, helped=False, query=task)
        print(f"Run {runs + 1}: {right} of {len(TASKS)} right")


if __name__ == "__main__":
    main()
