import pytest

import memdb


@pytest.fixture
def user(shared_url, own_name):
    """A scope with the default model."""
    with memdb.connect(shared_url, timezone="UTC") as db:
        yield db.scope(own_name)
