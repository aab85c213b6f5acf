"""The scripts that put no space between words. Each constant is ranges for a regular expression's `[...]`."""

HAN_AND_KANA = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Radicals, punctuation, and full-width and half-width forms, which stand between Han and kana without a space.
CJK_SIGNS = "\u2e80-\u2fdf\u3001-\u303f\uff00-\uff9f"
# Korean has spaces between words, but none between a word and its particle.
HANGUL = "\uac00-\ud7af"
# Thai, Lao, Burmese and Khmer.
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
