"""Bringing the pages' states in a stored workspace up to the present version."""

from typing import Any

_EVALUATION_KEYS = {"Documents": "limit", "Price": "price", "Volume": "volume"}
_SETTINGS = {"Passages": ("passages", int), "Epochs": ("epochs", int), "Learning rate": ("rate", float)}


def upgraded(pages: dict[str, dict[str, Any]], version: int) -> dict[str, dict[str, Any]]:
    pages = dict(pages)
    if version < 2 and "expand" in pages:
        pages["expand"] = _expand_from_1(pages["expand"])
    if isinstance(tab := pages.get("corpus", {}).get("tab"), str):
        pages["corpus"] = pages["corpus"] | {"tab": tab.lower()}  # earlier releases stored the tab's label
    return pages


def _expand_from_1(page: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had eight steps, and keyed them and their numbers by their labels."""
    steps, choices = page.get("steps", {}), dict(page.get("choices", {}))
    train = steps.get("Train", {})
    choices.pop("version", None)
    choices |= {
        "decisions": steps.get("Approve", {}),
        "settings": {key: kind(train[label]) for label, (key, kind) in _SETTINGS.items() if label in train},
        "donor": train.get("donor", ""),
        "with_script": bool(train.get("script")),
    }
    has_terms = any(choices.get(key) for key in ("typed", "markers", "pieces"))
    if not has_terms and choices.get("start", {}).get("method") == "weighted":
        del choices["start"]  # every workspace held the default of its day, which nobody had chosen
    return page | {
        "choices": choices,
        "steps": {"terms": steps.get("Terms", {}), "prove": _evaluation_from_1(steps.get("Prove", {}))},
        "evaluation": _evaluation_from_1(page.get("evaluation", {})),
    }


def _evaluation_from_1(state: dict[str, Any]) -> dict[str, Any]:
    return {_EVALUATION_KEYS.get(key, key): value for key, value in state.items()}
