"""`memdb forget`: find what a description means, show all that would go with it, and ask."""

from __future__ import annotations

import re
import sys
from typing import Any

import click

import memdb
from memdb.cli.input.options import confirm, example, handle, json_option, scope_option, url_option, yes_option
from memdb.cli.output import note, print_json, say
from memdb.formats.display import counted

# Far more than a prompt takes, so that no match is left out for lack of room.
_TOKENS = 25_000
# A fact with this share of the best hit's score is taken to be meant in its place.
_NEAR_BEST = 0.8
_MOST_LOOSE, _SHOWN = 10, 100
# A description has these where the record has "I", a name, or nothing.
_FILLERS = frozenset("a about an i me my of our s that the".split())  # noqa: SIM905


@click.command(epilog=example('forget "my old address" --scope acme/alice'))
@click.argument("query")
@click.option("--collection", "labels", metavar="KIND[/NAME]", multiple=True, help="Look only here. May be repeated.")
@click.option("--pick", metavar="N[,N...]", help="Forget the hits that have these numbers in the list.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@yes_option
@scope_option
@json_option
@url_option
def forget(query: str, labels: tuple[str, ...], pick: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove what a description matches, with its sources and what was drawn from it.

    It lists the close matches, which go, and loosely related hits, which stay unless you pick them.
    """
    scope, show = handle(), note if as_json else say
    past = _past_facts(scope, query, labels)
    close, loose = _sorted_out(query, scope.recall(query, collections=labels or None, max_tokens=_TOKENS), past)
    offered, asking = close + loose, not (yes or dry_run) and sys.stdin.isatty()
    for title, hits, first in (
        ("Matches:", close, 1),
        ("Loosely related, and kept unless picked:", loose, len(close) + 1),
    ):
        if hits:
            show(
                "\n".join([title, *(f"{n:3}. {_line(h.collection.label, h.text)}" for n, h in enumerate(hits, first))])
            )
    chosen = close if pick is None else _picked(pick, offered)
    while True:
        going = scope.forget(chosen, dry_run=True)
        if along := _taken_along(scope, chosen, going, past):
            show("\n".join(["These go too:", *(f"     {line}" for line in along)]))
        question = f"Forget {counted(len(going))}?"
        if not (asking and offered):
            break
        answer = click.prompt(f"{question} Type y, n, or numbers to pick", "n", err=True).strip().lower()
        if answer in {"y", "yes"}:
            break
        if not re.search(r"\d", answer):
            raise click.ClickException("Nothing was changed.")
        chosen = _picked(answer, offered)
        show("\n".join(["Picked:", *(f"     {_line(hit.collection.label, hit.text)}" for hit in chosen)]))
    if going and not dry_run:
        confirm(question, yes or asking)
        going = scope.forget(chosen)
    if as_json:
        print_json([{"collection": label, "key": key} for label, key in going])
    elif going:
        say(f"{'Would forget' if dry_run else 'Forgot'} {counted(len(going))}.")
    else:
        note("Nothing matches, so nothing was forgotten.")


def _past_facts(scope: memdb.Handle, query: str, labels: tuple[str, ...]) -> list[memdb.RecallHit]:
    """Recall gives them only for a question about the past."""
    every = labels or (f"{info.kind}/{info.name}" for info in scope.collections())
    facts = [label for label in every if label.partition("/")[0] == "facts"]
    found = scope.recall(f"previously {query}", collections=facts, max_tokens=_TOKENS, min_similarity=None)
    return [hit for hit in [*found.hits, *found.left_out] if _is_past(hit)]


def _sorted_out(
    query: str, found: memdb.Recall, past: list[memdb.RecallHit]
) -> tuple[list[memdb.RecallHit], list[memdb.RecallHit]]:
    """The close matches, and the loosely related hits."""
    # A pinned fact comes with every recall, so its being there says nothing.
    related = [hit for hit in found.hits if hit.keyword_score or not _is_pinned(hit)]
    # Recall leaves out copies, and lessons that keep failing.
    every = [*found.hits, *found.left_out, *past]
    words = [word for word in re.findall(r"\w+", query.casefold()) if word not in _FILLERS]
    if not (close := [hit for hit in every if words and _has_all(_whole_text(hit), words)]):
        texts = {(hit.collection.label, _whole_text(hit)) for hit in _best(related)}
        close = [hit for hit in every if (hit.collection.label, _whole_text(hit)) in texts]
    meant = {_identity(hit): hit for hit in close}
    loose = [*related, *(hit for hit in found.left_out if hit.keyword_score)]
    return list(meant.values()), [hit for hit in loose if _identity(hit) not in meant][:_MOST_LOOSE]


def _best(hits: list[memdb.RecallHit]) -> list[memdb.RecallHit]:
    """One thing only, since the next best is often about something else. A fact, if it can: it knows its messages."""
    ranked = sorted(hits, key=lambda hit: -hit.score)
    near = [
        hit for hit in ranked if hit is ranked[0] or (hit.score >= _NEAR_BEST * ranked[0].score and not _is_pinned(hit))
    ]
    if (fact := next((hit for hit in near if isinstance(hit.item, memdb.Fact)), None)) is None:
        return near[:1]
    # A description of the past, such as "my old address", means the topic's past facts and not its current one.
    return [hit for hit in hits if _is_past(hit) and hit.item.topic == fact.item.topic] or [fact]


def _has_all(text: str, words: list[str]) -> bool:
    """Scripts without spaces have no edges of words to respect."""
    return all(re.search(rf"(?<![a-z\d\xdf-\u052f]){re.escape(word)}s?(?![a-z\d\xdf-\u052f])", text) for word in words)


def _whole_text(hit: memdb.RecallHit) -> str:
    return _text_of(hit.collection, hit.item).casefold()


def _text_of(collection: memdb.Collection[Any], record: Any) -> str:
    return f"{collection.kind.text_of(record)} {getattr(record, 'resp', '')}".strip()


def _is_pinned(hit: memdb.RecallHit) -> bool:
    return isinstance(hit.item, memdb.Fact) and hit.item.pinned


def _is_past(hit: memdb.RecallHit) -> bool:
    return isinstance(hit.item, memdb.Fact) and hit.item.replaced_at is not None


def _identity(hit: memdb.RecallHit) -> tuple[str, str, bool]:
    return hit.collection.label, hit.key, _is_past(hit)


def _picked(numbers: str, offered: list[memdb.RecallHit]) -> list[memdb.RecallHit]:
    numbered, parts = {str(number): hit for number, hit in enumerate(offered, 1)}, numbers.replace(",", " ").split()
    if not parts or not all(part in numbered for part in parts):
        raise click.UsageError(f"Pick numbers from the list, which has {len(offered)}. Nothing was changed.")
    return [numbered[part] for part in parts]


def _taken_along(
    scope: memdb.Handle, chosen: list[memdb.RecallHit], going: list[tuple[str, str]], past: list[memdb.RecallHit]
) -> list[str]:
    once = {(hit.collection.label, hit.key): hit.text for hit in past}
    named, lines = {(hit.collection.label, hit.key) for hit in chosen}, []
    for label, key in going:
        collection = scope.collection(label)
        record = collection.get(key)
        if (label, key) not in named:
            lines.append(
                _line(label, _text_of(collection, record) if record else once.get((label, key), "(a past fact)"))
            )
        if isinstance(collection, memdb.Facts) and record and record.topic:
            history = collection.history(record.topic)[:-1]
            lines += (_line(label, f"(past) {old.text}") for old in history if (label, old.key) not in named)
    return lines


def _line(label: str, text: str) -> str:
    text = " ".join(text.split())
    return f"{label}: {text if len(text) <= _SHOWN else f'{text[:_SHOWN]}…'}"
