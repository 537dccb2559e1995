"""A model's special tokens in another tokenizer: by their spelling, by their role, or added to it."""

from dataclasses import dataclass, field
from itertools import chain

from tokenloupe.core.special_ids import is_control, processor_slots
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.tokenizers.sidecars import named_tokens

# In the order in which they claim a token, each with the roles that can stand in for it.
_ROLES = {
    "eos": ("eos", "sep"),
    "bos": ("bos", "cls"),
    "sep": ("sep", "eos"),
    "cls": ("cls", "bos"),
    "mask": ("mask",),
    "pad": ("pad",),
    "unk": ("unk",),
}
_READ_ROLES = ("eos", "bos", "sep", "cls", "mask")  # the model has learnt what these mean


@dataclass
class Markers:
    origins: dict[int, int] = field(default_factory=dict)  # the old ID of each new one that takes a row
    roles: dict[str, int] = field(default_factory=dict)  # new IDs
    appended: dict[int, int] = field(default_factory=dict)  # those of `origins` that the tokenizer lacked

    def heirs(self, old_id: int) -> tuple[int, ...]:
        """The new IDs with this row, the first claim first."""
        return tuple(new for new, old in self.origins.items() if old == old_id)


def map_markers(old: Tokenizer, new: Tokenizer, named: set[int]) -> Markers:
    """`named` are the IDs in the model's configs."""
    found = Markers()
    written = " ".join(old.chat_templates.values())

    def append(old_id: int) -> None:
        if not found.heirs(old_id):
            new_id = new.size + len(found.appended)
            found.origins[new_id] = found.appended[new_id] = old_id

    for old_id, token in sorted(old.added.items()):
        if not is_control(old, old_id):
            continue
        if (same := new.backend.token_to_id(token.content)) is not None:
            found.origins[same] = old_id
        elif token.content in written:
            append(old_id)
    spelt = set(found.origins.values())
    for role, stand_ins in _ROLES.items():
        mine = old.role_id(role)
        theirs = next((i for i in map(new.role_id, stand_ins) if i is not None), None)
        if mine is None:
            continue
        # A second copy of a row would take half of its probability, so only a role that is read gets one.
        is_free = theirs is not None and found.origins.get(theirs, mine) == mine and mine not in spelt
        if theirs is not None and is_free and (role in _READ_ROLES or not found.heirs(mine)):
            found.origins[theirs] = mine
            found.roles[role] = theirs
        elif role != "unk":
            append(mine)
            found.roles[role] = found.heirs(mine)[0]
    for role in ("pad", "unk"):
        if (theirs := new.role_id(role)) is not None:
            found.roles.setdefault(role, theirs)
    others = (
        old.backend.token_to_id(token["content"])
        for key, token in named_tokens(old.config)
        if _is_own(old, key)
    )
    wrapping = (slot.id for slot in processor_slots(old.spec.get("post_processor")))
    for old_id in chain(others, wrapping, sorted(named)):
        if old_id is not None and old_id in old.added:
            append(old_id)
    return found


def _is_own(tokenizer: Tokenizer, key: str) -> bool:
    """Whether a setting names a marker that a processor looks for, such as `image_token`."""
    is_role = key.removesuffix("_token") in _ROLES
    return isinstance(tokenizer.config.get(key), dict) if key.endswith("_tokens") else not is_role
