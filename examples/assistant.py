"""An assistant that remembers each of its users apart. `make demo` runs it, with no LLM and no key."""

import re

import memdb

db = memdb.connect()


def reply(user, session, text):
    """All of the assistant's memory code."""
    memory = db.scope("demo", user)
    context = memory.recall(text, session=session, max_tokens=300)
    answer = think(text, context.text)
    said = memdb.Message(text=text)
    memory.messages().add([said, memdb.Message(text=answer, role="assistant")], session=session)
    if place := re.search(r"(?:live in|moved to) (\w+)", text):  # with an LLM, `memdb learn --watch` does this
        memory.facts().add(memdb.Fact(text=f"Lives in {place[1]}", topic="home", sources=[said.key]))
    return answer


def think(text, context):
    """Stands in for an LLM, which would be given `context` in its prompt."""
    if not text.endswith("?"):
        return "Noted."
    print("\n".join(f"    | {line}" for line in (context or "(nothing recalled)").splitlines()))
    return "See what I recalled above." if context else "I know nothing about that."


CHAT = [
    ("alice", "monday", "I live in Berlin, and I play the cello."),
    ("bob", "monday", "My order 88213 has not arrived."),
    ("alice", "friday", "Big news: we moved to Lisbon."),
    ("alice", "sunday", "Where do I live?"),
    ("bob", "sunday", "Any news of 88213?"),
    ("bob", "sunday", "Which instrument do I play?"),
]

db.scope("demo").erase()
for user, session, text in CHAT:
    print(f"{user}, on {session}: {text}")
    print(f"  assistant: {reply(user, session, text)}")

print("\nAlice has lived in:", [fact.text for fact in db.scope("demo", "alice").facts().history("home")])
print(f"Bob asks to be forgotten: {db.scope('demo', 'bob').erase()} records are erased.")
print('Next, try: .venv/bin/memdb recall "my cello" --scope demo/alice --explain')
db.close()
