"""What can be made before an export: a donor's rows, trained rows, and a training script."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.preview import Neighbour, neighbours_of
from tokenloupe.expansion.proof.donor import Donated, donate
from tokenloupe.expansion.proof.refinement import Refined, Settings, refine
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import Rows, initial_rows
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe_resources import ROOT

SCRIPT_NAME = "train_new_rows.py"
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Prepared:
    """The keywords that `export` takes."""

    donated: Donated | None = None
    refined: Refined | None = None
    with_script: bool = False

    @property
    def rows(self) -> Rows | None:
        return self.refined.rows if self.refined else self.donated.rows if self.donated else None

    @property
    def extras(self) -> dict[str, Any]:
        return {
            key: value for part in (self.donated, self.refined) if part for key, value in part.extras.items()
        }

    @property
    def attachments(self) -> Mapping[str, bytes]:
        script = {SCRIPT_NAME: (ROOT / "scripts" / SCRIPT_NAME).read_bytes()} if self.with_script else {}
        return script | (self.refined.attachments if self.refined else {})

    @property
    def notes(self) -> list[str]:
        notes = [f"The donor had {count(len(self.donated.terms), 'term')}."] if self.donated else []
        if self.refined and (unseen := self.refined.training.unseen):
            notes.append(f"The corpus lacks {count(len(unseen), 'term')} to train on, such as “{unseen[0]}”.")
        if self.refined and not self.refined.training.is_split:
            notes.append("The corpus is too small to hold lines out: evaluate on other text.")
        return notes


def check_scriptable(model: str) -> None:
    if load_checkpoint(model).kind != "decoder":
        raise InputError(
            model, "The training script is for models that continue text.", "Train the rows here."
        )


def prepare(
    recipe: Recipe, donor: str | None, settings: Settings | None, with_script: bool = False
) -> Prepared:
    donated = donate(recipe, donor) if donor else None
    refined = refine(recipe, settings, donated.rows if donated else None) if settings else None
    return Prepared(donated, refined, with_script)


@dataclass(frozen=True)
class Shift:
    """A term's nearest old tokens, as initialised and as prepared."""

    label: str
    before: tuple[Neighbour, ...]
    after: tuple[Neighbour, ...]


def prepare_and_compare(
    recipe: Recipe, donor: str | None, settings: Settings | None
) -> tuple[Prepared, tuple[Shift, ...]]:
    made, plan = prepare(recipe, donor, settings), make_plan(recipe)
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    tokens = [edit.token(token_id) for token_id in edit.term_ids.values()]

    def neighbours(given: Rows | None) -> list[tuple[Neighbour, ...]]:
        rows = initial_rows(plan, given).embedding[[token.id - edit.base.size for token in tokens]]
        found = old.nearest(rows, _NEIGHBOURS, [token.old_ids for token in tokens], old.is_trained)
        return [neighbours_of(edit.base, each) for each in found]

    return made, tuple(map(Shift, [token.label for token in tokens], neighbours(None), neighbours(made.rows)))
