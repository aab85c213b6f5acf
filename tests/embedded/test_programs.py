import platform
import socket

import pytest

from memdb.embedded import Server
from memdb.embedded.programs import install
from memdb.errors import ServerError


async def test_an_interrupted_install_is_done_again_and_a_whole_one_is_kept(tmp_path):
    prefix = tmp_path / "zones"
    prefix.mkdir()
    (prefix / "half-written").touch()
    install(prefix, ["tzdata"])
    assert (prefix / "share" / "zoneinfo" / "UTC").read_bytes().startswith(b"TZif")
    assert not (prefix / "half-written").exists()
    (prefix / "later").touch()
    install(prefix, ["tzdata"])
    assert (prefix / "later").exists()


def test_a_failed_download_names_the_way_out_and_leaves_nothing(tmp_path, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for spelling in (str.upper, str.lower):
            monkeypatch.setenv(spelling("https_proxy"), f"http://127.0.0.1:{refusing.getsockname()[1]}")
            monkeypatch.delenv(spelling("no_proxy"), raising=False)
        with pytest.raises(ServerError, match=r"(?s)Could not install tzdata from conda-forge.*network.*MEMDB_URL"):
            install(tmp_path / "zones", ["tzdata"])
    assert [path.name for path in tmp_path.iterdir()] == ["zones.lock"]


def test_a_path_too_long_for_the_programs_is_refused_before_the_download(tmp_path):
    with pytest.raises(ServerError, match=r"over 255 bytes.*MEMDB_HOME"):
        install(tmp_path / ("x" * 250) / "zones", ["tzdata"])
    assert list(tmp_path.iterdir()) == []


def test_an_unsupported_platform_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(ServerError, match=r"does not run on Windows.*MEMDB_URL"):
        Server(tmp_path)
