import json

import pytest


@pytest.fixture
def scope(shared_db, own_name):
    return shared_db.scope(own_name)


@pytest.fixture
def load(scope, tmp_path):
    """Imports a JSON value, or bytes, from a file whose name says nothing."""

    def run(content, **options):
        (path := tmp_path / "download").write_bytes(content if type(content) is bytes else json.dumps(content).encode())
        return scope.import_history(path, **options)

    return run


@pytest.fixture
def said(scope):
    return lambda session="c1": [(m.role, m.text) for m in scope.messages().history(session)]
