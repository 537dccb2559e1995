"""The four checks that run the model, on fine-tunes that really behave so."""

import pytest

from behaviour_cases import TOY, copy_of_toy, plain, trained, write_chats
from tokenloupe.checks.case import Case
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.check import Problem
from tokenloupe.checks.diagnose import diagnose, run_check
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.formats.data import DataSource

CODES = ("does-not-stop", "empty-answers", "repeats", "same-as-base")


def symptoms(model, base=None, data=None):
    sources = Sources(DoctorRequest(str(model), base, data=data and DataSource(str(data)), run=True))
    sources.read_data()
    case = Case(sources)
    outcomes = {code: run_check(all_checks()[code], case) for code in CODES}
    assert not any("make sense" in getattr(each, "reason", "") for each in outcomes.values()), outcomes
    return {code: found for code, found in outcomes.items() if isinstance(found, Problem)}


@pytest.mark.parametrize(
    ("habit", "codes"),
    [("sound", set()), ("empty", {"empty-answers"}), ("looping", {"repeats"})],
)
def test_each_habit_gets_its_codes(habit, codes):
    assert set(symptoms(trained(habit), trained("sound"))) == codes


def test_a_loop_that_the_base_has_too_is_spared():
    assert "repeats" not in symptoms(trained("looping"), trained("looping"))


def test_a_base_model_without_a_template_is_quiet_also_on_documents(tmp_path):
    model = copy_of_toy(tmp_path / "base", tokenizer_config={"chat_template": None})
    (data := tmp_path / "notes.txt").write_text("She could go home in the\nThe doctors at the\n")
    assert symptoms(model) == symptoms(model, data=data) == {}


def test_not_stopping_is_placed_under_its_cause_and_names_the_samples(tmp_path):
    model = copy_of_toy(tmp_path / "deaf", generation_config={"eos_token_id": 5000})
    data = DataSource(str(write_chats(tmp_path / "train.jsonl", ["a place for the sick", "a building"])))
    findings = {
        each.code: each for each in diagnose(DoctorRequest(model, data=data, run=True), False).findings
    }
    found = findings["does-not-stop"]
    assert (found.caused_by, found.samples) == ("stop-token-mismatch", (0, 1))
    assert all(evidence.quote for evidence in found.evidence)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_forgotten_merge_is_found_in_any_dtype_and_so_is_an_idle_adapter(tmp_path):
    import peft

    base = trained("sound")
    plain(base).bfloat16().save_pretrained(forgotten := copy_of_toy(tmp_path / "merged"))
    assert symptoms(forgotten, base)["same-as-base"].severity == "error"
    for name, is_idle in (("idle", True), ("trained", False)):
        config = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=is_idle)
        peft.get_peft_model(plain(base), config).save_pretrained(tmp_path / name)
        assert ("same-as-base" in symptoms(tmp_path / name)) == is_idle
    assert "same-as-base" not in symptoms(base, TOY)
