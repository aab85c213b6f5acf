"""memdb's speed beside its peers': `python -m benchmarks.speed`, and `python -m benchmarks.speed.growth`."""

import os
from pathlib import Path

WORK = Path(__file__).resolve().parent.parent / ".work"

# Set here because every process of the benchmark imports this package before any peer.
os.environ.update(
    ANONYMIZED_TELEMETRY="False",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    # LanceDB would log two deprecation warnings for each hybrid search that names its columns.
    LANCEDB_LOG="error",
    LANGSMITH_TRACING="false",
    MEM0_DIR=str(WORK / "mem0"),
    MEM0_TELEMETRY="False",
    ORT_DISABLE_TELEMETRY="1",
)
