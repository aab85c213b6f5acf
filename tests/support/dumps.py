"""What PostgreSQL's own backup holds of a database."""

import subprocess

from tests.support.servers import scratch_server


def dumped_data(url, folder):
    """The rows of a `pg_dump`, as text. The newest pg_dump reads every supported server."""
    server = scratch_server(folder)
    server._install()
    return subprocess.run(
        [server.bin / "pg_dump", "--data-only", url], capture_output=True, text=True, check=True
    ).stdout
