"""What `recall` counts as related, with any embedder and with none."""

import itertools
import uuid

import numpy as np
import pytest

import memdb
from memdb import Message, Skill, Text
from memdb.inference.embedders import DEFAULT_MODEL, load_embedder
from tests.support.embedders import WordEmbedder

FACTS = ["Lives in Lisbon", "Is allergic to peanuts", "Works the night shift"]
UNRELATED = ["How does a jet engine work?", "How do magnets work?", "Derive the quadratic formula"]
SMALL_TALK = [
    f"{opening} {remark}"
    for opening, remark in itertools.product(
        ["Hi!", "Oh,", "Well,", "Ha,", "Right,", "By the way,"],
        [
            *("how are you doing?", "it has been a long week.", "who is coming tonight?", "the coffee is cold."),
            *("I slept badly.", "that sounds like fun.", "my sister called.", "it may rain.", "good to hear."),
            "I have to go now.",
        ],
    )
]
RAMP = "After comparing several vendors for company cards over the winter, finance chose Ramp, mostly for its receipts"
TOM = "Tom is my brother-in-law"


class Crowded:
    """The default model, with every cosine moved into the range from 0.73 to 1."""

    name, dimensions = "crowded", 385

    def embed_query(self, text):
        return np.append(0.27**0.5 * load_embedder(DEFAULT_MODEL).embed_query(text), 0.73**0.5)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Topics:
    """A text has one of two vectors, whose cosine is 0.73."""

    name, dimensions = "topics", 2

    def embed_query(self, text):
        return [0.73, 0.683] if "Lisbon" in text or "home" in text else [1, 0]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class FewWords:
    """It knows three words, and gives any other text a zero vector."""

    name, dimensions = "few words", 3

    def embed_query(self, text):
        return [word in text.lower() for word in ("live", "peanut", "work")] * np.ones(3)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, Crowded(), None], ids=["default", "crowded", "none"])
def chat(request, shared_url):
    with memdb.connect(shared_url, embedder=request.param) as db:
        scope = db.scope(uuid.uuid4())
        turns = [*SMALL_TALK[:20], RAMP, *SMALL_TALK[20:40], TOM, *SMALL_TALK[40:]]
        scope.messages().add(Message(text=text, session=str(n)) for n, text in enumerate(turns))
        yield scope


def recalled(scope, collection, query, **options):
    return [hit.item.text for hit in scope.recall(query, collections=[collection], **options).hits]


def filled(collection, items):
    collection.add(items)
    return collection


@pytest.mark.parametrize("embedder", [DEFAULT_MODEL, Crowded(), Topics(), WordEmbedder("wide", 256), None])
def test_a_question_finds_its_fact_and_an_unrelated_one_finds_none(scope, embedder):
    facts = filled(scope.facts(embedder=embedder), FACTS)
    assert recalled(scope, facts, "Where do I live?") == ["Lives in Lisbon"]
    assert [query for query in UNRELATED if recalled(scope, facts, query)] == []


def test_an_embedder_need_not_know_the_sentences_that_calibrate_it(scope):
    assert recalled(scope, filled(scope.facts(embedder=FewWords()), FACTS), "Any peanuts?") == [FACTS[1]]


@pytest.mark.parametrize("embedder", [DEFAULT_MODEL, Crowded(), Topics()])
def test_meaning_alone_is_enough(scope, embedder):
    facts = filled(scope.facts(embedder=embedder), FACTS)
    [hit] = scope.recall("What is my home town?", collections=[facts]).hits
    assert hit.text == "Lives in Lisbon" and hit.reason.startswith("its meaning stands out (")


@pytest.mark.parametrize(
    ("texts", "related", "unrelated"),
    [
        (
            ["Wohnt in Hamburg", "Ist allergisch gegen Erdnüsse", "Die Tochter ist sieben Jahre alt"],
            "Wo wohne ich?",
            "Was ist die Hauptstadt von Australien?",
        ),
        (
            ["Vive en Sevilla", "Es alérgica a los cacahuetes", "Trabaja en el turno de noche"],
            "¿Dónde vivo?",
            "¿Cuál es la capital de Australia?",
        ),
        (
            ["Siskoni soittaa selloa", "Asuu Helsingissä", "Työskentelee sairaanhoitajana"],
            "Mitä siskoni soittaa?",
            "Mikä on Australian pääkaupunki?",
        ),
        (["Живёт в Казани", "У меня аллергия на арахис", "Работает медсестрой"], "Где я живу?", "Почему небо голубое?"),
    ],
    ids=["german", "spanish", "finnish", "russian"],
)
def test_sharing_a_language_does_not_make_texts_related(scope, texts, related, unrelated):
    facts = filled(scope.facts(embedder=DEFAULT_MODEL), texts)
    assert (recalled(scope, facts, related), recalled(scope, facts, unrelated)) == (texts[:1], [])
    assert recalled(scope, filled(scope.facts("words", embedder=None), texts), unrelated) == []


def test_a_task_finds_the_only_skill(scope):
    skill = Skill(name="forecast", desc="Tell the weather for the coming days")
    given = [filled(scope.skills(embedder=DEFAULT_MODEL), skill)]
    assert [hit.key for hit in scope.recall("Do I need an umbrella?", collections=given).hits] == ["forecast"]
    assert not scope.recall(UNRELATED[0], collections=given)


@pytest.mark.parametrize(
    ("query", "turn"), [("Ramp", RAMP), ("What did I say about ramp?", RAMP), ("Who is Tom?", TOM), ("who is tom", TOM)]
)
def test_a_name_finds_only_the_turns_that_hold_it(chat, query, turn):
    assert [hit.item.text for hit in chat.recall(query).hits] == [turn]


def test_small_talk_is_not_related_to_everything(chat):
    assert [query for query in UNRELATED if chat.recall(query)] == []


def test_a_speaker_or_a_time_with_little_else_finds_turns(scope):
    turns = filled(scope.messages(embedder=DEFAULT_MODEL), Message(text="tulips bloom", speaker="Ann"))
    found = ["Who is Ann?", "What is Ann like?", "What did I buy today?"]
    not_found = ["Who is Bob?", "What is the weather today?", "What did I buy in 2001?"]
    assert [query for query in found + not_found if recalled(scope, turns, query)] == found


@pytest.mark.parametrize("embedder", [DEFAULT_MODEL, None])
def test_a_kept_query_makes_a_record_related(scope, embedder):
    texts = filled(scope.texts(embedder=embedder), [Text(key="k", text="Hold the grey button"), Text(text="Buy milk")])
    assert recalled(scope, texts, "wifi outage") == []
    texts.feedback("k", helped=True, query="wifi outage")
    assert recalled(scope, texts, "another wifi outage") == ["Hold the grey button"]


@pytest.mark.parametrize("embedder", [DEFAULT_MODEL, WordEmbedder()])
def test_an_identifier_passes_any_floor_and_a_floor_of_minus_one_passes_all(scope, embedder):
    texts = filled(scope.texts(embedder=embedder), ["Parcel 88213-B is late", "Sold in 2024 for 300, as the last one"])
    query = "Compute the checksum of 88213, as in 2024 with 300 other numbers"
    assert recalled(scope, texts, query, min_similarity=0.99) == ["Parcel 88213-B is late"]
    assert len(recalled(scope, texts, query, min_similarity=-1)) == 2


def test_a_floor_replaces_the_judgement(scope):
    facts = filled(scope.facts(embedder=Crowded()), FACTS)
    assert len(recalled(scope, facts, UNRELATED[2], min_similarity=0.6)) == 3
    assert recalled(scope, facts, "Where do I live?", min_similarity=0.99) == []


def test_strength_is_on_one_scale_for_all_embedders(scope):
    embedders = {"a": DEFAULT_MODEL, "b": Crowded(), "c": None}
    given = [filled(scope.facts(name, embedder=embedder), FACTS) for name, embedder in embedders.items()]
    scores = [hit.score for hit in scope.recall("Where do I live?", collections=given).hits]
    assert scores == pytest.approx([0.55] * 3, abs=0.1)


def test_an_embedder_is_calibrated_once_with_one_batch(scope, own_name):
    embedder = WordEmbedder(own_name)
    given = [filled(scope.texts(name, embedder=embedder), "red apple") for name in "ab"]
    embedder.embedded.clear()
    assert [len(scope.recall(query, collections=given).hits) for query in ("apple", "red")] == [2, 2]
    assert len(embedder.embedded) == 64
