"""`memdb reflect`."""

import click

import memdb
from memdb.cli.input.options import Target, example, json_option, target_argument, url_option
from memdb.cli.output import note, print_json, say


@click.command(epilog=example("reflect experiences/coder"))
@target_argument
@click.option("--instructions", metavar="TEXT", help="What is worth learning in this application.")
@json_option
@url_option
def reflect(target: Target, instructions: str | None, as_json: bool) -> None:
    """Have an LLM draw lessons from new experiences.

    The LLM is MEMDB_LLM_MODEL, at OPENAI_BASE_URL. Experiences that it has read before are passed over.
    """
    experiences = target.open_as(memdb.Experiences, "holds no experiences. Name a collection of them")
    target.require()
    lessons = experiences.reflect(instructions=instructions)
    if as_json:
        print_json([lesson.model_dump(mode="json") for lesson in lessons])
    elif not lessons:
        note("No lesson was written.")
    for lesson in [] if as_json else lessons:
        say(f"{lesson.req}: {lesson.resp}")
