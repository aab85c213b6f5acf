import re

import pytest

from memdb.engine.schema_pieces import expected_pieces, present_pieces


@pytest.mark.plain(reason="distribute adds functions of its own")
def test_the_files_are_read_as_postgresql_reads_them(shared_db):
    present = shared_db._pool.read(present_pieces)
    expected = {(piece.sort, piece.name): piece.body for piece in expected_pieces()}
    made_elsewhere = {key for key in present if re.match(r"memdb\.(alembic_version|vectors_\d)", key[1])}
    # A primary key makes its columns NOT NULL by itself.
    implied = {key for key in present if key[0] == "not null on"} - set(expected)
    assert {key: body for key, body in present.items() if key not in made_elsewhere | implied} == expected
