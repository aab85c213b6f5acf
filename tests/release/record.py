"""Records a release in tests/release/recorded/VERSION, for the tests beside this file to hold later code to.

    python -m tests.release.record COMMIT VERSION

It starts a PostgreSQL of its own. Before recording a release with a new kind, add that to sample.py and surface.py.
Only the newest release's surface.json is tested, so delete the one before it.
"""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.databases import run_sql
from tests.support.releases import python_in, unpack
from tests.support.servers import scratch_server

RECORDED = Path(__file__).parent / "recorded"

_FILL = """
import sys
from tests.release import sample, surface
db = memdb.connect(url, embedder=sample.HashEmbedder())
db.migrate()
db.collections()
for name, module in list(sys.modules.items()):
    if name.startswith("memdb.") and "INDEX_FROM_ROWS" in vars(module):
        module.INDEX_FROM_ROWS = sample.INDEXED_ROWS
sample.fill(db, folder)
[f"{info.kind}/{info.name}" for info in db.collections()]
"""
# One claim must still be held whenever the tests run, and one fact must have expired without being deleted yet.
# The recording must not name a temporary folder.
_MAKE_LASTING = """
update memdb.frontier f set leased_until = case e.key when 'held' then timestamptz '2999-01-01Z' else '2001-01-01Z' end
from memdb.entries e where (e.collection_id, e.id) = (f.collection_id, f.entry_id) and f.token is not null;
update memdb.entries set expires_at = '2026-03-09Z' where text like '%Works in Rome%';
update memdb.documents set root = '/handbook' where root is not null"""
# psql's own commands, a setting that PostgreSQL 16 lacks, and pg_dump's headings.
_NOT_PORTABLE = re.compile(r"^(\\(un)?restrict .*|SET transaction_timeout .*|--( (Name:|Data for|Dumped) .*)?)\n", re.M)


def recordings():
    return sorted(folder for folder in RECORDED.iterdir() if folder.is_dir())


def load(recording, name):
    return json.loads((recording / name).read_text(encoding="utf-8"))


def migration_hashes(root):
    versions = root / "migrations" / "versions"
    files = [file for file in sorted(versions.rglob("*")) if file.is_file() and "__pycache__" not in file.parts]
    return {file.relative_to(versions).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def record(commit, target, scratch):
    code = unpack(commit, scratch, "README.md", "docs", "docker-compose.yml")
    (target / "exports").mkdir(parents=True)
    _save(target / "migrations.json", migration_hashes(code))
    server = scratch_server(scratch / "server")
    url = server.start()
    try:
        with python_in(code) as run:
            labels = run(_FILL, url=url, folder=str(scratch))
            run_sql(url, _MAKE_LASTING)
            documented = run("surface.documented(surface.surface(url, '.'), '.')")
            _save(target / "surface.json", dict(sorted(documented.items())))
            _save(target / "contents.json", run("sample.read_back(db)"))
            _save(target / "reports.json", run("sample.report_rows(url)"))
            run("db.scope('acme').export(folder)", folder=str(target / "acme"))
        for label in labels:
            file = target / "exports" / f"{label.replace('/', '.')}.jsonl"
            subprocess.run(
                [sys.executable, "-m", "memdb.cli", "export", label, file, "--url", url], cwd=code, check=True
            )
        options = ["--no-owner", "--rows-per-insert=1000", "--encoding=UTF8"]
        dump = subprocess.check_output([server.bin / "pg_dump", *options, url], encoding="utf-8")
        (target / "database.sql").write_text(re.sub(r"\n{3,}", "\n\n", _NOT_PORTABLE.sub("", dump)), encoding="utf-8")
    finally:
        server.stop()


def _save(file, mapping):
    """One line for each entry, which keeps the file small and easy to search."""
    lines = [f"{json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in mapping.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        record(sys.argv[1], RECORDED.resolve() / sys.argv[2], Path(name))
