"""The one place where tests lower memdb's internal thresholds, so that a few rows reach the code for many."""

import pytest

# For each threshold, the module constant that holds it.
THRESHOLDS = {
    "index_from_rows": "memdb.engine.vectors.sets.INDEX_FROM_ROWS",
    "pack_from_rows": "memdb.engine.upkeep.packing.PACK_FROM_ROWS",
    "tokens_per_packing_step": "memdb.engine.upkeep.packing.TOKENS_PER_STEP",
    "copy_from_rows": "memdb.engine.vectors.copies.COPY_FROM_ROWS",
    "scans_before_copy": "memdb.engine.vectors.copies.SCANS_BEFORE_COPY",
    "long_seconds": "memdb.admin.diagnosis._LONG_SECONDS",
    "index_pause_seconds": "memdb.engine.upkeep.vector_index._PAUSE_SECONDS",
    "filling_bytes": "memdb.engine.vectors.filling._BATCH_BYTES",
    "claims_per_sweep": "memdb.kinds.search_space.collection._CLAIMS_PER_SWEEP",
    "conflict_attempts": "memdb.connections.pool._CONFLICT_ATTEMPTS",
    "most_remembered": "memdb.engine.reference._MOST_REMEMBERED",
    "writing_connections": "memdb.connections.lending.WRITING_CONNECTIONS",
    "document_parts": "memdb.documents.model.MAX_PARTS",
    "pdf_memory_bytes": "memdb.documents.pdf.process.MAX_PDF_MEMORY_BYTES",
    "pdf_page_seconds": "memdb.documents.pdf.process.MAX_PDF_PAGE_SECONDS",
    "recheck_seconds": "memdb.connections.pool._RECHECK_SECONDS",
}

# For a few dozen records to be indexed, packed and copied.
SMALL = {
    "index_from_rows": 40,
    "pack_from_rows": 3,
    "tokens_per_packing_step": 12,
    "copy_from_rows": 4,
    "scans_before_copy": 1,
}


def set_thresholds(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setattr(THRESHOLDS[name], value)


@pytest.fixture
def thresholds(monkeypatch):
    """Sets thresholds by name until the test ends, as in `thresholds(index_from_rows=5)`."""
    return lambda **values: set_thresholds(monkeypatch, **values)
