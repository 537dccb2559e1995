import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import Table, table, token
from tokenloupe.checks.media_tokens import MEDIA_ROLE, declared_names, usual_names
from tokenloupe.checks.vocabularies import outline
from tokenloupe.core.display import show_token
from tokenloupe.core.special_ids import id_list, is_control, processor_slots
from tokenloupe.core.tokenizer import ROLES

_OTHER_VOCABULARIES = ("vision", "audio", "speech", "codec", "talker", "depth")
_PROCESSOR = "the post-processor"
_ID_KEY = re.compile(r"(\w+)_token_(id|index)")


@dataclass(frozen=True)
class _Stale:
    file: str
    path: tuple[str, ...]
    id: int
    why: str
    is_harmful: bool
    right: object  # the value that it should have; None if the files do not say


def find(case: Case) -> Problem | None:
    found = [*_in_post_processor(case), *_in_configs(case)]
    if not found:
        return None
    first = max(found, key=lambda item: item.is_harmful)
    more = f" {len(found) - 1} more {'are' if len(found) > 2 else 'is'} stale." if len(found) > 1 else ""

    # An adapter runs with its base's configs, which a copy of it does not hold.
    mendable = [
        item for item in found if item.right is not None and (item.file == _PROCESSOR or not case.adapter)
    ]

    def repair(draft: Draft) -> None:
        for item in mendable:
            if item.file == _PROCESSOR:
                draft.note(f"{_PROCESSOR}: {item.path[0]}", item.id, item.right)
            else:
                draft.set_config(item.file, item.path, item.right)
        if any(item.file == _PROCESSOR for item in found):
            processor = deepcopy(case.tokenizer.spec["post_processor"])
            for slot in processor_slots(processor):
                if (right := case.tokenizer.backend.token_to_id(slot.text)) is not None:
                    slot.ids[slot.id_place] = right
            draft.edit_tokenizer({"post_processor": processor})

    return Problem(
        error_if(first.is_harmful),
        f"In {first.file}, {'.'.join(first.path)} is {first.id:,}, {first.why}.{more}",
        dict.fromkeys(item.id for item in found),
        (declared_table(case),),
        repair=repair if mendable else None,
    )


def _settings(config: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in config.items():
        if isinstance(value, dict) and not any(word in key for word in _OTHER_VOCABULARIES):
            yield from _settings(value, (*path, key))
        elif key in ("vision_config", "audio_config") and isinstance(value, dict):
            # A tower's own IDs belong to another vocabulary, but not those that mark its place in the text.
            own = {f"{role}_token_id" for role in ("image", "video", "audio")}
            yield from _settings({name: value[name] for name in value.keys() & own}, (*path, key))
        elif _ID_KEY.fullmatch(key) and id_list(value):
            yield (*path, key), value


def _in_configs(case: Case) -> Iterator[_Stale]:
    tokenizer = case.tokenizer
    for name, config in case.configs.items():
        for path, value in _settings(config):
            role, ids = path[-1].rpartition("_token_")[0], id_list(value)
            if MEDIA_ROLE.fullmatch(role) and type(value) is int:
                yield from _for_media(case, name, path, role, value)
                continue
            expected = tokenizer.role_id(role) if role in ROLES else None
            verdicts = {item: why for item in ids if (why := _judge(case, role, item, ids, expected))}
            right: object = expected
            if isinstance(value, list):
                kept = [item for item in ids if item not in verdicts or _is_sound_stop(case, item)]
                right = list(dict.fromkeys([*kept, *id_list(expected)])) or None
            for item, why in verdicts.items():
                is_used = role != "pad" and (case.generates or role not in ("bos", "eos"))
                if role == "eos":
                    is_used = item in case.stops and case.turn_end not in case.stops
                is_outside = tokenizer.piece(item) is None and item >= 0
                is_ordinary = not is_outside and item >= 0 and not is_control(tokenizer, item)
                # torch refuses a padding index past the embedding.
                breaks = role == "pad" and item >= (optional(lambda: case.row_count) or tokenizer.size)
                is_harmful = (
                    breaks or (is_used and role == "eos") or (role != "pad" and (is_outside or is_ordinary))
                )
                yield _Stale(
                    name, path, item, why, is_harmful and (expected is not None or is_outside), right
                )


def _for_media(case: Case, file: str, path: tuple[str, ...], role: str, token_id: int) -> Iterator[_Stale]:
    """The network puts an image's features wherever the text has this ID, so it must be the processor's."""
    tokenizer = case.tokenizer
    if token_id < 0:
        return  # the original LLaVA's code splices in -200 by itself
    piece = tokenizer.piece(token_id)
    names = (
        declared_names(case, role) or _as_in_base(case, path, token_id) or usual_names(case, role, token_id)
    )
    known = [item for name in names if (item := tokenizer.backend.token_to_id(name)) is not None]
    is_word = token_id not in tokenizer.added and (tokenizer.text(token_id) or "").strip().isalnum()
    what = f"which is {tokenizer.label(token_id)}" if piece else "which has no token"
    if known and token_id not in known:
        why = f"{what}; the {role.replace('_', ' ')} token is {tokenizer.label(known[0])} ({known[0]:,})"
        yield _Stale(file, path, token_id, why, True, known[0])
    elif not known and is_word and (names or len(path) == 1):
        yield _Stale(
            file, path, token_id, f"which is the ordinary token {tokenizer.label(token_id)}", True, None
        )
    elif not known and (why := _judge(case, role, token_id, (token_id,), None) or ""):
        yield _Stale(file, path, token_id, why, True, None)


def _as_in_base(case: Case, path: tuple[str, ...], token_id: int) -> list[str]:
    """The token that the ID named in the base, if the setting is still the base's."""
    base = case.base_reference
    if not (base and base.checkpoint and (path, token_id) in _settings(base.checkpoint.config)):
        return []
    return [base.tokenizer.added[token_id].content] if token_id in base.tokenizer.added else []


def _is_sound_stop(case: Case, token_id: int) -> bool:
    return case.tokenizer.piece(token_id) is not None and is_control(case.tokenizer, token_id)


def _judge(case: Case, role: str, token_id: int, ids: tuple[int, ...], expected: int | None) -> str | None:
    tokenizer = case.tokenizer
    if tokenizer.piece(token_id) is None:
        if role not in ROLES and 0 <= token_id < (optional(lambda: case.row_count) or 0):
            return None  # a row without a string, as multimodal models use for images
        return f"but the tokenizer has no such ID (its last is {tokenizer.size - 1:,})"
    if role not in ROLES or token_id == expected:
        return None
    label = tokenizer.label(token_id)
    if is_control(tokenizer, token_id):
        is_deliberate = role == "eos" and (
            expected in ids or (token_id == case.turn_end and case.usable_template)
        )
        # An adapter cannot change its base's config, and a trainer sets the pad ID when it starts.
        if expected is None or is_deliberate or (case.adapter and role != "eos"):
            return None
    elif len(ids) > 1 and not (tokenizer.text(token_id) or "").strip():
        return None  # stopping at a line end is a choice
    elif expected is None:
        return (
            None if role == "pad" or token_id in tokenizer.added else f"which is the ordinary token {label}"
        )
    named = (
        f"; the tokenizer's {role} token is {tokenizer.label(expected)} ({expected:,})"
        if expected is not None
        else ""
    )
    return f"which is {label}{named}"


def _in_post_processor(case: Case) -> Iterator[_Stale]:
    tokenizer = case.tokenizer
    for slot in processor_slots(outline(tokenizer).get("post_processor")):
        if (right := tokenizer.backend.token_to_id(slot.text)) != slot.id:
            why = (
                f"which is {tokenizer.label(slot.id)}" if tokenizer.piece(slot.id) else "past the last token"
            )
            yield _Stale(_PROCESSOR, (f"the ID of {show_token(slot.text)}",), slot.id, why, True, right)


def declared_table(case: Case) -> Table:
    tokenizer = case.tokenizer
    rows = [
        (f"{role}_token", "the tokenizer", token_id, token(tokenizer, token_id))
        for role in ROLES
        if (token_id := tokenizer.role_id(role)) is not None
    ]
    rows += [
        (".".join(path), name, item, token(tokenizer, item))
        for name, config in case.configs.items()
        for path, value in _settings(config)
        for item in id_list(value)
    ]
    rows += [
        (show_token(slot.text), _PROCESSOR, slot.id, token(tokenizer, slot.id))
        for slot in processor_slots(outline(tokenizer).get("post_processor"))
    ]
    rows.sort(key=lambda row: row[0].rpartition(".")[2].removesuffix("_id").removesuffix("_index"))
    return table(
        "Special tokens, as each file declares them", ["Setting", "Declared in", "ID", "Token"], rows
    )


CHECK = Check(
    code="stale-special-id",
    title="A special token's ID is out of date",
    means="A *_token_id in config.json or generation_config.json (nested parts included), or an ID in the "
    "post-processor, lies outside the vocabulary or names another token than the tokenizer does. "
    "The IDs of images, video and sound, such as image_token_index, must be those that the processor writes.",
    matters="Generation starts, pads or stops on the wrong token, images find no place in the text, "
    "or the model fails to load.",
    fix="Set each ID from the tokenizer, such as config.eos_token_id = tokenizer.eos_token_id, in both "
    "configs.",
    spares="Null values, a decoder's start token, and stop lists that hold more than the tokenizer's EOS.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS, Symptom.INDEX_ERROR, Symptom.SERVED),
    follows=("no-vocabulary", "wrong-tokenizer", "ids-moved"),
    repairs="Sets each ID to that of the token which the tokenizer names.",
)
