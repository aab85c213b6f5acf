"""The page, as a person uses it."""

import zipfile
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import memdb

VIEWS = ["Overview", "Ask", "Sessions", "Facts", "Lessons", "Skills", "Documents", "Other"]


@pytest.fixture
def alice(tenant):
    scope = tenant.scope("alice")
    said = [memdb.Message(key="m", text="We moved to Lisbon"), memdb.Message(text="Welcome", role="assistant")]
    scope.messages().add(said, session="monday")
    scope.facts().remember("Lives in Berlin", topic="home", at=datetime(2020, 1, 1, tzinfo=UTC))
    scope.facts().add([memdb.Fact(key="f", text="Lives in Lisbon", topic="home", sources=["m"]), "Plays the cello"])
    return scope


def row(page, text):
    return page.locator(".view li[data-record]", has_text=text)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def show(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    expect(page.get_by_role("region", name=view)).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def test_a_token_signs_in_leaves_the_address_and_stops_when_revoked(page, address, tenant):
    token = tenant.tokens().create()
    page.goto(f"{address}#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    assert "wrong" not in page.url
    page.get_by_label("Token").fill(token.secret)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is remembered here yet")).to_be_visible()
    page.reload()
    show(page, "Facts")
    assert page.context.cookies() == []
    tenant.tokens().revoke(token.id)
    page.get_by_role("link", name="Skills").click()
    expect(page.get_by_role("alert")).to_contain_text("revoked")


def test_a_user_is_found_and_a_fact_corrected_by_keyboard_alone(page, visit, tenant, alice):
    for number in range(55):
        tenant.scope(f"a{number:02}").texts(embedder=None).add("hello")
    visit("facts", scope="a00")
    expect(page.locator(".users li")).to_have_count(50)
    page.keyboard.press("/")
    page.keyboard.type("LIC")
    expect(page.locator(".users li")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    correct = row(page, "cello").get_by_role("button", name="Correct")
    expect(correct).to_be_visible()
    for _ in range(40):
        if correct.evaluate("button => button === document.activeElement"):
            break
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type("Plays the viola")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(row(page, "viola").get_by_role("button", name="Correct")).to_be_focused()
    assert {fact.text for fact in alice.facts().scan()} == {"Lives in Lisbon", "Plays the viola"}


def test_a_fact_shows_its_history_and_leads_to_its_dialogue(page, visit, alice):
    visit("facts")
    press(row(page, "Lisbon"), "History")
    expect(page.locator(".timeline .prose")).to_have_text(["Lives in Lisbon", "Lives in Berlin"])
    press(row(page, "Lisbon"), "Pin")
    expect(row(page, "Lisbon")).to_contain_text("Pinned")
    assert alice.facts().get("f").pinned
    press(row(page, "Lisbon"), "1 source")
    page.get_by_role("link", name="monday").click()
    expect(page.locator(".bubble")).to_have_text(["We moved to Lisbon", "Welcome"])


def test_a_long_session_is_read_from_its_end(page, visit, tenant):
    tenant.scope("alice").messages().add([f"turn {number}" for number in range(60)])
    visit("sessions")
    expect(page.locator(".bubble")).to_have_text([f"turn {number}" for number in range(10, 60)])
    press(page, "Show earlier")
    expect(page.locator(".bubble")).to_have_text([f"turn {number}" for number in range(60)])


def test_a_question_shows_the_text_the_signals_and_what_was_left_out(page, visit, alice):
    expected = alice.recall("Lives in Lisbon")
    visit("ask")
    ask(page, "Lives in Lisbon")
    expect(page.locator(".included .reason")).to_have_text([hit.reason for hit in expected.hits])
    expect(page.locator(".left-out .reason")).to_have_text([hit.reason for hit in expected.left_out])
    assert page.locator(".recalled pre").text_content() == expected.text and expected.left_out
    assert (
        page.locator(".included .bar").first.evaluate("bar => parseFloat(getComputedStyle(bar, ':before').width)") > 3
    )


@pytest.mark.parametrize("alone", [False, True])
def test_forgetting_shows_first_what_goes(page, visit, alice, alone):
    visit("facts")
    press(row(page, "Lisbon"), "Forget")
    expect(page.locator(".preview .prose")).to_have_text(["Lives in Lisbon", "We moved to Lisbon"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert alice.facts().count() == 2
    press(row(page, "Lisbon"), "Forget")
    page.get_by_label("Remove only this fact").set_checked(alone)
    press(page.get_by_role("dialog"), "Forget")
    expect(row(page, "Lisbon")).to_have_count(0)
    assert (alice.facts().count(), alice.messages().count()) == (1, 1 + alone)


def test_a_user_is_exported_and_erased_only_by_name(page, visit, tenant, alice):
    visit("overview")
    with page.expect_download() as download:
        press(page, "Export")
    assert "manifest.json" in zipfile.ZipFile(download.value.path()).namelist()
    press(page, "Erase")
    expect(page.locator(".preview")).to_contain_text("2 facts")
    page.get_by_label("to confirm").fill("bob")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was erased")
    page.get_by_label("to confirm").fill("alice")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is remembered here yet")).to_be_visible()
    assert list(tenant.scopes()) == []


def test_the_overview_charts_growth_usefulness_and_backlog(page, visit, alice):
    alice.facts().feedback("f", helped=True)
    visit("overview")
    expect(page.get_by_role("img", name="4 records")).to_be_visible()
    expect(page.locator(".panel", has_text="Usefulness")).to_contain_text("helped 1 of 1")
    expect(page.locator(".panel", has_text="Learning backlog")).to_contain_text("2 waiting")


def test_a_read_only_token_is_offered_no_change(page, visit, alice):
    visit("facts", read_only=True)
    expect(row(page, "Lisbon")).to_be_visible()
    assert [
        name for name in ("Pin", "Correct", "Forget", "Erase") if page.get_by_role("button", name=name).count()
    ] == []


def test_a_failure_is_named_and_can_be_tried_again(page, visit, alice):
    page.route("**/v1/list", lambda route: route.abort(), times=1)
    visit("facts")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    press(page, "Try again")
    expect(row(page, "Lisbon")).to_be_visible()


def test_stored_text_stays_text_and_fits_a_phone_in_every_view(page, visit, tenant):
    markup = f'"><i id=stored>italic & {"w" * 120}'
    scope = tenant.scope(markup)
    scope.messages(markup).add(memdb.Message(text=markup, session=markup, speaker=markup))
    scope.facts().add(memdb.Fact(key="f", text=markup, topic=markup))
    scope.facts().feedback("f", helped=True)
    scope.experiences().add(memdb.Experience(req=markup, resp=markup, tag=markup, exp_type="insight"))
    scope.skills().add(memdb.Skill(name=markup, desc=markup, entrypoint=markup))
    scope.knowledge().add_text(markup, markup)
    scope.texts(markup).add(memdb.Text(key=markup, text=markup))
    page.set_viewport_size({"width": 360, "height": 740})
    visit("overview", scope=quote(markup))
    for view in VIEWS:
        show(page, view)
        if view == "Ask":
            ask(page, markup)
        elif view in ("Sessions", "Documents"):
            page.locator(".index a").click()
        expect(page.locator(".view :is(.prose, .meters)", has_text=markup).first).to_be_visible()
        assert page.locator("#stored").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, view
    press(page, "Users")
    expect(page.locator(".users li")).to_contain_text(markup)
