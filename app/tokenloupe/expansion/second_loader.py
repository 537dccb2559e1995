"""Asking AutoTokenizer, which rebuilds pipelines by its own rules, whether it agrees on the new terms."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import Form, broken_guarantees, edit_tokenizer
from tokenloupe.expansion.plan import Plan
from tokenloupe.formats.writer import model_folder, tokenizer_files


def agreed_plan(plan: Plan) -> Plan:
    """The plan, with any term on which the loaders would differ added another way or skipped."""
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    model, base = plan.recipe.model, plan.edit.base
    if plan.edit.origins is not None:
        return plan
    try:
        original = load_auto_tokenizer(model)
    except InputError:
        return plan  # it could not load the original either; verification says so
    if original.size > base.size:
        cause = f"AutoTokenizer adds {original.label(base.size)} to its vocabulary, at the first new ID."
        raise InputError(model, cause, "Load and save the tokenizer with transformers once, then try again.")
    if plan.edit.tokenizer.config.get("tokenizer_class") != base.config.get("tokenizer_class"):
        # The old class supplied tokens such as the padding token, which the plain one must be told.
        base = Tokenizer(base.name, base.spec_json, config=original.config, file_format=base.file_format)
    config = model_folder(model) / "config.json"

    def second_opinion(edited: Tokenizer, ids: Mapping[Form, int]) -> dict[Form, str]:
        with tempfile.TemporaryDirectory() as folder:
            if config.is_file():
                shutil.copyfile(config, Path(folder, "config.json"))
            for name, content in tokenizer_files(edited).items():
                if content is not None:
                    Path(folder, name).write_bytes(content)
            broken = broken_guarantees(load_auto_tokenizer(folder), ids)
        return {form: f"AutoTokenizer would disagree. {reason}" for form, reason in broken.items()}

    forms = {form: token_id for found in plan.edit.forms.values() for form, token_id in found.items()}
    if base is plan.edit.base and not second_opinion(plan.edit.tokenizer, forms):
        return plan
    terms, whole_words = plan.recipe.terms, plan.recipe.whole_words
    edit = edit_tokenizer(
        base, terms, whole_words, second_opinion, plan.edit.renamed_ids, plan.recipe.language
    )
    return replace(plan, edit=edit)
