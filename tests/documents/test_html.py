import pytest

from memdb.documents import read_document, split_passages
from memdb.errors import DocumentError


@pytest.fixture
def read(tmp_path):
    def read(page, encoding="utf-8"):
        (tmp_path / "page.html").write_bytes(page.encode(encoding))
        return read_document(tmp_path / "page.html")

    return read


def texts(document):
    return [block.text for block in document.blocks]


@pytest.mark.parametrize("wrapper", ["main", "article", "div"])
def test_only_the_content_is_read(read, wrapper):
    document = read(f"""<!doctype html><html><head><title>Acme</title><style>p {{}}</style></head><body>
        <header><a href=/>Sign in</a></header><nav>Home</nav><div class="top navbar">Shop</div>
        <{wrapper}><h1>Leave</h1><script>if (a<b) track("<p>")</script><!-- draft -->
        <p>Sixteen
           <b>week</b>s &amp; more<p hidden>Old text<p><img src=a.png alt="A calendar">
        <h2>Asking</h2><ol start=3><li>Write<li>Wait</ol><pre>a\n  b</pre></{wrapper}>
        <footer>Imprint</footer>""")
    assert [(passage.heading, passage.trail + passage.text) for passage in split_passages(document)] == [
        ("Leave", "Acme\n\nLeave\n\nSixteen weeks & more\n\nA calendar"),
        ("Asking", "Acme > Leave > Asking\n\n3. Write\n\n4. Wait\n\na\n  b"),
    ]
    assert document.unread == ("pictures: 1", "pieces of hidden text: 1")


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("10<sup>6</sup> for <s>80</s>95", "10^6 for ~~80~~ 95"),
        ("<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "3 1/2"),
        ("1<br>2", "1\n2"),
    ],
)
def test_no_number_changes_its_value(read, page, shown):
    assert texts(read(page)) == [shown]


def test_merged_cells_keep_their_columns(read):
    page = """<table><caption>Sales</caption>Net<tr><th rowspan=2>Region<th colspan=2>2024<tr><th>Q1<th>Q2
        <tr><td rowspan=2>North<td>1<td>2<tr><td><td>4<tr><td colspan=2>Sum<td>6</table>After"""
    rows = ["Region | 2024 Q1 | 2024 Q2", "North | 1 | 2", "North |  | 4", "Sum |  | 6"]
    assert texts(read(page)) == ["Net", "Sales", *rows, "After"]


def test_a_table_that_lays_out_the_page_is_no_table(read):
    assert texts(read("<table><tr><td>Side<td><h1>Leave</h1>Paid.</table>")) == ["Side", "Leave", "Paid."]


def test_the_declared_encoding_is_used(read):
    assert texts(read("<meta charset=windows-1251><p>Да", "cp1251")) == ["Да"]


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<ul><li>", "<table><tr><td>"])
def test_over_a_thousand_unclosed_tags_lose_no_text(read, tag):
    assert "".join(texts(read(f"{tag}x " * 1100))).count("x") == 1100


def test_a_cell_over_countless_columns_is_refused(read):
    with pytest.raises(DocumentError, match="16,384 columns"):
        read("<table><tr><td>a<td colspan=999999999>b")


def test_a_list_item_keeps_the_number_that_the_page_gives_it(read):
    assert texts(read('<ol start="3"><li>a<li value="7">b<li>c</ol>')) == ["3. a", "7. b", "8. c"]


def test_an_element_that_closes_itself_does_not_hold_the_rest_of_the_page(read):
    page = '<head><title/><script src="a.js"/></head><p>One<br/>two<iframe src="a" /><s/><p>Three'
    assert texts(read(page)) == ["One\ntwo", "Three"]


def test_sections_after_countless_unclosed_tags_keep_their_headings(read):
    document = read("<font>" * 300 + "<h1>Leave</h1><p>It is <b>paid</b>.<script>track()</script>")
    assert [(block.heading, block.text) for block in document.blocks] == [("Leave", "Leave"), ("Leave", "It is paid.")]


def test_a_page_of_too_many_elements_is_refused(read):
    with pytest.raises(DocumentError, match="1,000,000 HTML elements"):
        read("<p>" * 1_000_001)


@pytest.mark.parametrize("wrapper", ["div", "div class=navbar", "header"])
def test_content_outside_main_is_read_but_not_the_sites_header_and_footer(read, wrapper):
    document = read(f"""<header><h1>Acme</h1></header><div id=header>Sign in</div><nav>Home</nav><p>Recalled.
        <{wrapper}><main><p>Take two.</main></{wrapper.split()[0]}>
        <aside><header>Warning</header>Not with alcohol.</aside><div class=site-footer>Jobs</div><footer>Imprint""")
    assert texts(document) == ["Recalled.", "Take two.", "Warning", "Not with alcohol."]


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("<s>10<sup>6</sup></s>", ["~~10^6~~"]),
        ("<del><table><tr><td>a<td>b</table></del>", ["~~a~~ | ~~b~~"]),
        ("<table><tr><td>a<td>b<tr style='text-decoration: line-through'><td>c<td>d", ["a | b", "~~c~~ | ~~d~~"]),
        (
            "<style>a:what{text-decoration:line-through} .old{text-decoration:line-through}</style><li class=old>a",
            ["- ~~a~~"],
        ),
        ("<pre>a <del>b\n\nc</del></pre>", ["a ~~b~~\n\n~~c~~"]),
        ("<ol type=a><li>x<li>y</ol><ol reversed type=I><li>x<li>y</ol>", ["a. x", "b. y", "II. x", "I. y"]),
    ],
)
def test_struck_text_and_list_numbers_are_as_a_browser_shows_them(read, page, shown):
    assert texts(read(page)) == shown
