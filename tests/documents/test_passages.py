import random
import re

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from memdb.documents import Block, Chunk, Document, estimate_tokens, read_text, split_passages
from memdb.errors import InvalidInputError


@pytest.fixture(scope="module")
def count():
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def split(text, **options):
    return list(split_passages(read_text(text, markdown=True), **options))


def words(text):
    return len(text.split())


def searched(passage):
    return f"{passage.heading}\n{passage.trail}{passage.text}"


def squeezed(parts):
    return "".join("".join(part.text for part in parts).split())


def test_a_heading_opens_a_passage_even_without_a_body():
    assert split("Intro.\n# Book\n## Leave\nTwenty weeks.\n## Leave\nAgain.\n## Notes") == [
        Chunk("Intro."),
        Chunk("Book\n\nLeave\n\nTwenty weeks.", heading="Leave"),
        Chunk("Leave\n\nAgain.", heading="Leave"),
        Chunk("Notes", heading="Notes"),
    ]


def test_a_passage_stays_on_one_page():
    document = Document((Block("One.", 1, "H"), Block("Two.", 1, "H"), Block("Three.", 2, "H")))
    assert list(split_passages(document)) == [Chunk("One.\n\nTwo.", 1, "H"), Chunk("Three.", 2, "H")]


@pytest.mark.parametrize(
    ("sentence", "gap"),
    [
        ("Dr. Lee paid 3.50 for pens, e.g. Biros, etc. and left\nearly (see Fig. 2).", " "),
        ('"Why?" she asked J. Smith at example.org!', "\n"),
        ("他说：“员工每年享有十天年假，需要提前申请。”", ""),
        ("这个可以报销吗？", ""),
        ("- an item, with no full stop", "\n"),
    ],
)
def test_passages_are_filled_with_whole_sentences(count, sentence, gap):
    each = 254 // count(sentence)
    passages = split(gap.join([sentence] * each * 3), window=254, count_tokens=count)
    assert [passage.text for passage in passages] == [gap.join([sentence] * each)] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b c d; e f, g h i j", ["a b c d;", "e f, g h i j"]),
        ("a b c d e f, g h i j", ["a b c d e f,", "g h i j"]),
        ("a b c d e f g h i j", ["a b c d e f g h", "i j"]),
    ],
)
def test_a_long_sentence_is_cut_at_its_strongest_pause(text, expected):
    assert [passage.text for passage in split(text, window=8, count_tokens=words)] == expected


def test_a_long_heading_is_shortened_as_a_label_and_whole_in_the_text():
    passages = split("# a b c d e f g h i j\nBody.", window=9, count_tokens=words)
    assert passages == [Chunk("a b c d e f", heading="a b c"), Chunk("g h i j\n\nBody.", heading="a b c")]


def test_a_giant_word_is_cut_though_it_counts_as_one_token(count):
    passages = split("x" * 10_000, window=254, count_tokens=count)
    assert [len(passage.text) for passage in passages] == [3048, 3048, 3048, 856]


@pytest.mark.parametrize("unit", ["x", "word ", "Short one. ", "字", ".", "a,", "e\u0301", "a" + " " * 999])
def test_each_character_is_counted_a_bounded_number_of_times(unit):
    text = unit * (100_000 // len(unit))
    counted = []
    split(text, count_tokens=lambda piece: counted.append(len(piece)) or estimate_tokens(piece))
    assert sum(counted) < 20 * len(text)


@pytest.mark.parametrize("seed", range(40))
def test_nothing_is_lost_and_everything_fits(count, seed):
    chance = random.Random(seed)
    pieces = [
        "leave ",
        "Dr. ",
        "Weeks",
        ". ",
        "?! ",
        "\n",
        "\n\n",
        "\n# ",
        "\n## ",
        "年假",
        "。",
        "，",
        "”",
        "😀",
        "e\u0301",
    ]
    pieces += ["qz" * 45, "qz" * 51, "长" * 300, "\n```\n", "\n- a", "3.14", "\u3000", "http://a.b/c?d=e", "한국어"]
    text = "".join(chance.choices(pieces, [chance.random() ** 3 for _ in pieces], k=150))
    document = read_text(text, markdown=True)
    window, counter = chance.choice([16, 60, 254]), chance.choice([count, count, estimate_tokens, len])
    passages = list(split_passages(document, window=window, count_tokens=counter))
    assert squeezed(passages) == squeezed(document.blocks)
    assert squeezed(passages).replace("#", "") == "".join(text.split()).replace("#", "")
    assert all(passage.text and counter(searched(passage)) <= window for passage in passages)


@pytest.mark.parametrize(
    "text", ["Employees may take parental leave, paid in full.", "员工每年享有10天年假。", "ERR_7731 in getUserName()"]
)
def test_the_estimate_is_no_lower_than_the_real_count(count, text):
    assert count(text) <= estimate_tokens(text) <= 2 * count(text)


def test_a_useless_window_is_refused():
    with pytest.raises(InvalidInputError, match="8 or more"):
        split_passages(Document(()), window=0)


def test_a_passage_names_all_its_headings():
    text = (
        "# Staff\nIntro.\n## Germany\n### Notice\n" + "Four weeks it is. " * 8 + "\n### Pay\nMonthly.\n## Japan\nYen."
    )
    assert [(p.heading, (p.trail + p.text)[:31]) for p in split(text, window=32, count_tokens=words)] == [
        ("Staff", "Staff\n\nIntro."),
        ("Notice", "Staff > Germany\n\nNotice\n\nFour w"),
        ("Notice", "Staff > Germany > Notice\n\nFour "),
        ("Pay", "Staff > Germany > Pay\n\nMonthly."),
        ("Japan", "Staff > Japan\n\nYen."),
    ]


def markdown_table(header, *rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["-"] * len(header), *rows])


def test_each_passage_of_a_table_has_its_header(count):
    rows = [[f"Office {number}", "Oslo", str(number * 7)] for number in range(200)]
    passages = split("# Desks\n" + markdown_table(["Name", "City", "Desks"], *rows), count_tokens=count)
    parts = [passage.text.removeprefix("Desks\n\n").split("\n\n") for passage in passages]
    assert len(parts) > 3
    assert {part[0] for part in parts} == {"Name | City | Desks"}
    assert [row for part in parts for row in part[1:]] == [" | ".join(row) for row in rows]
    assert max(count(searched(passage)) for passage in passages) <= 254


def test_a_row_too_wide_for_a_passage_names_each_cell(count):
    cells = {f"col{number}": f"v{number}" for number in range(200)}
    passages = split(markdown_table(["id", *cells], ["A7", *cells.values()]), count_tokens=count)
    rows = [passage.text.split(" | ") for passage in passages if ":" in passage.text]
    assert {row[0] for row in rows} == {"id: A7"}
    assert dict(cell.split(": ") for row in rows for cell in row[1:]) == cells


def test_each_part_of_a_long_cell_names_its_row_and_column(count):
    passages = split(markdown_table(["id", "notes"], ["A7", "It broke again. " * 200]), count_tokens=count)[1:]
    assert all(passage.text.startswith("id: A7 | notes: It broke") for passage in passages)
    assert sum(passage.text.count("broke") for passage in passages) == 200


@pytest.mark.parametrize("seed", range(20))
def test_no_cell_is_lost_and_every_row_fits(seed):
    chance = random.Random(seed)
    width, window = chance.randint(1, 12), chance.choice([8, 30, 254])
    header = ["h " * chance.choice([1, 1, 40]) for _ in range(width)]
    rows = [["x " * chance.choice([0, 1, 3, 90]) for _ in header] for _ in range(9)]
    text = f"# {'a ' * chance.choice([1, 50])}\n## b\n{markdown_table(header, *rows)}"
    passages = split(text, window=window, count_tokens=estimate_tokens)
    assert sum(passage.text.count("x") for passage in passages) >= text.count("x")
    assert max(estimate_tokens(searched(passage)) for passage in passages) <= window


@pytest.mark.parametrize("marks", [("~~", "~~"), ("<del>", "</del>")])
@pytest.mark.parametrize("sentence", ["The fee is waived. ", "费用全免。", "word "])
def test_each_passage_marks_its_own_struck_out_text(marks, sentence):
    struck = (sentence * 60).strip()
    passages = [passage.text for passage in split(f"Live. {struck.join(marks)} Also live.", window=40)]
    marked = re.compile("(.+?)".join(marks))
    assert len(passages) > 2
    assert max(map(estimate_tokens, passages)) <= 40
    assert " ".join(marked.sub("", text) for text in passages).split() == ["Live.", "Also", "live."]
    assert "".join(part for text in passages for part in marked.findall(text)).replace(" ", "") == struck.replace(
        " ", ""
    )
