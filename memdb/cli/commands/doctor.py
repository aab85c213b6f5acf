"""`memdb doctor`."""

from dataclasses import asdict

import click

from memdb.admin.diagnosis import diagnose
from memdb.cli.input.options import database, json_option, url_option
from memdb.cli.output import print_json, say


@click.command()
@json_option
@url_option
def doctor(as_json: bool) -> int:
    """Check the server, the schema, the rights and the indexes.

    It changes nothing. Each finding gives its remedy. The status is 1 if there is a problem, but 0 for a warning.
    """
    findings = []
    for finding in diagnose(database()._pool):
        findings.append(finding)
        if not as_json:
            say(f"{finding.status:<8} {finding.check:<12} {finding.message}")
            if finding.remedy:
                say(f"{'':<21} {finding.remedy}")
    if as_json:
        print_json([asdict(finding) for finding in findings])
    return int(any(finding.status == "problem" for finding in findings))
