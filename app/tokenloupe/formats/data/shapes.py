"""From a record to rows: plain, chat, preference, prompt and completion, Alpaca or pre-tokenized."""

import re
from collections.abc import Iterator
from typing import Any

from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import IGNORED_LABEL, Chat
from tokenloupe.formats.data.chats import chat_parts
from tokenloupe.formats.data.fields import ID_FIELDS, Fields, lookup
from tokenloupe.formats.data.rows import Row, broken_row
from tokenloupe.formats.data.values import Broken, as_integers, as_text, from_cell

_SURROGATE = re.compile("[\ud800-\udfff]")


def make_rows(file: str, line: int, record: Any, fields: Fields) -> Iterator[Row]:
    """One row, or one for each sample of a collator's batch."""
    try:
        batch = _unbatched(record) if fields.names == ("input_ids",) and isinstance(record, dict) else None
        for each in batch or [record]:
            parts = _parts(each, fields)
            if batch:
                parts["dialect"] = "batch"
            rejected = parts.pop("rejected", None)
            for text in (parts["text"], rejected["text"] if rejected else ""):
                if not text.isascii() and _SURROGATE.search(text):
                    raise Broken("holds half of a surrogate pair, which is not a character")
            yield Row(file, line, **parts, rejected=rejected and Row(file, line, **rejected))
    except KeyError as missing:
        raise broken_row(file, line, f"has no field “{missing.args[0]}”") from None
    except Broken as problem:
        raise broken_row(file, line, str(problem)) from None


def _unbatched(record: dict[str, Any]) -> list[dict[str, Any]] | None:
    columns = {name: from_cell(record[name]) for name in ID_FIELDS if record.get(name) is not None}
    ids = columns.get("input_ids")
    if not (ids and isinstance(ids, list) and isinstance(ids[0], list)):
        return None
    if not all(isinstance(column, list) and len(column) == len(ids) for column in columns.values()):
        raise Broken("is a batch whose fields hold different numbers of samples")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _parts(record: Any, fields: Fields) -> dict[str, Any]:
    if not fields.names:
        return _single("" if record is None else record, "its value", {})
    if not isinstance(record, dict):
        raise Broken("is not an object like the other rows")
    if fields.shape == "preference":
        parts = _preference(record, fields.names)
    elif fields.shape == "Alpaca":
        parts = _pair(_instruction(record, fields.names[:-1]), _string(record, fields.names[-1]))
        parts |= {
            "dialect": "Alpaca",
            "alpaca_chat": _alpaca_chat(record, parts["prompt"], parts["completion"]),
        }
    elif fields.shape == "prompt and completion":
        prompt, completion = (_maybe_messages(lookup(record, name)) for name in fields.names)
        if isinstance(prompt, list) and isinstance(completion, list):
            parts = chat_parts([*prompt, *completion], record, len(completion))
        else:
            parts = _pair(*(_string(record, name) for name in fields.names))
    else:
        value = lookup(record, fields.names[0])
        is_list = fields.shape != "plain" or fields.names[0] in ("messages", "conversations", "input_ids")
        parts = _single(from_cell(value) if is_list else value, f"“{fields.names[0]}”", record)
    if "ids" not in parts and record.get("input_ids") is not None:
        parts["ids"] = as_integers(from_cell(record["input_ids"]), "“input_ids”")
    return parts | _labelled(parts["ids"], record) if "ids" in parts else parts


def _string(record: dict[str, Any], name: str) -> str:
    return as_text(lookup(record, name), f"“{name}”")


def _instruction(record: dict[str, Any], names: tuple[str, ...]) -> str:
    asked = [_string(record, names[0]), *(as_text(record.get(name) or "", f"“{name}”") for name in names[1:])]
    return "".join(f"{part}\n" for part in asked if part)


def _alpaca_chat(record: dict[str, Any], prompt: str, completion: str) -> Chat:
    history = from_cell(record.get("history"))
    earlier = [pair for pair in history if isinstance(pair, list)] if isinstance(history, list) else []
    turns = [
        {"role": role, "content": content}
        for pair in (*earlier, (prompt.removesuffix("\n"), completion))
        for role, content in zip(("user", "assistant"), pair, strict=False)
    ]
    return chat_parts(turns, record)["chat"]


def _maybe_messages(value: Any) -> Any:
    """A text may start with a bracket too, so a cell is taken for JSON only if it opens a message."""
    return (
        from_cell(value)
        if isinstance(value, str) and re.match(r'\[\s*\{\s*"(role|from|content)"', value)
        else value
    )


def _single(value: Any, name: str, record: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(value, list):
        return {"text": as_text(value, name)}
    if value and isinstance(value[0], dict):
        return chat_parts(value, record)
    if value and all(isinstance(item, str) for item in value):
        return {"text": "\n".join(value)}
    return {"text": "", "ids": as_integers(value, name)} if value else {"text": ""}


def _pair(prompt: str, completion: str) -> dict[str, Any]:
    return {"text": prompt + completion, "prompt": prompt, "completion": completion}


def _preference(record: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The prompt is a field of its own, or else what both answers start with."""
    *asked, _, _ = names
    answers = [_maybe_messages(lookup(record, name)) for name in names[-2:]]
    answers = [[answer] if isinstance(answer, dict) else answer for answer in answers]
    prompt = _maybe_messages(lookup(record, asked[0])) if asked else None
    if not isinstance(prompt, list) and not all(isinstance(answer, list) for answer in answers):
        chosen, rejected = (_string(record, name) for name in names[-2:])
        if asked:
            start = (
                _string(record, asked[0])
                if asked[0].lower() == "prompt"
                else _instruction(record, tuple(asked))
            )
            return _pair(start, chosen) | {"rejected": _pair(start, rejected)}
        shared = _prompt_length(chosen, rejected)
        good, bad = (
            _pair(text[:shared], text[shared:]) | {"dialect": "implicit prompt"}
            for text in (chosen, rejected)
        )
        return good | {"rejected": bad}
    lists = [
        answer if isinstance(answer, list) else [{"role": "assistant", "content": answer}]
        for answer in answers
    ]
    # UltraFeedback repeats the prompt at the start of both answers.
    if shared := _prompt_length(*lists):
        if not isinstance(prompt, list) or names[0] == "messages" or prompt == lists[0][:shared]:
            prompt, lists = lists[0][:shared], [turns[shared:] for turns in lists]
    elif not isinstance(prompt, list):
        prompt = [{"role": "user", "content": prompt}] if prompt else []
    good, bad = (chat_parts([*prompt, *turns], record, len(turns)) for turns in lists)
    if asked == ["prompt"] and isinstance(_maybe_messages(record["prompt"]), str):
        good["dialect"] = good["dialect"] or "UltraFeedback"
    return good | {"rejected": bad}


def _prompt_length(chosen: Any, rejected: Any) -> int:
    """As TRL finds it: each answer keeps something, and a text's answer keeps the space before it."""
    shared, shortest = shared_start(chosen, rejected), min(len(chosen), len(rejected))
    if shared == shortest:
        return max(0, shortest - 1)
    return shared - 1 if shared and chosen[shared - 1] == " " else shared


def _labelled(ids: tuple[int, ...], record: dict[str, Any]) -> dict[str, Any]:
    """The IDs and their labels, given as such or as masks, without the padding at either end."""
    lists = {name: from_cell(record.get(name)) for name in ID_FIELDS[1:]}
    stored = {name: as_integers(each, f"“{name}”") for name, each in lists.items() if isinstance(each, list)}
    labels, attended = stored.pop("labels", None), stored.pop("attention_mask", ())
    if any(len(mask) != len(ids) for mask in stored.values()):
        raise Broken("has a mask of another length than its “input_ids”")
    if labels is None and stored:
        labels = tuple(
            item if all(bits) else IGNORED_LABEL for item, *bits in zip(ids, *stored.values(), strict=True)
        )
    if len(attended) != len(ids) or all(attended) or (labels and len(labels) != len(ids)):
        return {"ids": ids, "labels": labels}
    used = [at for at, bit in enumerate(attended) if bit or (labels and labels[at] != IGNORED_LABEL)]
    kept = slice(used[0], used[-1] + 1) if used else slice(None)
    return {"ids": ids[kept], "labels": labels and labels[kept]}
