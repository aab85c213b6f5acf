"""Installing programs from conda-forge, once, and never half."""

import logging
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from memdb.embedded.locks import exclusively
from memdb.errors import ServerError

logger = logging.getLogger("memdb")

OWN_SERVER = "set MEMDB_URL to a PostgreSQL server of your own that has pgvector"
PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "x86_64"), ("Darwin", "arm64")}
# The longest installation path that can be written into conda-forge's programs.
MAX_PREFIX_BYTES = 255


def require_supported_platform() -> None:
    system, machine = platform.system(), platform.machine()
    if system == "Linux" and platform.libc_ver()[0] != "glibc":
        system = "Linux without glibc"
    if (system, machine) not in PLATFORMS:
        raise ServerError(
            f"The embedded server does not run on {system} ({machine}): it needs macOS or Linux with glibc, "
            f"on x86-64 or ARM64. Instead, {OWN_SERVER}."
        )


def install(prefix: Path, specs: Sequence[str]) -> None:
    """Make sure that the packages are installed in `prefix`, readable by every account."""
    # The programs have their path compiled in, so they cannot be installed aside and renamed. A file that is
    # written last marks the installation as complete.
    complete = prefix / ".complete"
    if complete.exists():
        return
    if len(bytes(prefix)) > MAX_PREFIX_BYTES:
        raise ServerError(
            f"Programs cannot be installed in {prefix}, a path of over {MAX_PREFIX_BYTES} bytes. "
            "Set MEMDB_HOME to a shorter one."
        )
    for folder in reversed(prefix.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
    with exclusively(prefix.with_name(f"{prefix.name}.lock")) as lock:
        if complete.exists():
            return
        logger.warning("memdb is downloading %s from conda-forge into %s, once.", " and ".join(specs), prefix)
        cache = prefix.with_name(f"{prefix.name}.download")
        for leftover in (prefix, cache):
            shutil.rmtree(leftover, ignore_errors=True)
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("download.py"), prefix, cache, *specs],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            pass_fds=[lock],
            umask=0o022,
        )
        shutil.rmtree(cache, ignore_errors=True)
        if done.returncode:
            shutil.rmtree(prefix, ignore_errors=True)
            raise ServerError(
                f"Could not install {' and '.join(specs)} from conda-forge into {prefix}:\n{done.stderr.strip()}\n"
                f"Check the network and the free disk space and try again, or {OWN_SERVER}."
            )
        # After a power cut, the mark must not be there without the files.
        os.sync()
        complete.touch()
