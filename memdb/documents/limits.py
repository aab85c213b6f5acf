"""How large a document may be."""

from memdb.errors import DocumentError

MIB = 2**20
# PDF and Word files are mostly pictures, which are never loaded.
MAX_FILE_BYTES = 256 * MIB
MAX_UNPACKED_BYTES = 512 * MIB
# What is held in memory: a text file, the XML of a Word file, the text of a PDF.
MAX_CONTENT_BYTES = 64 * MIB
MAX_PAGES = 20_000


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise DocumentError(
            f"{what} is too large: {size:,} bytes, and the limit is {limit // MIB} MiB. Split it into smaller files."
        )
