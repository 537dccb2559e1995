"""Exporting with what was made on the way: a donor's rows, trained rows, a script, and then an adapter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokenloupe.expansion.proof.donor import Donated, donate
from tokenloupe.expansion.proof.refinement import Refined, Settings, refine
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import Rows
from tokenloupe_resources import ROOT

SCRIPT_NAME = "train_new_rows.py"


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


def prepare(
    recipe: Recipe, donor: str | None, settings: Settings | None, with_script: bool = False
) -> Prepared:
    donated = donate(recipe, donor) if donor else None
    refined = refine(recipe, settings, donated.rows if donated else None) if settings else None
    return Prepared(donated, refined, with_script)
