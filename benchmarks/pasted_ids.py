"""How often Compare is right about which tokenizer makes sense of pasted IDs.

python benchmarks/pasted_ids.py FLORES_FOLDER GGUF_FOLDER [--fit]

The weights are fitted on FLORES' dev half and the first tokenizers. The score is taken on the devtest half
and other files, with further tokenizers that the fit never saw.
"""

import argparse
import json
import random
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from pydoc_data.topics import topics

from tokenloupe.compare import sense
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_tokenizer

LENGTHS = 6, 12, 25, 60, 200
RIVALS = 4  # other tokenizers that each list is decoded with
_CHAT = (
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>\n",
    "### Instruction:\n{}\n\n### Response:\n{}\n\n",
)


def tokenizers(gguf: Path) -> tuple[list[str], list[str]]:
    def packaged(package: str, path: str) -> str:
        return str(distribution(package).locate_file(f"{package}/{path}"))

    fitted = [
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "google-bert/bert-base-cased",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        str(gguf / "ggml-vocab-llama-spm.gguf"),
        str(gguf / "ggml-vocab-starcoder.gguf"),
        packaged("llama_models", "llama3/tokenizer.model"),
    ]
    unseen = [
        "google-bert/bert-base-uncased",
        "EleutherAI/pythia-70m",
        str(gguf / "ggml-vocab-deepseek-coder.gguf"),
        packaged("mistral_common", "data/tokenizer.model.v1"),
        packaged("dashscope", "resources/qwen.tiktoken"),
    ]
    return fitted, unseen


def corpora(flores: Path, half: str) -> dict[str, list[str]]:
    """Lines of each kind of text."""
    found = {path.stem: path.read_text("utf-8").splitlines(True) for path in sorted(flores.glob(f"*.{half}"))}
    own = slice(half == "dev", None, 2)
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[own]
    english = [line.strip() for line in found["eng_Latn"]]
    return found | {
        "code": [line for path in modules for line in path.read_text("utf-8").splitlines(True)],
        "chat": [_CHAT[at % 2].format(*english[at : at + 2]) for at in range(0, len(english) - 1, 3)],
        "manual": [line for name in sorted(topics)[own] for line in topics[name].splitlines(True)],
        "JSON": [
            json.dumps({"id": at, "query": line[:40], "size": len(line)}) for at, line in enumerate(english)
        ],
    }


def cases(loaded: list[Tokenizer], texts: dict[str, list[str]]) -> Iterator[tuple]:
    """A kind of text, its tokenizer, the IDs, and others that read them differently."""
    dice = random.Random(0)
    for own in loaded:
        for kind, lines in texts.items():
            for length in LENGTHS * 3:
                first = dice.randrange(len(lines) - 40)
                text = "".join(lines[first : first + 40])[dice.choice([0, 0, 20]) :][: 12 * length]
                # A third of the lists are two encodings joined, as a prompt and its answer often are.
                cut = dice.choice([0, 0, dice.randrange(2 * length)])
                head, tail = own.encode_ids([text[:cut], text[cut:]])
                ids = (head + tail)[:length]
                if len(ids) == length and ids.count(own.unknown_id) <= length / 10:
                    others = [each for each in loaded if each.bytes_of(ids) != own.bytes_of(ids)]
                    yield kind, own, ids, dice.sample(others, min(RIVALS, len(others)))


def fit(loaded: list[Tokenizer], texts: dict[str, list[str]]) -> None:
    from sklearn.linear_model import LogisticRegression

    rows, truths = [], []
    for _, own, ids, others in cases(loaded, texts):
        rows += [sense.signs(each, ids) for each in (own, *others)]
        truths += [True] + [False] * len(others)
    model = LogisticRegression(class_weight="balanced", max_iter=2000)
    model.fit([list(row.values()) for row in rows], truths)
    print("WEIGHTS =", dict(zip(rows[0], model.coef_[0].round(1).tolist(), strict=True)))
    print("BIAS =", round(model.intercept_[0], 1))


def score(loaded: list[Tokenizer], unseen: list[Tokenizer], texts: dict[str, list[str]]) -> None:
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for kind, own, ids, others in cases(loaded, texts):
        ours = sense.log_odds(own, ids)
        theirs = [sense.log_odds(each, ids) for each in others]
        groups = ["all", f"{len(ids):3} IDs", f"text: {kind}"] + ["unseen tokenizers"] * (own in unseen)
        for tally in map(tallies.__getitem__, groups):
            for place, odds in enumerate(theirs):
                best = sense.makes_sense({"own": ours, "other": odds})
                is_refused = sense.sense(ours) == "jumble"
                tally["right" if best == "own" else "wrong" if best or is_refused else "cannot tell"] += 1
                tally["fooled"] += sense.makes_sense({"one": odds, "other": theirs[place - 1]}) is not None
                tally["pairs"] += 1
    print(
        "| Lists | Pairs | Right | Cannot tell | Wrong | One of two wrong ones is named |\n|---|" + "--:|" * 5
    )
    for name, tally in sorted(tallies.items()):
        shares = (f"{tally[key] / tally['pairs']:.1%}" for key in ("right", "cannot tell", "wrong", "fooled"))
        print(f"| {name.strip()} | {tally['pairs']:,} | {' | '.join(shares)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flores", type=Path)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    fitted, unseen = tokenizers(arguments.gguf)
    loaded = list(map(load_tokenizer, fitted))
    if arguments.fit:
        fit(loaded, corpora(arguments.flores, "dev"))
    else:
        further = list(map(load_tokenizer, unseen))
        score(loaded + further, further, corpora(arguments.flores, "devtest"))


if __name__ == "__main__":
    main()
