"""Finding and ending a server's processes. A pid alone proves nothing: it may be a zombie's, or used again."""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from memdb.errors import ServerError

# A clean shutdown first writes out up to 4 GB of buffers.
STOP_SECONDS = 120


@dataclass(frozen=True)
class Processes:
    data: Path
    name: str
    uid: int

    def postmaster(self) -> psutil.Process | None:
        try:
            process = psutil.Process(int((self.data / "postmaster.pid").read_bytes().partition(b"\n")[0]))
        except (FileNotFoundError, ValueError, psutil.Error):
            return None
        return process if self._includes(process) else None

    def end(self) -> bool:
        """Shut the server down, and end any backend that outlived it. Returns whether it was running."""
        postmaster = self.postmaster()
        if postmaster:
            self._signal([postmaster], signal.SIGINT)
        # A backend that is busy does not notice that its postmaster died, and blocks the next one.
        leftovers = []
        for pid in psutil.pids():
            with suppress(psutil.NoSuchProcess):
                if self._includes(process := psutil.Process(pid)):
                    leftovers.append(process)
        self._signal(leftovers, signal.SIGKILL)
        return postmaster is not None

    def _includes(self, process: psutil.Process) -> bool:
        try:
            if process.name() != "postgres" or process.uids().effective != self.uid or not _alive(process):
                return False
            # Each process's title has the server's name. Root can read it even where working folders are hidden.
            # A server that was started by hand lacks the name, and is found by its working folder.
            return self.name in " ".join(process.cmdline()) or Path(process.cwd()) == self.data.resolve()
        except psutil.Error:
            return False

    def _signal(self, processes: list[psutil.Process], number: signal.Signals) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        deadline = time.monotonic() + STOP_SECONDS
        while alive := [process.pid for process in processes if _alive(process)]:
            if time.monotonic() > deadline:
                raise ServerError(
                    f"The embedded server in {self.data} has not stopped after {STOP_SECONDS} seconds. "
                    f"Wait and try again, or end process {alive[0]}; committed data is safe either way."
                )
            time.sleep(0.01)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
