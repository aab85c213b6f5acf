from metagpt.actions import UserRequirement
from metagpt.config2 import config
from metagpt.memory.role_zero_memory import RoleZeroLongTermMemory
from metagpt.roles.di.role_zero import RoleZero
from metagpt.schema import AIMessage, Message, UserMessage
from pydantic import BaseModel

from memdb.integrations.metagpt import install


class Ticket(BaseModel):
    number: int


def recalled(memory, question):
    memory.add(AIMessage(content="Anything else?"))
    memory.add(UserMessage(content=question, cause_by=UserRequirement))
    return memory.get(k=1)[:-1]


def test_a_new_role_of_the_same_name_recalls_old_messages(db, monkeypatch):
    wanted = {"enable_longterm_memory": True, "memory_k": 1, "similarity_top_k": 1}
    monkeypatch.setattr(config, "role_zero", config.role_zero.model_copy(update=wanted))
    install(db, role_memory=True)
    fact = Message(content="The staging port is 8443", cause_by=UserRequirement, metadata={"team": "ops"})
    said = [fact, AIMessage(content="Noted")]
    RoleZero(name="Mary Ann").rc.memory.add_batch(said)
    assert recalled(RoleZero(name="Mary Ann").rc.memory, "Which staging port?") == [fact]
    assert db.texts("role_zero.MaryAnn").get(fact.id).text == fact.content
    assert fact not in recalled(RoleZero(name="Bob").rc.memory, "Which staging port?")


def test_another_persist_path_is_another_memory(db):
    install(db, role_memory=True)
    RoleZeroLongTermMemory(memory_k=1).add_batch([AIMessage(content="one"), AIMessage(content="two")])
    assert RoleZeroLongTermMemory().rag_engine.count() == 1
    assert RoleZeroLongTermMemory(persist_path="/srv/other project").rag_engine.count() == 0


def test_structured_content_is_stored_but_its_class_is_not_imported(db):
    install(db, role_memory=True)
    memory = RoleZeroLongTermMemory(memory_k=1, similarity_top_k=1)
    message = AIMessage(content="Ticket filed", instruct_content=Ticket(number=7))
    memory.add(message)
    assert [(old.content, old.instruct_content) for old in recalled(memory, "ticket")] == [("Ticket filed", None)]
    assert db.texts("role_zero.role_zero").get(message.id).metadata["message"]["instruct_content"]["value"] == {
        "number": 7
    }


def test_metagpts_llm_reranks(db, llm):
    install(db, role_memory=True)
    llm.chat = lambda prompt: "[2, 1]"
    memory = RoleZeroLongTermMemory(memory_k=1, similarity_top_k=1, use_llm_ranker=True)
    memory.add_batch([AIMessage(content="bread"), AIMessage(content="old bread pudding")])
    assert [old.content for old in recalled(memory, "bread?")] == ["old bread pudding"]


def test_it_is_left_alone_unless_asked_for(db):
    own = RoleZeroLongTermMemory._resolve_rag_engine
    install(db)
    assert RoleZeroLongTermMemory._resolve_rag_engine is own
