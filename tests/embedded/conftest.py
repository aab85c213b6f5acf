import pytest

from tests.support.servers import scratch_server


@pytest.fixture
def new_server(tmp_path):
    """Makes servers that are not started yet, and stops them afterwards."""
    made = []

    def make(name="home", **options):
        made.append(scratch_server(tmp_path / name, **options))
        return made[-1]

    yield make
    for server in reversed(made):
        server.stop()


@pytest.fixture(scope="session")
def reused_server(tmp_path_factory):
    """One for all of these tests, since creating a database takes seconds."""
    closed = tmp_path_factory.mktemp("embedded")
    # Too long for a socket's path, and awkward for a shell and a URL.
    server = scratch_server(closed / ("Zoë's $data & 100% more, " * 4))
    yield server
    server.stop()


@pytest.fixture
def running(reused_server):
    """A server that a test may stop or kill."""
    reused_server.start()
    return reused_server
