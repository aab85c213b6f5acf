"""How large a document may be."""

from memdb.errors import DocumentError

MIB = 2**20
# PDF and Office files are mostly pictures, which are never loaded.
MAX_FILE_BYTES = 256 * MIB
MAX_UNPACKED_BYTES = 512 * MIB
# What is held in memory: a text file, the XML of an Office file, the text that any file gives.
MAX_CONTENT_BYTES = 64 * MIB
MAX_PAGES = 20_000
# Each paragraph, row, HTML element or cell costs memory and time, however little text it holds.
MAX_PARTS = 1_000_000
MAX_CELLS = 10_000_000
# As many as Excel has.
MAX_COLUMNS = 16_384
# For the process that reads one PDF.
MAX_PDF_MEMORY_BYTES = 1024 * MIB
MAX_PDF_PAGE_SECONDS = 30


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise DocumentError(
            f"{what} is too large: {size:,} bytes, and the limit is {limit // MIB} MiB. Split it into smaller files."
        )


def check_count(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise DocumentError(f"The file is too large: it has more than {limit:,} {what}. Split it into smaller files.")
