"""The language of a document, for breaking a corpus down."""

import re
from functools import cache
from typing import Any

from tokenloupe.corpus.language_names import language_name

CODE, UNSURE = "Code", "Language unclear"
_READ = 400  # characters of each document
_CONFIDENCE = 0.3
_SYMBOL_SHARE = 0.03
_SYMBOL = re.compile(r"[{}()\[\];=<>_$]|\n +\w+:")
_SIGN_OF_CODE = re.compile(r"[{}=]|\w_\w|\(\)|\);|</\w|\n[ \t]+\S")  # brackets alone are common in prose
# The model takes some sentences of the standard language for these.
_VARIETIES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar"}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True, min_confidence=_CONFIDENCE)


def detect_language(text: str) -> str:
    """An English name such as "Turkish", or `CODE`, or `UNSURE`."""
    start = text[:_READ]
    if _SIGN_OF_CODE.search(start) and len(_SYMBOL.findall(start)) >= _SYMBOL_SHARE * len(start):
        return CODE
    code, _ = _identifier().classify(start)
    return UNSURE if code in ("und", "zxx") else language_name(_VARIETIES.get(code, code))
