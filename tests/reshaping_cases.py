"""Corpora and outside judges for the tests of pruning, transplants and languages."""

from functools import cache

import real
import scratch
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer


def flores(name):
    return real.shared_data(f"flores/{name}").read_text(encoding="utf-8").splitlines()


@cache
def corpus():
    """English lines, enough to hold a tenth out."""
    path = scratch.root / "english.txt"
    path.write_text("\n".join(flores("eng_Latn.dev")[:260]), encoding="utf-8")
    return path


def auto_tokenizer(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def is_restored(copy, original):
    ours, theirs = (load_checkpoint(str(each)).tensors for each in (copy, original))
    return (
        load_tokenizer(str(copy)).backend.get_vocab() == load_tokenizer(str(original)).backend.get_vocab()
        and ours.keys() == theirs.keys()
        and all(ours[name].array().tobytes() == theirs[name].array().tobytes() for name in ours)
    )


def faults(model):
    import tokenloupe

    return [each.code for each in tokenloupe.diagnose(str(model)).findings if each.severity != "info"]
