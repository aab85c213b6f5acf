"""The tables that `growth` prints."""

from dataclasses import dataclass, field

from benchmarks.speed.timing import P50


@dataclass
class Table:
    title: str
    lines: dict[str, dict[str, float]]
    note: str = ""
    ratios: list[str] = field(default_factory=list)

    def expect_ratio(self, line: str, other: str, *, at_most: float) -> None:
        ratio = self.lines[line][P50] / self.lines[other][P50]
        self.ratios.append(f"- {line} ÷ {other}: {ratio:.2f}, and the target is {at_most:g}")

    def __str__(self) -> str:
        columns = list(next(iter(self.lines.values())))
        head = [f"## {self.title}", self.note, f"| | {' | '.join(columns)} |", f"|---|{'--:|' * len(columns)}"]
        body = [f"| {name} | {' | '.join(f'{line[c]:.3g}' for c in columns)} |" for name, line in self.lines.items()]
        return "\n".join([*head, *body, "", *self.ratios, ""])
