"""Stand-ins for an LLM that `learn` may call in any order."""

import json


def turns_in(prompt):
    lines = prompt.partition("\nMessages:\n")[2].partition("\n\n")[0].splitlines()
    return [json.loads(line.partition(". ")[2])["text"] for line in lines]


class Echo:
    """States each turn as a fact. `meanwhile` is called with the turns first, and may raise or give another reply."""

    def __init__(self, meanwhile=lambda turns: None):
        self.meanwhile = meanwhile
        self.calls = []

    def __call__(self, prompt):
        self.calls.append(turns := turns_in(prompt))
        other = self.meanwhile(turns)
        added = [{"text": text[:80], "from": [number]} for number, text in enumerate(turns, 1)]
        return other if isinstance(other, str) else json.dumps({"add": added})


def known(scope, name="default"):
    return sorted(fact.text for fact in scope.facts(name).scan())
