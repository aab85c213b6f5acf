"""A script that installs conda-forge packages: `python download.py PREFIX CACHE SPEC...`.

It has a process of its own, so that rattler's threads and event loop never meet the application's.
"""

import asyncio
import os
import sys
from pathlib import Path


async def download(prefix: Path, cache: Path, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(download(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # Rattler's threads can outlive the interpreter's shutdown and crash it.
    os._exit(status)
