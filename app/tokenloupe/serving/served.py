"""What a server is given: a GGUF file, a Modelfile, an Ollama model or a lone template."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from tokenloupe.core import notes, wording
from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_TEMPLATE_EXTRA_CHARS
from tokenloupe.formats.gguf.choosing import part_names
from tokenloupe.formats.identify import read_start, reject_impostor, reject_other_kind
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.location import Folder, Location, split_options
from tokenloupe.formats.text import read_json_object, read_text, start_as_text
from tokenloupe.formats.tokenizers import NoVocabulary
from tokenloupe.formats.writer.templates import default_template, stored_templates
from tokenloupe.serving.go_template import is_go_template
from tokenloupe.serving.modelfile import Modelfile, parse_modelfile
from tokenloupe.serving.ollama_store import full_name, stored_model, stored_names

_CHOOSE = "Give a GGUF file, a Modelfile, the name of an Ollama model, or a file with a chat template."
_MODELFILE_NAME = re.compile(r"(?!\.)(.*[._ -])?modelfile([._-].*)?", re.IGNORECASE)
_MODELFILE_START = re.compile(r"(\s|#.*+)*+(FROM|TEMPLATE|PARAMETER) ")
_ON_THE_HUB = re.compile(r"https://.*|(?!hf\.co/)[\w-]+/[^:/]*-gguf([@#][^:]*)?", re.IGNORECASE)
_FILE = re.compile(r"\.(gguf|jinja2?|json|txt|(go)?tmpl)$", re.IGNORECASE)
_MOST_GGUFS = 3  # a folder may hold a dozen quantisations, and each takes a second to read


@dataclass(frozen=True)
class Served:
    name: str  # as a sentence calls it
    source: str
    vocabulary: str | None = None  # the source of the tokenizer that it brings, usually a GGUF file
    template: str | None = None  # Jinja that stands alone
    modelfile: Modelfile | None = None  # with what it inherits, and with its paths made absolute
    is_ollama_model: bool = False  # `source` is then its name
    is_second_template: bool = False  # it lies in the model's own files, beside the one that was trained


class NotFound(InputError):
    """Nothing on this machine has that name. A server may still know it."""


def open_served(source: str) -> Served:
    place = Path(os.path.expanduser(split_options(source)[0])).absolute()  # noqa: PTH111 - it never raises
    if os.path.isfile(place / "Modelfile"):  # noqa: PTH113
        return _open_file(place / "Modelfile")
    if os.path.isfile(place) and not read_start(place).startswith(b"GGUF"):  # noqa: PTH113
        return _open_file(place)
    if not os.path.exists(place):  # noqa: PTH110
        if modelfile := stored_model(source):
            weights = modelfile.origin or None
            return Served(f"Ollama's {source}", source, weights, modelfile=modelfile, is_ollama_model=True)
        if not _ON_THE_HUB.fullmatch(source):
            known = f" Ollama has {wording.listed(stored_names(), most=5)}." if stored_names() else ""
            is_name = full_name(source) and not (
                _MODELFILE_NAME.fullmatch(place.name) or _FILE.search(source)
            )
            cause = f"There is no such file, and no such Ollama model here.{known}"
            raise (NotFound if is_name else InputError)(source, cause, _CHOOSE)
    load_tokenizer(source)
    return Served(place.name, source, source)


def is_modelfile(source: str) -> bool:
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    starts_so = _MODELFILE_START.match(start_as_text(read_start(path)))
    return bool(starts_so or (_MODELFILE_NAME.fullmatch(path.name) and path.suffix != ".gguf"))


def sort_sources(model: str, tokenizer: str | None, served: str | None) -> tuple[str, str | None, str | None]:
    """The same three, once a Modelfile that was given as the model or as the tokenizer is what is served."""
    if tokenizer and is_modelfile(tokenizer):
        return model, None, served or tokenizer
    if not is_modelfile(model):
        return model, tokenizer, served
    if not (weights := open_served(model).vocabulary):
        fix = "Give the checkpoint as the model, and the Modelfile as what is served (--served)."
        raise InputError(model, "It is a Modelfile, and the model in its FROM line is not here.", fix)
    return weights, tokenizer, served or model


def served_beside(location: Location, template: str | None, gguf: Path | None) -> list[Served]:
    """What a server could pick up from a model's folder, other than its `template`.

    `gguf` is the model's own file, if it is one; then only the Modelfiles that name it count.
    """
    names = location.names()
    files = [name for name in names if _MODELFILE_NAME.fullmatch(name)]
    if isinstance(location, Folder) and not gguf:
        ggufs = [name for name in names if name.lower().endswith(".gguf") and not name.startswith(".")]
        ggufs = [name for name in ggufs if name == part_names(name)[0] and "mmproj" not in name.lower()]
        if rest := ggufs[_MOST_GGUFS:]:
            notes.note(f"Not compared with training: {wording.listed(rest)}. Give one as what is served.")
        files += ggufs[:_MOST_GGUFS]
    found = []
    for name in files:
        try:
            found.append(open_served(str(location.fetch(name))))
        except NoVocabulary:
            continue  # an adapter or an importance matrix
        except InputError as error:
            notes.note(f"{name} was not compared with training. {error.cause}")
    if gguf:
        # A Modelfile that was written on another machine names the file by its path there.
        named = (
            each
            for each in found
            if each.modelfile and PureWindowsPath(each.modelfile.origin).name == gguf.name
        )
        return [_with_weights(each, str(gguf)) for each in named]
    others = {text: name for name, text in stored_templates(location).items() if text != template}
    return found + [
        Served(f"The template in {name}", name, template=text, is_second_template=True)
        for text, name in others.items()
    ]


def _with_weights(served: Served, weights: str) -> Served:
    return replace(
        served, vocabulary=weights, modelfile=served.modelfile and replace(served.modelfile, origin=weights)
    )


def _open_file(path: Path) -> Served:
    reject_impostor(path)
    reject_other_kind(path, "what a server is given", _CHOOSE)
    if path.suffix.lower() == ".json":
        template = default_template(read_json_object(path))
    elif path.stat().st_size > MAX_TEMPLATE_EXTRA_CHARS:
        template = None
    elif is_modelfile(str(path)):
        return _open_modelfile(path)
    else:
        template = read_text(path)
    if template and is_go_template(template):
        return Served(path.name, str(path), modelfile=Modelfile("", template))
    if not template or not ("{{" in template or "{%" in template):
        raise InputError(path, "It is no GGUF file and no Modelfile, and holds no chat template.", _CHOOSE)
    return Served(path.name, str(path), template=template)


def _open_modelfile(path: Path) -> Served:
    """Its FROM line is looked up on this machine only: a model's files must not make us ask the network."""
    own = parse_modelfile(read_text(path), path)

    def placed(name: str) -> str:
        is_share = name.replace("\\", "/").startswith("//")
        found = path.parent / os.path.expanduser(name)  # noqa: PTH111
        return os.path.normpath(found) if not is_share and os.path.exists(found) else ""  # noqa: PTH110

    others = ((key, (key in ("FROM", "ADAPTER") and placed(value)) or value) for key, value in own.others)
    own = replace(own, others=tuple(others))
    if weights := placed(own.origin):
        return _with_weights(Served(path.name, str(path), modelfile=own), weights)
    if not (base := stored_model(own.origin)):
        return Served(path.name, str(path), modelfile=own)
    inherited = [(key, value) for key, value in base.others if not own.has(key)]
    merged = Modelfile(
        base.origin,
        base.template if own.template is None else own.template,
        own.stops or base.stops,
        own.system or base.system,
        (*inherited, *own.others),
    )
    return Served(path.name, str(path), base.origin or None, modelfile=merged)
