import pytest


@pytest.fixture
def chat(shared_db, own_name):
    return shared_db.messages(own_name)
