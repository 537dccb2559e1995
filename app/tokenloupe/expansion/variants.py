"""Other ways to write a term: case, accents, Unicode forms and kana."""

import unicodedata

_KANA_GAP = ord("ア") - ord("あ")
_TO_KATAKANA = {code: code + _KANA_GAP for code in range(ord("ぁ"), ord("ゖ") + 1)}
_TO_HIRAGANA = {katakana: hiragana for hiragana, katakana in _TO_KATAKANA.items()}


def spellings(text: str) -> dict[str, str]:
    """Each spelling, the term's own first, with what sets it apart."""
    found = [(text, ""), (text.lower(), "lower case"), (text[:1].upper() + text[1:], "capitalised")]
    found.append((text.upper(), "upper case"))
    if not text.isascii():
        decomposed = unicodedata.normalize("NFD", text)
        plain = "".join(char for char in decomposed if not "\u0300" <= char <= "\u036f")
        found += [
            (unicodedata.normalize("NFC", text), "composed accents"),
            (unicodedata.normalize("NFKC", text), "standard characters"),
            (decomposed, "separate accents"),
            (unicodedata.normalize("NFC", plain), "without accents"),
            (text.translate(_TO_KATAKANA), "katakana"),
            (text.translate(_TO_HIRAGANA), "hiragana"),
        ]
    distinct: dict[str, str] = {}
    for spelling, kind in found:
        distinct.setdefault(spelling, kind)
    return distinct
