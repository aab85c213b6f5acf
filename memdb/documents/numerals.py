"""The number of a list item, in digits, letters or Roman numerals."""

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# Letters and Roman numerals grow with the number, so a larger one is written in digits.
_LARGEST_SPELT = 3999


def numeral(number: int, first: str) -> str:
    """`first` is how the list writes 1: "a", "A", "i", "I" or "01". Anything else gives plain digits."""
    if not 0 < number <= _LARGEST_SPELT or first not in ("a", "A", "i", "I"):
        return f"{number:02}" if first == "01" else str(number)
    if first in "aA":
        return chr(ord(first) + (number - 1) % 26) * ((number + 25) // 26)
    text = ""
    for letters, worth in _ROMAN.items():
        times, number = divmod(number, worth)
        text += letters * times
    return text.upper() if first == "I" else text
