"""The bytes of a text file as text."""

from memdb.errors import DocumentError, InvalidInputError

# chardet's names for the encodings that are no guess: a byte order mark or the bytes' validity shows them.
_MARKED = frozenset({"utf-8-sig", "utf-16", "utf-32"})
_CERTAIN = _MARKED | {"ascii", "utf-8"}
_WAY_OUT = "Save it as UTF-8, or name its encoding with encoding=."


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding. Give encoding= a name such as 'utf-8', 'gb18030' or 'cp1252'."
        ) from error


def decode(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its encoding if that is a guess. A byte order mark outranks `encoding`."""
    import chardet

    # With the code pages of DOS and old Macs among its choices, it misreads short Windows texts such as "5 €".
    in_use = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(data, encoding_era=in_use, max_bytes=len(data) or 1, compat_names=False)["encoding"]
    used = found if encoding is None or found in _MARKED else encoding
    if used is None:
        raise DocumentError(f"The file is binary, not text. {_WAY_OUT}")
    try:
        return data.decode(used), None if encoding or used in _CERTAIN else used
    except UnicodeError as error:
        raise DocumentError(f"The text is undecodable: {error}. {_WAY_OUT}") from error
