import pytest

import memdb.web
from tests.support.embedders import WordEmbedder
from tests.support.web import Api


@pytest.fixture(scope="session")
def web_db(shared_url):
    with memdb.connect(shared_url, embedder=WordEmbedder()) as database:
        yield database


@pytest.fixture(scope="session")
def app(web_db):
    return memdb.web.app(web_db)


@pytest.fixture
def tenant(web_db, own_name):
    return web_db.scope(own_name)


@pytest.fixture
def api(app, tenant):
    return Api(app, tenant.tokens().create().secret)
