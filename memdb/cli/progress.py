"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from memdb.arguments import Progress
from memdb.cli.output import note

_LOG_SECONDS = 5


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with _bars() if sys.stderr.isatty() else _lines() as report:
        yield report


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    stage_column = TextColumn("{task.description}", markup=False)
    columns = stage_column, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    bars = Bars(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=4)
    tasks: dict[str, TaskID] = {}

    def report(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            # Not before: rows may be typed at the terminal, and an early failure should stand alone.
            bars.start()
            tasks[stage] = bars.add_task(stage, total=total or None)
        bars.update(tasks[stage], completed=done, total=total or None)

    try:
        yield report
    finally:
        if tasks:
            bars.stop()


@contextmanager
def _lines() -> Iterator[Progress]:
    last = time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal last
        if done == total or time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            note(f"{stage} {done:,}/{total:,}" if total else f"{stage} {done:,}")

    yield report
