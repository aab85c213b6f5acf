import pytest
from llama_index.core import get_response_synthesizer
from metagpt.exp_pool.schema import Experience
from metagpt.rag.engines import SimpleEngine
from metagpt.rag.factories import get_rag_llm

from memdb.integrations.llama_index import MemdbRetriever


@pytest.fixture(params=["texts", "knowledge"])
def engine(request, db):
    retriever = MemdbRetriever(f"{request.param}/notes", db=db)
    return SimpleEngine(retriever, response_synthesizer=get_response_synthesizer(llm=get_rag_llm()))


@pytest.fixture
def files(tmp_path):
    (tmp_path / "bread.txt").write_text("Bake bread for an hour.")
    (tmp_path / "tea.txt").write_text("Steep tea for three minutes.")
    return [tmp_path / "bread.txt", tmp_path / "tea.txt"]


async def test_metagpts_llm_answers_from_the_documents(engine, files, llm):
    llm.chat = lambda prompt: "An hour." if "Bake bread for an hour." in prompt else "No idea."
    engine.add_docs(files)
    assert str(await engine.asearch("How long does bread take?")) == "An hour."


def test_deleting_a_file_before_adding_it_again_replaces_it(engine, files):
    engine.add_docs(files)
    engine.add_docs(files[:1])
    assert engine.count() == 3
    files[0].write_text("Bake bread for two hours.")
    engine.delete_docs([files[0], "never added.txt"])
    engine.add_docs(files[:1])
    assert [hit.text for hit in engine.retrieve("bread")] == [file.read_text() for file in files]


def test_without_a_synthesizer_llama_index_asks_for_its_own_key(db):
    with pytest.raises(ValueError, match="OPENAI_API_KEY"):
        SimpleEngine(MemdbRetriever("texts/notes", db=db))


def test_objects_come_back(engine):
    exp = Experience(req="sort a list", resp="sorted()")
    engine.add_objs([exp])
    assert engine.retrieve("sort")[0].metadata["obj"] == exp
