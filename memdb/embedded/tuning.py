"""The server's settings. Durability stays as PostgreSQL ships it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

# Where a container finds its own memory limit, under cgroups version 2 and version 1.
MEMORY_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
SHARED_MEMORY = Path("/dev/shm")


def memory_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # No such file, or "max".
            limits.append(int(path.read_text()))
    return min(limits)


def tuned_settings() -> dict[str, str]:
    settings = {
        "shared_buffers": f"{min(memory_bytes() // 4 // 2**20, 4096)}MB",
        # Compiling a search takes longer than running it.
        "jit": "off",
        "random_page_cost": "1.1",
        "work_mem": "32MB",
        "maintenance_work_mem": "256MB",
        "max_wal_size": "4GB",
        "wal_buffers": "64MB",
        "max_connections": "200",
        # One file for each day of the week, overwritten a week later.
        "logging_collector": "on",
        "log_filename": "%a.log",
        "log_truncate_on_rotation": "on",
        "log_rotation_size": "0",
        "log_checkpoints": "off",
        # A failed statement can hold megabytes of the user's text.
        "log_min_error_statement": "panic",
    }
    # Docker's default of 64 MB is too little for a parallel index build. System V memory is not counted there.
    if SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).total < 2**30:
        settings["dynamic_shared_memory_type"] = "sysv"
    return settings


def configuration() -> str:
    lines = [f"{name} = '{value}'\n" for name, value in tuned_settings().items()]
    return "# memdb rewrites this file at every start. Change a setting with ALTER SYSTEM.\n" + "".join(lines)
