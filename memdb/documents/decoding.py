"""The bytes of a text file as text."""

import codecs
import re

from memdb.errors import DocumentError, InvalidInputError

# UTF-32 comes first because its mark begins like that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    "\ufeff".encode("gb18030"): "gb18030",
}
# Control codes other than white space, the escape of terminal colours, and DOS's end of file.
_CONTROL_CODES = bytes([*range(0x09), *range(0x0E, 0x1A), *range(0x1C, 0x20)])
_MIDDLE_OF_ASCII = re.compile(rb"(?<=[\x00-\x7f]{4})[\x00-\x7f]+(?=[\x00-\x7f]{4})")
# Quotes, dashes and accents in GB18030. As Windows-1252 they are pairs that nobody writes, such as "¡¯" and "£©".
_GB18030_PUNCTUATION = re.compile(rb"[\xa1\xa3\xa8][\xa1-\xbf]")
# A second reading that scores above this share of the best one makes the choice a coin toss.
_TOO_CLOSE = 0.8
_WAY_OUT = "Save it as UTF-8, or name its encoding with encoding=."


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding. Give encoding= a name such as 'utf-8', 'gb18030' or 'cp1252'."
        ) from error


def decode(data: bytes, encoding: str | None) -> str:
    """Decode strictly: a wrong guess would store text that no query finds."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    encoding = marked or encoding or _detect(data)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise DocumentError(f"The text is undecodable: {error}. {_WAY_OUT}") from error


def _detect(data: bytes) -> str:
    # chardet alone will not do: it takes a text that opens with "BM25" for a bitmap, and UTF-8 with one bad byte for
    # Windows-1252. And it is blind to a few Chinese words in English text, unless most of the English is left out.
    is_utf8 = _is_mostly_utf8(data)
    stray_codes = max(len(data) / 100, 1 if is_utf8 else 0)
    if len(data) - len(data.translate(None, _CONTROL_CODES)) > stray_codes:
        return _choose(data, ["utf-16-le", "utf-16-be"])
    if is_utf8:
        return "utf-8"
    if _GB18030_PUNCTUATION.search(data) and _decodes(data, "gb18030"):
        return "gb18030"
    return _choose(b" " + _MIDDLE_OF_ASCII.sub(b" ", data), ["gb18030", "cp1252"])


def _is_mostly_utf8(data: bytes) -> bool:
    valid = data.decode("utf-8", "ignore")
    bad_bytes = len(data) - len(valid.encode())
    return len(valid) - len(valid.encode("ascii", "ignore")) >= 4 * bad_bytes


def _choose(data: bytes, encodings: list[str]) -> str:
    import chardet

    guesses = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=encodings, no_match_encoding=encodings[-1]
    )
    scores = {name: guess["confidence"] for guess in guesses if (name := guess["encoding"]) and _decodes(data, name)}
    likely = [name for name, score in scores.items() if score >= _TOO_CLOSE * max(scores.values())]
    if not likely:
        raise DocumentError(
            f"The file is binary, or undecodable as UTF-8, UTF-16, GB18030 and Windows-1252. {_WAY_OUT}"
        )
    if len(likely) > 1:
        raise DocumentError(f"The text's encoding is ambiguous: it could be {' or '.join(likely)}. {_WAY_OUT}")
    return likely[0]


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeError:
        return False
    return True
