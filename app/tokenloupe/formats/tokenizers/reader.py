"""From a vocabulary file to the reader of its format. Readers are imported late: most launches need one."""

from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.identify import reject_impostor, reject_other_kind
from tokenloupe.formats.location import Folder, Location
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.tokenizers.finding import USUAL_NAMES, other_vocabularies
from tokenloupe.formats.tokenizers.sidecars import Sidecars
from tokenloupe.formats.tokenizers.sniffing import sniff
from tokenloupe.formats.tokenizers.tokenizer_json import read_tokenizer_json

_CHOOSE = "Choose the model's folder, or its tokenizer.json, SentencePiece, tiktoken, Tekken or GGUF file."


def read_vocabulary(location: Location, name: str) -> Tokenizer:
    if name.lower().endswith(".gguf") and not isinstance(location, Folder):
        return _read_gguf(location, name)
    path = location.fetch(name)
    if path is None:
        raise InputError(location.source, f"It has no file {name}.", "Check the name.")
    try:
        return _read_file(location, name, path)
    except InputError as error:
        if error.choices or error.subject != str(path):
            raise
        raise type(error)(path, error.cause, error.fix, other_vocabularies(location, path)) from error


def _read_gguf(location: Location, name: str) -> Tokenizer:
    from tokenloupe.formats.gguf.choosing import part_names, present_part
    from tokenloupe.formats.gguf.header import read_gguf
    from tokenloupe.formats.tokenizers.gguf import read_gguf_tokenizer

    first = part_names(name)[0]
    if isinstance(location, Folder):
        return read_gguf_tokenizer(location, read_gguf(present_part(location.path / name, first)))
    from tokenloupe.formats.gguf.ranged import read_gguf_header

    return read_gguf_tokenizer(location, read_gguf_header(location, first))


def _read_file(location: Location, name: str, path: Path) -> Tokenizer:
    kind = sniff(path)
    if kind == "tokenizer.json":
        return read_tokenizer_json(location.source, path, _sidecars(location, path))
    if kind == "gguf":
        return _read_gguf(location, name)
    if kind == "sentencepiece":
        from tokenloupe.formats.tokenizers.sentencepiece import read_sentencepiece

        return read_sentencepiece(location, path, _sidecars(location, path))
    if kind == "tiktoken":
        from tokenloupe.formats.tokenizers.tiktoken import read_tiktoken

        return read_tiktoken(location, path, _sidecars(location, path))
    reject_impostor(path)
    reject_other_kind(path, "a tokenizer", _CHOOSE)
    if kind == "merges" or path.name == "merges.txt":
        from tokenloupe.formats.tokenizers.vocab_json import vocabulary_of_merges

        return _read_json(location, vocabulary_of_merges(location, path))
    if kind == "json" or (kind == "text" and path.suffix.lower() == ".json"):
        return _read_json(location, path)
    if kind == "text":
        from tokenloupe.formats.tokenizers.vocab_txt import read_vocab_txt

        if tokenizer := read_vocab_txt(location.source, path, _sidecars(location, path)):
            return tokenizer
        raise InputError(
            path, "It is text, but no vocabulary: no line is an unknown token such as [UNK].", _CHOOSE
        )
    raise InputError(path, "It is in none of the tokenizer formats that tokenloupe reads.", _CHOOSE)


def _read_json(location: Location, path: Path) -> Tokenizer:
    from tokenloupe.formats.tokenizers.tekken import is_tekken, read_tekken
    from tokenloupe.formats.tokenizers.vocab_json import is_vocabulary, read_vocab_json

    reject_impostor(path)
    content = read_json_object(path)
    if isinstance(content.get("model"), dict) or isinstance(content.get("added_tokens"), list):
        return read_tokenizer_json(location.source, path, _sidecars(location, path))
    if is_tekken(content):
        return read_tekken(location.source, path, content, _sidecars(location, path))
    if is_vocabulary(content) or path.name == "vocab.json":
        return read_vocab_json(location, path, content, _sidecars(location, path))
    raise InputError(path, "It is JSON, but holds no vocabulary.", _CHOOSE)


def _sidecars(location: Location, path: Path) -> Sidecars:
    """Config files belong to the vocabulary of the usual name, not to a stray one that lies beside them."""
    is_stray = path.name not in USUAL_NAMES and any(path.with_name(name).is_file() for name in USUAL_NAMES)
    return Sidecars(None if is_stray else location)
