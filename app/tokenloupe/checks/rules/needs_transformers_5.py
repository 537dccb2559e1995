from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import table


def find(case: Case) -> Problem | None:
    config, found = case.tokenizer.config, []
    if config.get("tokenizer_class") == "TokenizersBackend":
        found.append(("tokenizer_class", "TokenizersBackend", "PreTrainedTokenizerFast"))
    if isinstance(config.get("extra_special_tokens"), list):
        found.append(("extra_special_tokens", "a list", "the same list, named additional_special_tokens"))
    if not found:
        return None
    return Problem(
        "info",
        "transformers 4 cannot load this tokenizer: "
        f"{' and '.join(f'{key} is {value}' for key, value, _ in found)}.",
        evidence=(table("tokenizer_config.json", ["Setting", "Is", "For version 4"], found),),
    )


CHECK = Check(
    code="needs-transformers-5",
    title="The tokenizer needs transformers 5",
    means="tokenizer_config.json names the class TokenizersBackend, or holds a list in extra_special_tokens.",
    matters="Servers and converters that are still on transformers 4 fail to load it.",
    fix="Upgrade the server, or name the class PreTrainedTokenizerFast and the list "
    "additional_special_tokens.",
    spares="It is only information.",
    find=find,
    symptoms=(Symptom.SERVED,),
)
