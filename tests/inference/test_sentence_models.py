import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memdb.errors import InvalidInputError, ModelError
from memdb.inference.embedders import DEFAULT_MODEL, load_embedder, token_window
from memdb.inference.rerankers import as_reranker

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = ["Bread is baked in an oven.", "Paris is the capital of France.", "France exports wine."]
QUERY = "What is the capital of France?"


def test_embeds_by_name_as_the_default_model_does():
    model = load_embedder(EMBEDDER)
    assert (model.name, model.dimensions) == (EMBEDDER, 384)
    cosines = (model.embed_documents(TEXTS) * load_embedder(DEFAULT_MODEL).embed_documents(TEXTS)).sum(axis=1)
    assert cosines.min() > 0.97


def test_a_folder_is_named_by_its_absolute_path_and_its_prompts_are_used(tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer

    plain = load_embedder(EMBEDDER)
    expected = plain.embed_documents(["query: cat", "passage: cat"])
    prompts = {"query": "query: ", "passage": "passage: "}
    SentenceTransformer(EMBEDDER, prompts=prompts, local_files_only=True).save(
        str(tmp_path / "tuned"), create_model_card=False
    )
    monkeypatch.chdir(tmp_path)
    model = load_embedder("tuned")
    assert model.name == load_embedder(tmp_path / "tuned").name == str(tmp_path.resolve() / "tuned")
    assert model.embed_query("cat") == pytest.approx(expected[0], abs=1e-5)
    assert model.embed_documents(["cat"])[0] == pytest.approx(expected[1], abs=1e-5)
    assert token_window(model)[0] == 254 - 2


def test_counting_and_embedding_can_share_a_model_between_threads():
    model = load_embedder(EMBEDDER)
    window, count = token_window(model)
    with ThreadPoolExecutor(4) as pool:
        work = [(pool.submit(model.embed_query, "cat " * 100_000), pool.submit(count, "cat " * 900)) for _ in "abc"]
    for vector, tokens in work:
        assert vector.result() == pytest.approx(model.embed_query("cat " * window), abs=1e-5)
        assert tokens.result() == 900


def test_works_after_a_fork(in_forked_child):
    model = load_embedder(EMBEDDER)
    before = model.embed_documents(TEXTS)
    assert np.allclose(in_forked_child(lambda: model.embed_documents(TEXTS).tolist()), before, atol=1e-5)


def test_a_cross_encoder_ranks_alike_by_name_and_by_folder(tmp_path):
    from sentence_transformers import CrossEncoder

    scores = as_reranker(CROSS_ENCODER).rerank(QUERY, TEXTS)
    assert scores[1] > scores[2] > scores[0]
    loaded = CrossEncoder(CROSS_ENCODER, local_files_only=True)
    loaded.save_pretrained(str(tmp_path))
    assert as_reranker(tmp_path).rerank(QUERY, TEXTS) == pytest.approx(scores, abs=1e-4)
    assert as_reranker(loaded).rerank(QUERY, TEXTS) == pytest.approx(scores, abs=1e-4)


def test_a_bad_folder_is_named_on_first_use(tmp_path):
    missing = load_embedder(tmp_path / "absent")
    with pytest.raises(ModelError, match='absent" does not exist'):
        missing.embed_query("x")
    with pytest.raises(ModelError, match=f'{tmp_path.name}" could not be loaded'):
        load_embedder(tmp_path).embed_query("x")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match="pip install sentence-transformers"):
        load_embedder("some/model").embed_query("x")


@pytest.mark.parametrize("name", ["", " ", "openai:"])
def test_an_empty_name_is_refused(name):
    with pytest.raises(InvalidInputError, match=r"is empty|names no model"):
        load_embedder(name)
