"""Read a PDF in a process of its own.

PDFium has no limits: a small file can unpack to more shapes than memory holds, and it then aborts the process that it
runs in. It is not thread-safe either.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from memdb.documents.limits import MAX_PDF_MEMORY_BYTES, MAX_PDF_PAGE_SECONDS, MIB
from memdb.documents.model import Block, Document
from memdb.errors import DocumentError

# Bare modules stand for memdb and memdb.documents, whose own imports take longer than reading most PDFs.
_START = """
import json, sys, types
request = json.load(sys.stdin)
sys.path[:] = request["imports"]
for name, folder in request["packages"].items():
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
from memdb.documents.pdf.pages import answer
answer(request["path"], request["password"])
"""
_PACKAGE = Path(__file__).parents[1]
_SECONDS_BETWEEN_CHECKS = 0.02
_WAY_OUT = "Split it, or export it again with its drawings as pictures."


def read_pdf(path: Path, password: str | None) -> Document:
    request = {
        "path": os.fspath(path),
        # On standard input, which the list of processes does not show.
        "password": password,
        "imports": list(map(str, sys.path)),
        "packages": {"memdb": os.fspath(_PACKAGE.parent), "memdb.documents": os.fspath(_PACKAGE)},
    }
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        command = [sys.executable, "-P", "-c", _START]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=errors) as process:
            try:
                assert process.stdin is not None
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(json.dumps(request).encode())
                _watch(process, output)
            finally:
                process.kill()
        if process.returncode:
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2] or f"status {process.returncode}"
            raise DocumentError(f"The PDF is damaged or too large: its reader stopped ({cause}). {_WAY_OUT}")
        output.seek(0)
        reply = json.load(output)
    if "error" in reply:
        raise DocumentError(reply["error"])
    blocks = tuple(Block(*fields) for fields in reply["blocks"])
    return Document(blocks, tuple(reply["pages_without_text"]), tuple(reply["unread"]))


def _watch(process: subprocess.Popen[bytes], output: IO[bytes]) -> None:
    """Wait for the reader to end, or to pass a limit. It writes to `output` after each page."""
    written, page_began = 0, 0.0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            reader = psutil.Process(process.pid)
            # Processor time, so that a busy machine refuses no file.
            memory, seconds = reader.memory_info().rss, sum(reader.cpu_times()[:2])
            if (size := os.fstat(output.fileno()).st_size) > written:
                written, page_began = size, seconds
            if memory > MAX_PDF_MEMORY_BYTES:
                raise DocumentError(
                    f"The PDF is too large: it needs over {MAX_PDF_MEMORY_BYTES // MIB:,} MiB of memory. {_WAY_OUT}"
                )
            if seconds - page_began > MAX_PDF_PAGE_SECONDS:
                raise DocumentError(
                    f"The PDF is too large: one page takes more than {MAX_PDF_PAGE_SECONDS} seconds. {_WAY_OUT}"
                )
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_BETWEEN_CHECKS)
