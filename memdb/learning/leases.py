"""A learner's hold on one job. It saves paying for a call twice; memdb.extracted is what keeps facts from repeating."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from memdb.connections.connection import Row
from memdb.connections.provider import Provider
from memdb.errors import MemdbError
from memdb.learning.queue import Job

# How long the job of a learner that was killed waits. One that lives renews its lease three times as often.
LEASE_SECONDS = 15.0
_OF_JOB = "(collection_id, session) = (:collection::bigint, :session::text)"
_HELD = f"{_OF_JOB} and holder = :holder::text"


class Lease:
    def __init__(self, provider: Provider, job: Job) -> None:
        self._provider, self._job, self._holder = provider, job, uuid4().hex

    def take(self) -> bool:
        [(taken,)] = self._write(
            """select memdb.lease_session(
                 :collection::bigint, :session::text, :holder::text, :seconds::float8, :failures::int)""",
            seconds=LEASE_SECONDS,
            failures=self._job.failures,
        )
        return bool(taken)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keeps it for as long as the block runs, with no connection held in between."""
        ended = threading.Event()
        sql = f"""update memdb.learning_leases
                  set leased_until = clock_timestamp() + :seconds::float8 * interval '1 second' where {_HELD}"""

        def renew() -> None:
            while not ended.wait(LEASE_SECONDS / 3):
                with suppress(MemdbError):
                    self._write(sql, seconds=LEASE_SECONDS)

        (thread := threading.Thread(target=renew, name="memdb-lease", daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def finish(self, marks: Mapping[int, str]) -> int:
        """End it after a success, and remove these marks, each given with its hash. Returns how many went."""
        [(removed,)] = self._write(
            """select memdb.finish_lease(
                 :collection::bigint, :session::text, :holder::text, :ids::bigint[], :hashes::text[])""",
            ids=list(marks),
            hashes=list(marks.values()),
        )
        return int(removed)

    def fail(self, reason: str) -> None:
        self._write(
            f"""update memdb.learning_leases set holder = null, leased_until = null, failures = failures + 1,
                  failed_at = clock_timestamp(), error = :reason::text where {_HELD}""",
            reason=reason,
        )

    def strike(self) -> None:
        """Count the last failure as the session's own fault."""
        self._write(f"update memdb.learning_leases set strikes = strikes + 1 where {_OF_JOB} and strikes < failures")

    def release(self) -> None:
        self._write(f"update memdb.learning_leases set holder = null, leased_until = null where {_HELD}")

    def _write(self, sql: str, **more: Any) -> list[Row]:
        parameters = {"collection": self._job.collection, "session": self._job.session, "holder": self._holder} | more
        return self._provider.write(lambda connection: connection.rows(sql, **parameters))
