from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import example, line
from tokenloupe.checks.probes import flags_against_file
from tokenloupe.checks.wrapping import post_processor
from tokenloupe.core.special_ids import wrapping

_PROMPT = "The capital of France is"


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    before, after = wrapping(tokenizer)
    eos = tokenizer.role_id("eos")
    appended = [item for item in after if item == eos or item in case.stops]
    is_asked = tokenizer.config.get("add_eos_token") is True and eos is not None
    if not appended and not is_asked:
        return None
    if not (case.sources.checkpoint or case.config or tokenizer.chat_template):
        raise Needs("It needs the model's config.json, to know whether the model is decoder-only.")
    ids = tokenizer.encode_ids([_PROMPT], special_tokens=True)[0] + ([] if appended or eos is None else [eos])

    def repair(draft: Draft) -> None:
        kept = [item for item in after if item not in appended]
        draft.note("the post-processor", f"appends {tokenizer.label(ids[-1])}", "appends no EOS")
        draft.edit_tokenizer(
            {"post_processor": post_processor(tokenizer, before, kept)}, {"add_eos_token": False}
        )

    label = tokenizer.label(ids[-1])
    if appended:
        fault = f"The tokenizer appends {label} to every text"
    elif "eos" in flags_against_file(tokenizer):
        fault = (
            "transformers 5 ignores add_eos_token, but transformers 4 obeys it and "
            f"appends {label} to every text"
        )
    else:
        fault = (
            f"transformers ignores add_eos_token here, but a GGUF made from it appends {label} to every text"
        )
    return Problem(
        error_if(appended and not tokenizer.chat_template),
        f"{fault}, prompts included, so the model takes the prompt as finished.",
        ids[-1:],
        (example("A prompt", tokenizer, _PROMPT, line("as encoded", tokenizer, ids, [len(ids) - 1])),),
        repair=repair,
    )


CHECK = Check(
    code="eos-on-prompt",
    title="Prompts get an EOS appended",
    means="A decoder-only model's tokenizer adds EOS to every text, usually because add_eos_token was "
    "set for training and then saved. Beside a tokenizer.json, transformers 5 ignores that setting, while "
    "transformers 4 and llama.cpp's converter obey it.",
    matters="After EOS the model starts a new document: it ignores the prompt, or writes nothing.",
    fix="Save the tokenizer with add_eos_token=False, and append EOS to the training texts instead.",
    spares="Encoders, encoder-decoders such as T5, classifiers and embedding models.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    follows=("no-vocabulary", "wrong-tokenizer"),
    applies=lambda case: case.generates and case.kind == "decoder",
    repairs="Takes EOS out of the post-processor.",
)
