from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import Evidence, contrast, table
from tokenloupe.checks.probes import Disagreement, disagreements, probe_texts
from tokenloupe.core.display import show_text


def find(case: Case) -> Problem | None:
    metadata = case.gguf
    if metadata.get("tokenizer.ggml.model") != "gpt2":
        return None
    name, merges = metadata.get("tokenizer.ggml.pre"), len(metadata.get("tokenizer.ggml.merges", ()))
    stored = [("tokenizer.ggml.pre", str(name or "missing")), ("tokenizer.ggml.merges", f"{merges:,} merges")]
    evidence: list[Evidence] = [table("In the file", ["Key", "Value"], stored)]
    if not merges:
        return Problem(
            "error",
            "This BPE vocabulary has no merges, so llama.cpp refuses to load it.",
            evidence=tuple(evidence),
        )
    tokenizer, base, texts = case.tokenizer, case.base_reference, probe_texts(case)
    found: list[Disagreement] = []
    if base and base.difference.keeps_ids:
        one_sided = {*base.difference.new} | (tokenizer.added.keys() ^ base.tokenizer.added.keys())
        if found := disagreements(tokenizer, base.tokenizer, texts, one_sided):
            sides = ("the base", base.tokenizer, found[0].other_ids), ("the GGUF", tokenizer, found[0].ids)
            evidence.insert(0, contrast("One text, both tokenizers", found[0].text, *sides))
    differs = f" {len(found)} of {len(texts)} probe texts get other IDs than with the base." if found else ""
    if name in (None, "", "default"):
        message = (
            f"The pre-tokenizer is {name or 'missing'}, so llama.cpp splits text with a generic "
            f"pattern.{differs}"
        )
        return Problem(error_if(not name or found), message, evidence=tuple(evidence))
    if found:
        message = f"The pre-tokenizer “{show_text(str(name))}” is unlike the base's.{differs}"
        return Problem(error_if(len(found) > 2), message, evidence=tuple(evidence))
    return None


CHECK = Check(
    code="gguf-pre-tokenizer",
    title="The GGUF splits text with the wrong pattern",
    means="A BPE GGUF names no pre-tokenizer, the default one or one that splits unlike the base's, or "
    "it has no merges.",
    matters="Numbers, code and punctuation get other IDs than in training, and quality drops without "
    "an error.",
    fix="Convert again with a current llama.cpp, from a folder that holds the base's tokenizer.json.",
    spares="SentencePiece and WordPiece GGUFs, which need no pre-tokenizer.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.GARBAGE),
    applies=lambda case: bool(case.gguf),
)
