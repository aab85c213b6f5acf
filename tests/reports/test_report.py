import re
import uuid
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest
import sqlalchemy

from memdb import Experience, Metric, Score
from tests.support.commands import memdb_command

START = datetime(2026, 3, 2, 12, tzinfo=UTC)


def made(tag="sql", day=0, exp_type="success", score=None, **costs):
    metric = Metric(**costs, score=None if score is None else Score(val=score))
    return Experience(req="q", resp="a", tag=tag, exp_type=exp_type, metric=metric, created_at=START + timedelta(day))


WEEK = [
    made(score=10, time_cost=1000, money_cost=0.5),
    made(day=1, score=4, time_cost=2000, money_cost=0.25),
    made(day=1, exp_type="failure", score=1),
    made(day=4),
    made(tag="", day=4, exp_type="insight"),
]


class Page(HTMLParser):
    """The page's elements, its text, and each chart's marks by their tooltips."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts, self.charts = [], [], {}
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "svg":
            self._chart = self.charts[dict(attributes)["aria-label"]] = {}

    def handle_data(self, data):
        self.texts.append(data)
        if self.charts and self.elements[-1][0] == "title" and data.strip():
            self._chart[data] = self.elements[-2][1]


@pytest.fixture
def pool(shared_db, own_name):
    return shared_db.experiences(own_name, embedder=None)


@pytest.fixture
def report(shared_url, own_name):
    return lambda *options: memdb_command("report", f"experiences/{own_name}", "--url", shared_url, *options)


def cells(output):
    return [re.split(r"\s{2,}", line) for line in output.splitlines()]


def test_the_summary_weighs_means_and_shows_no_zero_for_the_unknown(pool, report):
    pool.add(WEEK)
    printed = cells(report().out)
    assert printed[2] == [f"experiences/{pool.name}", "5", "english", "(keyword only)"]
    assert printed[-2:] == [
        [pool.name, "sql", "4", "75%", "5.0", "1.5 s", "$0.75"],
        [pool.name, "(no tag)", "1", "–", "–", "–", "–"],
    ]


def test_json_has_totals_tags_and_days(pool, report):
    pool.add(WEEK)
    found = report("--json", "--since", "2026-03-03").json
    assert [info["count"] for info in found["collections"]] == [5]
    total = found["total"]
    assert (total["count"], total["success_rate"], total["mean_score"], total["total_money_cost"]) == (
        4,
        2 / 3,
        2.5,
        0.25,
    )
    assert [(row["tag"], row["count"], row["mean_time_cost"]) for row in found["tags"]] == [
        ("sql", 3, 2000),
        ("", 1, None),
    ]
    assert [(row["tag"], row["day"]) for row in found["days"]] == [
        ("", "2026-03-06"),
        ("sql", "2026-03-03"),
        ("sql", "2026-03-06"),
    ]


def test_the_charts_show_each_value_to_scale_and_leave_gaps(pool, report, tmp_path):
    pool.add(WEEK)
    assert report("--html", tmp_path / "page.html").status == 0
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert {title.removesuffix(", by tag and day"): sorted(marks) for title, marks in page.charts.items()} == {
        "Experiences": ["(no tag), 2026-03-06: 1", "sql, 2026-03-02: 1", "sql, 2026-03-03: 2", "sql, 2026-03-06: 1"],
        "Success rate": ["sql, 2026-03-02: 100%", "sql, 2026-03-03: 50%", "sql, 2026-03-06: 100%"],
        "Mean score": ["sql, 2026-03-02: 10.0", "sql, 2026-03-03: 2.5"],
        "Total cost": ["sql, 2026-03-02: $0.50", "sql, 2026-03-03: $0.25"],
        "Mean time": ["sql, 2026-03-02: 1.0 s", "sql, 2026-03-03: 2.0 s"],
    }
    bars = page.charts["Experiences, by tag and day"]
    top, first, second, last = (
        {side: float(bars[mark][side]) for side in ("x", "y", "height")} for mark in sorted(bars)
    )
    assert second["height"] == pytest.approx(2 * first["height"], abs=0.2)
    assert last["x"] - first["x"] == pytest.approx(4 * (second["x"] - first["x"]), abs=0.5)
    assert top["y"] + top["height"] == pytest.approx(last["y"], abs=0.2)
    success_line = next(attributes["d"] for tag, attributes in page.elements if tag == "path")
    assert re.findall("[ML]", success_line) == ["M", "L", "M"]


def test_a_tag_stays_text_and_the_page_fetches_nothing(pool, report):
    tag = '"></title><script src=x></script>[red]\x1b[2J'
    pool.add([made(tag)])
    shown = tag.replace("\x1b", "\\x1b")
    assert cells(report().out)[-1][1] == shown
    page = Page(report("--html", "-").out)
    assert page.texts.count(shown) == 2
    assert list(page.charts["Experiences, by tag and day"]) == [f"{shown}, 2026-03-02: 1"]
    assert [tag for tag, attributes in page.elements if tag == "script" or {"src", "href"} & set(attributes)] == []
    assert {"No score was recorded.", "No cost was recorded."} < set(page.texts)


def test_many_tags_and_a_long_time_are_joined_and_nothing_is_lost(pool, report):
    pool.add(made(f"tag {n % 40}", day=n) for n in range(400))
    page = Page(report("--html", "-").out)
    assert "34 other tags" in page.texts
    assert sum(int(mark.rpartition(" ")[2]) for mark in page.charts["Experiences, by tag and week"]) == 400
    assert report().out.splitlines()[-1].startswith("These are the largest 30 of 40.")


@pytest.mark.parametrize(
    ("cost", "spelt"), [(0, "$0.00"), (0.00002, "$0.00002"), (-3, "-$3.00"), (1e6, "$1,000,000.00")]
)
def test_any_cost_stays_inside_its_chart(pool, report, cost, spelt):
    pool.add([made(money_cost=cost)])
    bar = Page(report("--html", "-").out).charts["Total cost, by tag and day"][f"sql, 2026-03-02: {spelt}"]
    assert 0 <= float(bar["y"]) <= float(bar["y"]) + float(bar["height"]) <= 200


def test_an_empty_database_has_a_report_too(run):
    assert run("report").out == "There are no collections yet.\n"
    assert "There are no collections yet." in run("report", "--html", "-").out
    assert run("report", "--json").json["total"]["success_rate"] is None


def test_a_missing_collection_folder_or_schema_is_named(pool, report, create_database, tmp_path):
    assert f"There is no collection experiences/{pool.name}." in report().err
    pool.add(WEEK)
    ran = report("--html", tmp_path / "absent" / "page.html")
    assert (ran.status, ran.err) == (1, f"Error: {tmp_path / 'absent' / 'page.html'}: No such file or directory.\n")
    assert "Run `memdb migrate`" in memdb_command("report", "--url", create_database()).err


def test_a_reporter_role_can_run_it(db, url, sql, run):
    db.experiences("coder").add(WEEK)
    role = f"reporter_{uuid.uuid4().hex}"
    sql(f"create role {role}")
    try:
        sql(run("grants", "--reporter", role).out)
        as_reporter = sqlalchemy.make_url(url).update_query_dict({"options": f"-c role={role}"})
        option = "--url", as_reporter.render_as_string(hide_password=False)
        assert run("report", "--json", *option).json["total"]["count"] == 5
        assert run("count", "experiences/coder", *option).status == 1
    finally:
        sql(f"drop owned by {role}; drop role {role}")
