import re

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import table
from tokenloupe.checks.vocabularies import outline
from tokenloupe.core.roles import text_config
from tokenloupe.formats.text import read_json, read_json_object

_PADS_LEFT_BY_DEFAULT = re.compile(r"(Llama|CodeLlama|Gemma|Cohere|XLNet)Tokenizer(Fast)?")
_POSITION_TABLE = re.compile(r"(^|\.)(position_embeddings?|wpe|embed_positions)\.weight")
_OTHER_TOWERS = re.compile(r"vision|visual|image|audio")
# These number the positions from the first token that is not padding.
_SKIP_PADDING = re.compile(
    r".*roberta.*|camembert|data2vec-text|xmod|longformer|luke|mpnet|esm|ibert|lilt|markuplm|layoutlmv3"
    r"|opt|biogpt|m2m_100|nllb-moe"
)
_CLASSIFIER = re.compile(r"SequenceClassification|MultipleChoice|NextSentence")


def find(case: Case) -> Problem | None:
    side, where = _side(case)
    cause = (_pools_first_token(case) or _counts_padding(case)) if side == "left" else _pools_last_place(case)
    if not cause:
        return None
    other = "right" if side == "left" else "left"

    def repair(draft: Draft) -> None:
        padding = draft.case.tokenizer.spec.get("padding")
        draft.note("tokenizer_config.json: padding_side", side, other)
        draft.edit_tokenizer(
            padding and {"padding": padding | {"direction": other.capitalize()}}, {"padding_side": other}
        )

    return Problem(
        "warning",
        f"The tokenizer pads on the {side}, but {cause}. A text's result then depends on "
        "the others in its batch.",
        evidence=(table("Padding", ["Side", "Set by", "The model needs"], [(side, where, other)]),),
        fix=f'Set padding_side to "{other}". If the model was trained in padded batches, train it again.',
        repair=repair,
    )


def _side(case: Case) -> tuple[str, str]:
    """As transformers decides it, and where that is set."""
    config = case.tokenizer.config
    if config.get("padding_side") in ("left", "right"):
        return config["padding_side"], "tokenizer_config.json"
    if padding := outline(case.tokenizer).get("padding"):
        return padding["direction"].lower(), "tokenizer.json"
    is_left = _PADS_LEFT_BY_DEFAULT.fullmatch(str(config.get("tokenizer_class")))
    return "left" if is_left else "right", "the tokenizer's class"


def _is_classifier(case: Case) -> bool:
    if case.adapter and case.adapter.config.get("task_type") == "SEQ_CLS":
        return True
    return bool(_CLASSIFIER.search(str(case.config.get("architectures"))))


def _pools_first_token(case: Case) -> str | None:
    if "cls" in _pooling_modes(case):
        return (
            "its pooling takes the first token, which many libraries read from the "
            "first place, padding or not"
        )
    config = case.config
    pools_otherwise = config.get("classifier_pooling") == "mean" or config.get("summary_type") == "last"
    if case.kind == "encoder" and _is_classifier(case) and not pools_otherwise:
        return "its classifier reads the first place, which is then padding"
    return None


def _pools_last_place(case: Case) -> str | None:
    if case.config.get("summary_type") == "last" and _is_classifier(case):
        return "its classifier reads the last place, which is then padding"
    return None


def _counts_padding(case: Case) -> str | None:
    config = text_config(case.config)
    is_relative = config.get("position_biased_input") is False or config.get(
        "position_embedding_type"
    ) not in (
        None,
        "absolute",
    )
    if is_relative or _SKIP_PADDING.fullmatch(str(config.get("model_type"))):
        return None
    if any(
        _POSITION_TABLE.search(name) and not _OTHER_TOWERS.search(name) for name in case.checkpoint.tensors
    ):
        return "the model has absolute positions, which padding before a text shifts"
    return None


def _pooling_modes(case: Case) -> list[str]:
    """Those of a sentence-transformers model, such as "cls" and "mean"."""
    location = case.sources.location
    path = location.fetch("modules.json")
    folders = [module["path"] for module in (read_json(path) if path else ()) if "Pooling" in module["type"]]
    if not folders or folders[0] not in location.folders():
        return []
    config = read_json_object(location.subfolder(folders[0]).fetch("config.json"))
    modes = config.get("pooling_mode") or ["cls"] * bool(config.get("pooling_mode_cls_token"))
    return [modes] if isinstance(modes, str) else modes


CHECK = Check(
    code="padding-side",
    title="The tokenizer pads on the wrong side",
    means="It pads on the left, while the model has absolute positions or pools its first "
    "token; or on the right, "
    "while the model pools its last place.",
    matters="A text gets another label or embedding in a batch than alone, and nothing fails.",
    fix="Pad on the side that the model was made for.",
    spares="A decoder that is padded on the left to generate, relative and rotary positions, and models that "
    "number positions from the first real token, as RoBERTa does.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("no-vocabulary", "wrong-tokenizer"),
    applies=lambda case: not case.gguf and not (case.generates and case.kind == "decoder"),
    repairs="Sets padding_side to the other side.",
)
