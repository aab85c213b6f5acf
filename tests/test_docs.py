"""The docs' examples run, their links lead somewhere, and they leave no command or public name out."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

import memdb
from memdb.cli import cli
from tests.support.servers import programs_cache

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A `print` shows its output in a comment: one line at its end, or several lines directly below it.
SHOWN = re.compile(r"^ *print\(.*\)(?:  # (.*)|((?:\n *#.*)+))$", re.MULTILINE)


def read(page):
    return page.read_text("utf-8")


def tokens(page):
    return MarkdownIt().enable("table").parse(read(page))


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or [] if child.type == kind]


def script_of(page):
    """The page's Python, each line under the number that it has on the page."""
    source, lines = read(page).split("\n"), []
    for token in tokens(page):
        if token.type == "fence" and token.info.strip() in {"python", "py"}:
            fence = token.map[0]
            if not re.fullmatch(r"<!-- not run: .+ -->", source[fence - 1].strip()):
                lines += [""] * (fence + 1 - len(lines)) + token.content.splitlines()
    return "\n".join(lines)


def output_shown(script):
    shown = []
    for beside, below in SHOWN.findall(script):
        shown += [line.lstrip()[2:] for line in below.splitlines()[1:]] if below else [beside]
    return shown


def code_of(pages):
    """Every code span and block."""
    spans = [span for page in pages for span in inline(page, "code_inline")]
    blocks = [token for page in pages for token in tokens(page) if token.type == "fence"]
    return "\n".join(token.content for token in spans + blocks)


def anchors_of(page):
    found = tokens(page)
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def commands(group=cli, path="memdb"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")


@pytest.fixture
def run_python(url, tmp_path):
    """Runs a file in an empty folder, on a fresh database."""
    home, folder = Path(os.environ["MEMDB_HOME"]), tmp_path / "empty"
    for made in (home, folder, programs_cache()):
        made.mkdir(parents=True, exist_ok=True)
    (home / "programs").symlink_to(programs_cache())

    def run(file):
        environment = os.environ | {"MEMDB_URL": url, "PYTHONUTF8": "1"}
        ran = subprocess.run(
            [sys.executable, file], cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=300
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.splitlines()

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, run_python, tmp_path):
    script = tmp_path / f"page_{page.stem}.py"
    script.write_text(script_of(page), "utf-8")
    assert run_python(script) == output_shown(read(script))


def test_the_flowchart_shown_is_that_of_the_first_example(run_python, tmp_path):
    page = ROOT / "docs" / "search-spaces.md"
    first, chart = (next(t.content for t in tokens(page) if t.info == info) for info in ("python", "mermaid"))
    (tmp_path / "chart.py").write_text(f"{first}print(space.to_mermaid().strip())", "utf-8")
    assert run_python(tmp_path / "chart.py") == output_shown(first) + chart.splitlines()


def test_the_search_example_finds_what_it_says(run_python):
    printed = run_python(ROOT / "examples" / "searching.py")
    best = [printed[number + 1] for number, line in enumerate(printed) if line.endswith("'")]
    expected = ["out of memory", "getUserName", "数据库连接超时了", "ERR_7731", "slow join", "tail_logs"]
    assert [part for part, line in zip(expected, best, strict=True) if part not in line] == []


def test_the_demo_remembers_each_user_apart(run_python):
    printed = "\n".join(run_python(ROOT / "examples" / "assistant.py"))
    _, home, order, instrument = re.split(r"\w+, on sunday: ", printed)
    assert "| - home: Lives in Lisbon" in home and "Noted." not in home
    assert "| - user: I live in Berlin, and I play the cello. [no longer true: Lives in Berlin]" in home
    assert "| - user: My order 88213" in order
    assert "(nothing recalled)" in instrument and "6 records are erased" in instrument


def test_every_command_and_option_is_documented():
    page, everywhere = code_of([ROOT / "docs" / "cli.md"]), set(re.findall(r"-[\w-]+", code_of(PAGES)))
    missing = [name for name, _ in commands() if not re.search(rf"{name}\b", page)]
    for name, command in commands():
        options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
        missing += [f"{name} {option.opts[0]}" for option in options if everywhere.isdisjoint(option.opts)]
    assert missing == []


def test_every_public_name_is_documented():
    members = [name for type_ in (memdb.Database, memdb.Collection) for name in dir(type_) if name[0] != "_"]
    assert {*memdb.__all__, *members} - set(re.findall(r"\w+", code_of(PAGES))) == set()


def test_every_relative_link_leads_somewhere():
    dead = []
    for page in PAGES:
        for token in inline(page, "link_open") + inline(page, "image"):
            link = urlsplit(token.attrs.get("href") or token.attrs["src"])
            file = page.parent / unquote(link.path) if link.path else page
            if not link.scheme and not (file.exists() and (not link.fragment or link.fragment in anchors_of(file))):
                dead.append(f"{page.name}: {link.geturl()}")
    assert dead == []


def test_the_readme_lists_every_page():
    linked = {ROOT / urlsplit(token.attrs["href"]).path for token in inline(PAGES[0], "link_open")}
    assert set(PAGES[1:]) - linked == set()
