"""How many tokens a text may take in a prompt, without knowing the LLM's tokenizer."""

import re

# Each match counts as one. A word takes one for each seven letters. Random letters break at nearly every capital, and
# some tokenizers give every digit, mark and line end a token.
_ASCII_PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|'[a-z]{1,2}\b|[A-Z]{1,2}|[!-~]|[\x00-\x1f]| (?=[\s\d])")


def count_tokens(text: str) -> int:
    """It errs high. Outside ASCII a character counts as one less than its bytes: 1 in Russian, 2 in Chinese."""
    return len(_ASCII_PIECE.findall(text)) + len(text.encode(errors="replace")) - len(text)
