"""Databases have already run the released migrations, so a change to one would reach only new databases."""

import re
import shutil

import pytest

from tests.release.record import load, migration_hashes, recordings
from tests.support.releases import ROOT


def altered(recording, root):
    """A revision runs every file in its folder, so a new file there counts too."""
    released = load(recording, "migrations.json")
    revisions = tuple({re.match(r"\d+_", name)[0] for name in released})
    current = {name: digest for name, digest in migration_hashes(root).items() if name.startswith(revisions)}
    return sorted({name for name, _ in released.items() ^ current.items()})


@pytest.mark.parametrize("recording", recordings(), ids=lambda folder: folder.name)
def test_released_migrations_are_untouched(recording):
    assert altered(recording, ROOT) == [], "Put the change in a new revision."


def test_an_edit_a_removal_and_a_new_file_are_noticed_and_a_new_revision_is_not(tmp_path):
    versions = shutil.copytree(ROOT / "migrations", tmp_path / "migrations") / "versions"
    with (versions / "0001_core/5_bm25.sql").open("a") as file:
        file.write("\n")
    (versions / "0002_search_spaces.py").unlink()
    (versions / "0003_knowledge/3_more.sql").touch()
    (versions / "9000_later.py").touch()
    assert altered(recordings()[0], tmp_path) == [
        "0001_core/5_bm25.sql",
        "0002_search_spaces.py",
        "0003_knowledge/3_more.sql",
    ]
