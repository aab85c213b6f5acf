"""The bytes of a text file as text."""

import codecs
import re

from memdb.errors import DocumentError, InvalidInputError

# chardet's names for the encodings that are no guess: a byte order mark or the bytes' validity shows them.
_MARKED = frozenset({"utf-8-sig", "utf-16", "utf-32"})
_CERTAIN = _MARKED | {"utf-8"}
# Text in other encodings has valid UTF-8 sequences by chance, but not this many bytes of them for each invalid byte.
_VALID_BYTES_PER_INVALID = 5
# An accented letter or a punctuation mark of UTF-8 between ASCII characters, which does not arise by chance.
_LONE_UTF8 = re.compile(rb"(?<![\x80-\xff])(?:[\xc2\xc3]|\xe2[\x80-\x82])[\x80-\xbf](?![\x80-\xff])")
# What a terminal does not print: colours, titles and links, character sets, the bell, and a letter that is typed over.
_UNPRINTED = (
    r"\x1b\[[0-?]*+[mKhl]|\x1b[]P_^][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b(?!\[)[ -/]*+[0-~]|\x07|[^\x08\n]\x08(?!\x08)"
)
_CURSOR_MOVE = r"\x1b\[[0-?]*+[ -/]*+[@-~]|\x08+"
_WAY_OUT = "Save it as UTF-8, or name its encoding with encoding=."


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding. Give encoding= a name such as 'utf-8', 'gb18030' or 'cp1252'."
        ) from error


def decode(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its encoding if that is a guess. A byte order mark outranks `encoding`.

    A damaged character becomes U+FFFD, unless it shows that `encoding` is the wrong one.
    """
    # Latin-1 maps each byte to one character and back.
    found = _detect(data) or _detect(without_terminal_codes(data.decode("latin-1")).encode("latin-1"))
    encoding = encoding and codecs.lookup(encoding).name
    used = found if encoding is None or found in _MARKED else encoding
    if used is None:
        raise DocumentError(f"The file is binary, not text. {_WAY_OUT}")
    try:
        text = data.decode(used, "replace" if used == found else "strict")
    except UnicodeError as error:
        raise DocumentError(f"The text is undecodable: {error}. {_WAY_OUT}") from error
    return without_terminal_codes(text), None if encoding or used in _CERTAIN else used


def without_terminal_codes(text: str) -> str:
    """A log as a terminal shows it. A move of the cursor becomes a space, so that two numbers never become one."""
    if not any(code in text for code in "\x1b\x07\x08"):
        return text
    return re.sub(_CURSOR_MOVE, " ", re.sub(_UNPRINTED, "", text))


def _detect(data: bytes) -> str | None:
    """None for what is no text."""
    import chardet

    # With the code pages of DOS and old Macs among its choices, it misreads short Windows texts such as "5 €".
    in_use = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(data, encoding_era=in_use, max_bytes=len(data) or 1, compat_names=False)["encoding"]
    if found is None or found.startswith("utf"):
        return found
    return "utf-8" if found == "ascii" or _is_damaged_utf8(data) else found


def _is_damaged_utf8(data: bytes) -> bool:
    """chardet rules UTF-8 out for a single invalid byte, or for a file that was cut within a character."""
    text, whole = codecs.utf_8_decode(data, "ignore", False)
    kept = len(text.encode())
    valid, invalid = kept - len(text.encode("ascii", "ignore")), whole - kept
    if not valid:
        return not invalid and len(data) - whole > 1
    return valid >= _VALID_BYTES_PER_INVALID * invalid or len(_LONE_UTF8.findall(data)) >= invalid
