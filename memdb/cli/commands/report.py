"""`memdb report`."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

import click

from memdb.backup.snapshots import snapshot
from memdb.cli.input.options import Target, database, json_option, optional_target_argument, url_option
from memdb.cli.output import note, print_json, print_table, say
from memdb.errors import NotFoundError
from memdb.files.whole_file import whole_file
from memdb.reports.figures import Report, read_report
from memdb.reports.page import report_page
from memdb.reports.tables import collections_table, tags_table

_TABLE_ROWS = 30


@click.command()
@optional_target_argument
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Leave out earlier experiences (UTC)."
)
@click.option(
    "--html", metavar="FILE", type=click.Path(dir_okay=False, allow_dash=True), help="Write a page with charts."
)
@json_option
@url_option
def report(target: Target | None, since: datetime | None, html: str | None, as_json: bool) -> None:
    """Summarize volume, success, score and cost by tag.

    It reads only the memdb_report schema, so a reporter role can run it.
    """
    if html == "-" and as_json:
        raise click.UsageError("--json and --html - would share standard output. Give --html a file.")
    pool = database()._pool
    if pool.embedded is not None:
        database().migrate()
    # The usual check of the schema's revision reads schema memdb, and these views are the same in every revision.
    with pool.unchecked() as connection, snapshot(connection):
        found = read_report(connection, (target.kind, target.name) if target else None, since.date() if since else None)
    if target and not found.collections:
        raise NotFoundError(f"There is no collection {target}. `memdb report` alone lists those that there are.")
    if html is not None:
        with whole_file(html) as file:
            file.write(report_page(found, f"memdb report: {target}" if target else "memdb report"))
        if html != "-":
            note(f"Wrote {html}.")
    if as_json:
        print_json(_as_json(found))
    elif html is None:
        _print(found)


def _as_json(found: Report) -> dict[str, Any]:
    return {
        "collections": [info.model_dump() for info in found.collections],
        "total": asdict(found.total()),
        "tags": [{"collection": name, "tag": tag} | asdict(figures) for (name, tag), figures in found.by_tag().items()],
        "days": [
            {"collection": row.collection, "tag": row.tag, "day": row.day.isoformat()} | asdict(row.figures)
            for row in found.days
        ],
    }


def _print(found: Report) -> None:
    if not found.collections:
        say("There are no collections yet.")
        return
    collections = collections_table(found)
    print_table(collections.headers, collections.rows, numbers=collections.numbers)
    say("")
    if not found.days:
        say("There are no experiences to summarize.")
        return
    tags = tags_table(found, _TABLE_ROWS)
    print_table(tags.headers, tags.rows, numbers=tags.numbers)
    if tags.remark:
        say(tags.remark)
