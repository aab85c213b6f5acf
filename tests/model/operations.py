"""What the model test's clients do, and what each thing does to a plain dict.

To add a verb, write one function under `@operation`. To add a kind of state, write one under `@reader` too.

A client's model maps `(reader's name, key)` to a value. Clients share collections but own their keys, so each knows
what its calls must return, however the others' calls interleave.
"""

import itertools
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from memdb import ConflictError, ErasedError, Fact, Message, Node, ServerError, Text

ANYTHING = object()
OPERATIONS, READERS = [], {}
WORDS = ["apple", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]
SCOPES = [("a",), ("a", "b"), ("a/b",)]
TOPICS = ["home", "work"]
PAST, FUTURE = datetime(2000, 1, 1, tzinfo=UTC), datetime(2900, 1, 1, tzinfo=UTC)


@dataclass
class Step:
    """`getattr(target(handle), verb)(*args, **kwargs)`, or its async twin. `view` of the result must be `expected`."""

    target: Callable
    verb: str
    args: tuple = ()
    kwargs: dict = field(default_factory=dict)
    expected: object = ANYTHING
    view: Callable = lambda result: result


@dataclass(frozen=True)
class Operation:
    plan: Callable
    weight: float
    in_transactions: bool


def operation(weight, *, in_transactions=True):
    """Marks a function of `(client, model)` that changes the model as its verb should, and returns the `Step`."""
    return lambda plan: OPERATIONS.append(Operation(plan, weight, in_transactions))


def reader(read):
    """Marks a function of `(client, handle)` that reads the client's part of the state, as a dict by key."""
    READERS[read.__name__] = read
    return read


def set_up(db, clients):
    db.texts("shared").add([Text(key="first", text="so that there is a collection to reembed")])
    db.search_space().add([Node(key="root"), *(Node(key=c.name) for c in clients)])
    for client in clients:
        db.search_space().link("root", client.name)
        client.model["visits", client.name] = 0
        db.texts("shared").add([Text(key=client.name, text="for feedback")])
        client.model["usage", client.name] = (0, 0, ())


def check_together(db, clients):
    """What no client can check alone."""
    assert db.search_space().get("root").visits == sum(client.model["visits", client.name] for client in clients)


def shared_texts(client):
    return lambda handle: handle.texts("shared", embedder=client.embedder)


def own_texts(client):
    return lambda handle: handle.texts(client.name)


def part(model, name):
    return {key: value for (where, key), value in model.items() if where == name}


def some_texts(client):
    """The name of a reader of texts, and its collection."""
    return client.random.choice([("shared", shared_texts(client))] * 3 + [("own", own_texts(client))])


def some_keys(client, most):
    return [f"{client.name}-{n}" for n in client.random.sample(range(30), client.random.randint(1, most))]


def _values(texts):
    return {text.key: (text.text, text.metadata["n"]) for text in texts}


@reader
def shared(client, handle):
    return _values(handle.texts("shared").scan({"metadata.owner": client.name}))


@reader
def own(client, handle):
    return _values(handle.texts(client.name).scan())


@reader
def visits(client, handle):
    return {client.name: handle.search_space().get(client.name).visits}


@reader
def usage(client, handle):
    found = handle.texts("shared").usage(client.name)
    return {client.name: (found.helped, found.failed, tuple(found.queries))}


@operation(10)
def add(client, model):
    (name, target), random = some_texts(client), client.random
    on_conflict, items, written = random.choice(["replace", "replace", "skip"]), [], 0
    for key in some_keys(client, 8):
        text, n = " ".join(random.sample(WORDS, 2)), random.randrange(5)
        items.append(Text(key=key, text=text, metadata={"owner": client.name, "n": n}))
        if on_conflict == "replace" or (name, key) not in model:
            model[name, key], written = (text, n), written + 1
    return Step(target, "add", (items,), {"on_conflict": on_conflict}, written)


def _selection(client, model, name):
    """Arguments that choose some of the client's texts, by key or by filter, and the keys that they match."""
    if client.random.random() < 0.5:
        keys = some_keys(client, 5)
        return {"keys": keys}, [key for key in keys if (name, key) in model]
    least = client.random.randrange(2, 5)
    where = {"metadata.owner": client.name, "metadata.n": {"$gte": least}}
    return {"where": where}, [key for key, (_, n) in part(model, name).items() if n >= least]


@operation(4)
def update(client, model):
    (name, target), n = some_texts(client), client.random.randrange(5)
    arguments, keys = _selection(client, model, name)
    model.update({(name, key): (model[name, key][0], n) for key in keys})
    return Step(target, "update", (), {**arguments, "set": {"metadata.n": n}}, len(keys))


@operation(4)
def delete(client, model):
    name, target = some_texts(client)
    arguments, keys = _selection(client, model, name)
    for key in keys:
        del model[name, key]
    return Step(target, "delete", (), arguments, len(keys))


@operation(1)
def clear(client, model):
    keys = part(model, "own")
    for key in keys:
        del model["own", key]
    return Step(own_texts(client), "clear", expected=len(keys))


@operation(2)
def get(client, model):
    (name, target), [key] = some_texts(client), some_keys(client, 1)
    return Step(target, "get", (key,), {}, model.get((name, key)), lambda text: text and _values([text])[key])


@operation(2)
def count(client, model):
    name, target = some_texts(client)
    return Step(target, "count", ({"metadata.owner": client.name},), {}, len(part(model, name)))


@operation(4)
def search(client, model):
    """With room for all of the client's texts, a search by keyword finds those with the word, and by vector all."""
    (name, target), word = some_texts(client), client.random.choice(WORDS)
    mode = client.random.choice(["keyword", "vector", "hybrid"])
    found = {key: value for key, value in part(model, name).items() if mode != "keyword" or word in value[0]}
    arguments = {"mode": mode, "where": {"metadata.owner": client.name}}
    return Step(target, "search", (word, 30), arguments, found, lambda hits: _values(hit.item for hit in hits))


@operation(3)
def backpropagate(client, model):
    model["visits", client.name] += 1
    return Step(lambda handle: handle.search_space(), "backpropagate", (client.name, 1.0))


@operation(3)
def feedback(client, model):
    helped, query = client.random.random() < 0.7, client.random.choice(WORDS)
    helps, failures, queries = model["usage", client.name]
    kept = tuple(other for other in queries if other != query) + (query,) * helped
    model["usage", client.name] = (helps + helped, failures + (not helped), kept)
    return Step(shared_texts(client), "feedback", (client.name,), {"helped": helped, "query": query})


@operation(1, in_transactions=False)
def reembed(client, model):
    return Step(shared_texts(client), "reembed", (client.random.choice(client.embedders),))


@operation(1, in_transactions=False)
def optimize(client, model):
    return Step(some_texts(client)[1], "optimize")


@reader
def chat(client, handle):
    return dict(enumerate(message.text for message in handle.messages().history(client.name)))


@operation(3)
def append(client, model):
    texts = client.random.sample(WORDS, client.random.randint(1, 3))
    model.update({("chat", n): text for n, text in enumerate(texts, len(part(model, "chat")))})
    return Step(lambda handle: handle.messages(), "add", (texts,), {"session": client.name}, len(texts))


@operation(2)
def pop(client, model):
    last = model.pop(("chat", len(part(model, "chat")) - 1), None)
    return Step(lambda handle: handle.messages(), "pop", (client.name,), {}, last, lambda gone: gone and gone.text)


def _topics(client):
    return [f"{client.name}-{n}" for n in range(3)]


@reader
def facts(client, handle):
    """By topic: the texts of its history, oldest first."""
    histories = {topic: tuple(fact.text for fact in handle.facts().history(topic)) for topic in _topics(client)}
    return {topic: texts for topic, texts in histories.items() if texts}


@operation(4)
def remember(client, model):
    """Clients share these texts, so they contend for each one's lock."""
    topic, text = client.random.choice(_topics(client)), client.random.choice(WORDS[:3])
    before = model.get(("facts", topic), ())
    model["facts", topic] = before if before[-1:] == (text,) else (*before, text)
    return Step(lambda handle: handle.facts(), "remember", (text,), {"topic": topic}, text, lambda fact: fact.text)


@operation(1)
def delete_fact(client, model):
    topic = client.random.choice(_topics(client))
    had = model.pop(("facts", topic), None) is not None
    return Step(lambda handle: handle.facts(), "delete", (), {"where": {"topic": topic}}, int(had))


def _scope(client, names):
    return lambda handle: handle.scope("tenant", client.name, *names)


def _some_scope(client):
    """The names that lead from the client's scope to one of its own, and that one's texts."""
    names = client.random.choice(SCOPES)
    return names, lambda handle: _scope(client, names)(handle).texts()


def _lives(texts):
    return [(text.key, (text.text, text.expires_at is not None)) for text in texts]


def _in_scope(model, names):
    return {key: value for (where, key), value in part(model, "scoped").items() if where == names}


@reader
def scoped(client, handle):
    """By the scope's names and the key: the text, and whether it is to expire."""
    scans = {names: _scope(client, names)(handle).texts().scan() for names in SCOPES}
    return {(names, key): value for names, scan in scans.items() for key, value in _lives(scan)}


@operation(8)
def add_in_scope(client, model):
    """Some of the records have expired on arrival, and so hide those that they replace."""
    (names, target), random = _some_scope(client), client.random
    on_conflict, items, written = random.choice(["replace", "skip"]), [], 0
    for key in random.sample(WORDS, 4):
        text, expiry = random.choice(WORDS), random.choice([None, PAST, FUTURE])
        items.append(Text(key=key, text=text, expires_at=expiry))
        if on_conflict == "replace" or ("scoped", (names, key)) not in model:
            model["scoped", (names, key)], written = (text, expiry is not None), written + 1
            if expiry is PAST:
                del model["scoped", (names, key)]
    return Step(target, "add", (items,), {"on_conflict": on_conflict}, written)


@operation(2)
def expire(client, model):
    (names, target), keys = _some_scope(client), client.random.sample(WORDS, 4)
    found = {key: text for key, (text, _) in _in_scope(model, names).items() if key in keys}
    model.update({("scoped", (names, key)): (text, True) for key, text in found.items()})
    return Step(target, "expire", (keys,), {"ttl": timedelta(days=1)}, len(found))


@operation(2)
def page(client, model):
    (names, target), limit = _some_scope(client), client.random.randint(1, 4)
    stored = sorted(_in_scope(model, names).items())
    expected = stored[:limit], len(stored) > limit
    return Step(target, "page", (), {"limit": limit}, expected, lambda got: (_lives(got.items), got.after is not None))


@operation(1)
def sweep(client, model):
    """It covers every client's scopes, and changes nothing that any of them can see."""
    return Step(lambda handle: handle.scope("tenant"), "sweep")


def _erased(model, names):
    """Takes a scope and those below it out of the model, and returns how many records they had."""
    doomed = [place for place in model if place[0] in ("scoped", "learned") and place[1][0][: len(names)] == names]
    values = [(place[0], model.pop(place)) for place in doomed]
    return sum(name == "scoped" or value[1] is not None for name, value in values)


@operation(2)
def erase(client, model):
    names = client.random.choice(SCOPES)
    return Step(_scope(client, names), "erase", expected=_erased(model, names))


@reader
def learned(client, handle):
    """By the scope's names and the topic: the texts of its past facts, and that of its current one or None."""
    found = {}
    for names, topic in itertools.product(SCOPES, TOPICS):
        if history := _scope(client, names)(handle).facts().history(topic):
            past = tuple(fact.text for fact in history if fact.replaced_at)
            found[names, topic] = past, None if history[-1].replaced_at else history[-1].text
    return found


def _fresh(client):
    return f"{client.random.choice(WORDS)} {client.random.getrandbits(64)}"


def _some_topic(client, model):
    """A scope's names and a topic, usually of a current fact; and that topic's past texts and current one."""
    held = [place for place, (_, current) in sorted(part(model, "learned").items()) if current]
    place = client.random.choice([*held, *held, (client.random.choice(SCOPES), client.random.choice(TOPICS))])
    return *place, *model.get(("learned", place), ((), None))


def _answering(topic, text):
    """An LLM that gives the topic this text, or retracts its fact if the text is None."""

    def llm(prompt):
        shown = re.search(rf'^(\d+)\. .*"topic": "{topic}"', prompt.partition("Messages:")[0], re.MULTILINE)
        if not shown:
            return json.dumps({"add": [{"text": text, "topic": topic}]})
        return json.dumps(
            {"replace": [{"fact": int(shown[1]), "text": text}]} if text else {"retract": [int(shown[1])]}
        )

    return llm


def _correct(facts, topic, text):
    return facts.add(Fact(key=facts.history(topic)[-1].key, text=text))


@operation(6, in_transactions=False)
def extract(client, model):
    names, topic, past, current = _some_topic(client, model)
    text = None if current and client.random.random() < 0.3 else _fresh(client)
    model["learned", (names, topic)] = (*past, current) if current and text else past, text
    if not past and not text:
        del model["learned", (names, topic)]
    return Step(
        lambda handle: _scope(client, names)(handle).facts(),
        "extract",
        (Message(key="said", text=_fresh(client)),),
        {"llm": _answering(topic, text)},
        [text] if text else [],
        lambda stated: [fact.text for fact in stated],
    )


class _Script:
    """Several calls as one verb, `run`. Its twin cannot be cancelled, which would leave the calls half done."""

    def __init__(self, run):
        self.run = run

    async def arun(self):
        return self.run()


@operation(6, in_transactions=False)
def correct(client, model):
    (names, topic, past, current), text = _some_topic(client, model), _fresh(client)
    if current is None:
        return Step(lambda handle: _scope(client, names)(handle).facts(), "count", ({"topic": topic},), {}, 0)
    model["learned", (names, topic)] = past, text
    return Step(lambda handle: _Script(lambda: _correct(_scope(client, names)(handle).facts(), topic, text)), "run")


@operation(4, in_transactions=False)
def overtaken_extract(client, model):
    """While the LLM answers, its fact is corrected, or its scope or one above is erased. It changes nothing."""
    (names, topic, past, current), random = _some_topic(client, model), client.random
    correction = _fresh(client) if current and random.random() < 0.6 else None
    erased = names[: random.randint(1, len(names))]
    answer = _answering(topic, None if current and random.random() < 0.5 else _fresh(client))
    said = Message(key="said", text=_fresh(client))
    if correction:
        model["learned", (names, topic)] = past, correction
    else:
        _erased(model, erased)

    def run(handle):
        facts = _scope(client, names)(handle).facts()
        meanwhile = partial(_correct, facts, topic, correction) if correction else _scope(client, erased)(handle).erase
        with ThreadPoolExecutor(1) as other:
            outcomes = []

            def llm(prompt):
                outcomes.append(other.submit(meanwhile).exception())
                if outcomes[0]:
                    raise outcomes[0]
                return answer(prompt)

            try:
                return facts.extract(said, llm=llm)
            except Exception as error:
                if outcomes != [None]:
                    raise outcomes[0] if outcomes else error from None
                if not (client.outages and isinstance(error, ServerError)):
                    assert isinstance(error, ConflictError if correction else ErasedError), error
                return "refused"

    return Step(lambda handle: _Script(partial(run, handle)), "run", expected="refused")
