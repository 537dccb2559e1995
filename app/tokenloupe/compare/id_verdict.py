"""The sentence on pasted IDs: who makes sense of them, and whether they are what encoding would give."""

from collections.abc import Mapping, Sequence

from tokenloupe.compare.decoding import Reading
from tokenloupe.compare.pasted_ids import IdList
from tokenloupe.compare.sense import SURE, makes_sense, sense
from tokenloupe.compare.verdict import Verdict
from tokenloupe.core.wording import count, listed


def judge_ids(readings: Mapping[str, Reading], lists: Sequence[IdList]) -> Verdict:
    """`readings` are by the name that the sentence uses. Those that give the same text count as one."""
    if not (total := sum(each.token_count for each in lists)):
        return Verdict("Every label is -100: no token has loss, and there is nothing to decode.", "warning")
    alike: dict[str, list[str]] = {}
    for name, reading in readings.items():
        alike.setdefault(reading.text, []).append(name)
    groups = {listed(names): readings[names[0]] for names in alike.values()}
    these = f"these {total:,} IDs" if total > 1 else "this ID"
    senses = {name: sense(each.log_odds) for name, each in groups.items()}
    best = max(groups, key=lambda name: groups[name].log_odds)
    if senses[best] == "jumble":
        where = f"under {best}" if len(groups) == 1 else "under every loaded tokenizer"
        sentences = [f"{_opening(these)} read{'s' * (total == 1)} as a jumble {where}: try another."]
    else:
        sentences = [_who(groups, best, these)]
    reading = groups[best]
    if reading.without_token:
        sentences.append(_opening(readings[first := alike[reading.text][0]].range_sentence(first)))
    if senses[best] != "jumble":
        under = f" under {best}" if len(groups) > 1 else ""
        places = len(reading.mismatches)
        outcome = f"other IDs in {count(places, 'place')}" if places else "the same IDs"
        sentences.append(f"Encoding the text{under} gives {outcome}.")
    if is_abridged := any(item.value is None for each in lists for item in each.items):
        sentences.append("The print is abridged, so a part is missing.")
    if senses[best] == "jumble" or reading.without_token or reading.mismatches:
        return Verdict(" ".join(sentences), "warning")
    return Verdict(" ".join(sentences), "good" if senses[best] == "text" and not is_abridged else "")


def _who(groups: Mapping[str, Reading], best: str, these: str) -> str:
    odds = {name: each.log_odds for name, each in groups.items()}
    others = [name for name in groups if name != best]
    if makes_sense(odds):
        jumbled = [name for name in others if sense(odds[name]) == "jumble"]
        rest = f"; under {listed(jumbled)} they are a jumble" if jumbled else ""
        makes = "read alike, and make" if " and " in best else "makes"
        return _opening(f"{best} {makes} sense of {these}{rest}.")
    if len(sensible := [name for name in groups if sense(odds[name]) == "text"]) > 1:
        return _opening(f"{listed(sensible)} each make sense of {these}, but read some differently.")
    if not others:
        return f"It cannot be told whether {these} came from {best.replace(' and ', ' or ')}."
    is_ahead = odds[best] > 0 and all(odds[best] - odds[name] >= SURE for name in others)
    return f"It cannot be told which tokenizer gave {these}{f'; {best} is likelier' if is_ahead else ''}."


def _opening(sentence: str) -> str:
    """A tokenizer's name keeps its case."""
    return (
        sentence[0].upper() + sentence[1:] if sentence.startswith(("the ", "this ", "these ")) else sentence
    )
