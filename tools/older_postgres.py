"""Installs PostgreSQL 15 or 16 where the tests look for it: `python -m tools.older_postgres MAJOR [PGVECTOR_SOURCE]`.

conda-forge has these servers, but no pgvector 0.8 for them, so that is built from source with the system's compiler.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from memdb.embedded.programs import install
from tests.support.servers import scratch_server


def main(major: int, source: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        prefix = scratch_server(Path(folder), major).bin.parent
        if major >= 17 or any(prefix.glob("share/**/vector.control")):
            return
        if source is None or not (source / "vector.control").is_file():
            sys.exit(
                f"PostgreSQL {major} needs pgvector built once. Unpack the source of pgvector 0.8 or later, "
                "and name its folder: make test-older PGVECTOR_SOURCE=FOLDER"
            )
        install(prefix, [f"postgresql {major}.*"])
        # A copy, so that one version's object files are never linked into another's.
        build = shutil.copytree(source, Path(folder) / "pgvector", ignore=shutil.ignore_patterns("*.o", "*.so", ".git"))
        # pg_config names the compiler that conda-forge built the server with.
        options = [f"PG_CONFIG={prefix / 'bin' / 'pg_config'}", "CC=cc", "with_llvm=no"]
        subprocess.run(["make", "--silent", *options, "install"], cwd=build, check=True, umask=0o022)


main(int(sys.argv[1]), Path(sys.argv[2]).expanduser() if sys.argv[2:] else None)
