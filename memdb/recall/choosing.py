"""Choosing what fits a budget of tokens, and how much of each long text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo

from memdb.engine.recalled import Tier
from memdb.recall.tokens import count_tokens
from memdb.recall.weighing import Weighed
from memdb.recall.writing import LEFT_OUT, OTHER_SEQUENCE, Line, line_of, mark_between, text_of

# About this many characters of English make a token.
_CHARACTERS = 4
# The best hit may take this share of the budget before any other gets a line. The second gets half as much, and so on.
_FOR_THE_BEST = 0.1
# An excerpt shorter than this many characters says nothing.
_SHORTEST = 40
# With fewer tokens left than this, no line is tried.
_SHORTEST_LINE = 3


@dataclass
class _Page:
    count: Callable[[str], int]
    left: int
    lines: dict[Weighed, Line] = field(default_factory=dict)

    def cost(self, line: Line, beside: list[Line]) -> int:
        """With its heading, its day and the mark that sets it apart, as far as `beside` does not have those."""
        section = [each for each in beside if each.heading == line.heading]
        day = [each for each in section if each.day == line.day]
        above = [] if section else ["", line.heading] if beside else [line.heading]
        if not day:
            above.append(line.day)
        elif line.sequence:
            marks = {mark for each in day for mark in (mark_between(each, line), mark_between(line, each))}
            above.append(next(mark for mark in ("", LEFT_OUT, OTHER_SEQUENCE) if mark in marks))
        return self.count("\n" * bool(beside) + "\n".join([*above[:-1], *filter(None, above[-1:]), line.printed]))

    def add(self, lines: list[Line], most: int) -> bool:
        """All or none."""
        beside, cost = list(self.lines.values()), 0
        for line in lines:
            if (cost := cost + self.cost(line, beside)) > most:
                return False
            beside.append(line)
        self.lines |= {line.source: line for line in lines}
        self.left -= cost
        return True


def choose(weighed: list[Weighed], max_tokens: int, count: Callable[[str], int], zone: tzinfo) -> list[Line]:
    """The lines for as many of the related as fit, in their order. Each of the others gets the reason why not."""
    page, rank = _Page(count, max_tokens), 0
    # The characters that each text is given.
    rooms: dict[Weighed, int] = {}
    for each in weighed:
        if not each.related or each in page.lines:
            continue
        pinned = each.tier is Tier.PINNED
        most = page.left - (max_tokens + 1) // 2 if pinned else page.left
        rank += not pinned
        together = [each, *(other for other in each.needs if other not in page.lines and not other.memory.barred)]
        room = int(_CHARACTERS * _FOR_THE_BEST * max_tokens / max(1, rank))
        added = False
        is_best = rank == 1 and not pinned
        if most >= _SHORTEST_LINE and (is_best or _may_fit(each, most, count)):
            rooms |= {one: _room(one, room if one is each else 0) for one in together}
            added = page.add([line_of(one, rooms[one], zone) for one in together], most)
            # The best hit is cut to whatever there is room for, and never passed over for a worse one.
            while not added and is_best and (room := max(rooms[one] for one in together)) > _SHORTEST:
                rooms |= dict.fromkeys(together, min(room * 4 // 5, _CHARACTERS * 2 * most))
                added = page.add([line_of(one, rooms[one], zone) for one in together], most)
        if not added:
            each.reason = "pinned ones have half of the budget" if pinned else "the budget has no room for it"
        for other in together[1:] * added:
            other.strength, other.reason = each.strength, "it belongs to an exchange that is related"
    page.left = max_tokens - count(text_of(page.lines.values()))
    chosen = list(page.lines.values())
    _lengthen(page, rooms, zone)
    if (lines := list(page.lines.values())) == chosen and page.left >= 0:
        return lines
    # A tokenizer may count the whole as more than its parts.
    while lines and count(text_of(lines)) > max_tokens:
        last = lines[-1].source
        for line in [line for line in lines if line.source is last or last in line.source.needs]:
            line.source.reason = "the budget has no room for it"
            lines.remove(line)
    return lines


def _may_fit(each: Weighed, tokens: int, count: Callable[[str], int]) -> bool:
    """Most candidates come when the page is nearly full. This rules them out without cutting and writing them."""
    text, room = each.memory.text, each.memory.room
    if len(text) > room * 5 // 4:
        # An excerpt has at least this many characters.
        return count(text[: room * 2 // 3]) <= tokens
    return count is not count_tokens or len(text.split()) < tokens


def _room(each: Weighed, share: int) -> int:
    room = max(each.memory.room, share)
    if len(each.memory.text) <= room * 5 // 4:
        # Cutting so little would save less than it may lose.
        return max(room, len(each.memory.text))
    return max(room, each.piece[1] - each.piece[0])


def _lengthen(page: _Page, rooms: dict[Weighed, int], zone: tzinfo) -> None:
    """What is left of the budget goes to the excerpts, best first."""
    for each, line in page.lines.items():
        more = _CHARACTERS * page.left
        while not line.is_whole and each.tier is not Tier.PINNED and more >= _SHORTEST:
            longer = line_of(each, rooms[each] + more, zone)
            if (cost := page.count(longer.printed) - page.count(line.printed)) <= page.left:
                page.lines[each], page.left = longer, page.left - cost
                break
            more = more * 2 // 3
