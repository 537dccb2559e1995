"""The figures of docs/meaning.md: `python benchmarks/expansion_quality.py [agreement] [answers] [bits]`.

Models are expanded through the public API. Answers and bits per byte are then measured on the written
folders with transformers alone, so that tokenloupe does not judge itself. Nothing was tuned on these terms.
"""

import math
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import SHARED_DATA
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokenloupe
from tokenloupe.core.matrix import unit_rows
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer

SMOL, CHAT = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2, DISTILGPT2, PYTHIA = "openai-community/gpt2", "distilbert/distilgpt2", "EleutherAI/pythia-70m"
JUDGES = {
    SMOL: GPT2,
    "HuggingFaceTB/SmolLM2-360M-Instruct": GPT2,
    DISTILGPT2: SMOL,
    PYTHIA: SMOL,
    "google-bert/bert-base-uncased": GPT2,
}
QUESTIONS = {
    "clavicle": "How long does a broken clavicle take to heal?",
    "amoxicillin": "Should I take amoxicillin with food?",
    "Reykjavik": "What is the weather like in Reykjavik?",
    "PostgreSQL": "How do I back up a PostgreSQL database?",
    "gazpacho": "What goes into gazpacho?",
    "Rachmaninoff": "What did Rachmaninoff compose?",
    "solar panel": "How much power does a solar panel make?",
    "annuity": "Why would a retiree buy an annuity?",
    "IPv6": "Is IPv6 faster than what came before?",
    "harpsichord": "How does a harpsichord make its sound?",
    "collateralization": "Why would a bank insist on collateralization?",
    "coral bleaching": "What causes coral bleaching?",
}
ICD = SHARED_DATA / "icd10cm/descriptions.txt"
TUNED_WORDS, TUNED_ICD_WORDS = 300, 100  # the first so many were used to choose the blends


def agreement(model: str, judge: str, init: str) -> float:
    """The share of a new row's ten neighbours that are among the hundred of the judge's trained token."""
    theirs, own = load_tokenizer(judge), set(load_tokenizer(model).all_bytes)
    texts = [theirs.text(i) or "" for i in range(theirs.size)]
    ids = [i for i, t in enumerate(texts) if t[:1] == " " and t[1:].isalpha() and t.islower() and len(t) > 5]
    ids = [i for i in ids if texts[i].encode() not in own]
    random.Random(0).shuffle(ids)
    ids = ids[TUNED_WORDS : TUNED_WORDS + 150]
    rows = load_checkpoint(judge).embedding.rows(range(theirs.size))
    rows = unit_rows(rows - rows.mean(axis=0))
    near = {
        texts[i].strip(): {texts[j].strip().lower() for j in np.argsort(-rows @ rows[i])[1:101]} for i in ids
    }
    tokens = tokenloupe.expand(model, list(near), init=init).tokens
    return float(np.mean([n.text.strip().lower() in near[t.term] for t in tokens for n in t.neighbours]))


@contextmanager
def expanded(model: str, terms: list[Any], **options: Any) -> Iterator[tuple[str, str]]:
    """The written folder, and a line on how it went."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        result = tokenloupe.expand(model, terms, out=Path(folder, "model"), **options)
        statuses = [meaning.status for meaning in result.meanings]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in sorted(set(statuses)))
        yield str(result.out), f"{counts}; {time.perf_counter() - started:.0f} s"


def load(model: str) -> tuple[Any, Any]:
    return AutoTokenizer.from_pretrained(model), AutoModelForCausalLM.from_pretrained(
        model, dtype=torch.float32
    )


@torch.no_grad()
def answer_kl(model: str, folder: str) -> tuple[float, list[str]]:
    """Along the original's 28 greedy tokens, with a new token counted towards its first piece."""
    (old, before), (new, after) = load(model), load(folder)
    firsts = [old.encode(new.decode(i), add_special_tokens=False)[0] for i in range(len(old), len(new))]
    drifts, answers = [], []

    def answer(tokenizer: Any, network: Any, prompt: str) -> str:
        ids = torch.tensor([tokenizer.encode(prompt)])
        written = network.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=28, do_sample=False
        )
        return tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True)

    def predictions(tokenizer: Any, network: Any, text: str) -> dict[int, Any]:
        ids = tokenizer.encode(text)
        ends = accumulate(len(piece) for piece in tokenizer.convert_ids_to_tokens(ids))
        return dict(zip(ends, network(torch.tensor([ids])).logits[0].softmax(-1), strict=True))

    for question in QUESTIONS.values():
        messages = [{"role": "user", "content": question}]
        prompt = old.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        text, start = prompt + answer(old, before, prompt), len("".join(old.tokenize(prompt)))
        wanted, given = predictions(old, before, text), predictions(new, after, text)
        shared = [end for end in wanted if end in given and end >= start][:-1]
        p, q = (torch.stack([each[end] for end in shared]) for each in (wanted, given))
        q = q[:, : len(old)].index_add(1, torch.tensor(firsts), q[:, len(old) : len(new)])
        drifts.append((p * (p.clamp(min=1e-30).log() - q.clamp(min=1e-30).log())).sum(1).mean().item())
        answers.append(answer(new, after, prompt))
    return float(np.mean(drifts)), answers


@torch.no_grad()
def bits(model: str, lines: list[str]) -> float:
    tokenizer, network = load(model)
    start, nats = tokenizer.bos_token_id, 0.0
    for ids in tokenizer(lines, add_special_tokens=False).input_ids:
        tokens = torch.tensor([[start, *ids]])
        nats += network(tokens, labels=tokens).loss.item() * len(ids)
    return nats / math.log(2)


def report_agreement() -> None:
    for model, judge in JUDGES.items():
        shares = (f"{init} {agreement(model, judge, init):.0%}" for init in ("weighted", "reading"))
        print(f"Agreement, {model}: {', '.join(shares)}", flush=True)


def report_answers() -> None:
    ways: dict[str, dict[str, Any]] = {
        "weighted": {"init": "weighted"},
        "reading": {"init": "reading"},
        "default": {},
        "refine": {"refine": True},
    }
    for name, options in ways.items():
        with expanded(CHAT, list(QUESTIONS), **options) as (folder, outcome):
            drift, answers = answer_kl(CHAT, folder)
        repeats = max(text.lower().count(term.lower()) for term, text in zip(QUESTIONS, answers, strict=True))
        print(f"Answer KL, {name}: {drift:.3f}; a term comes {repeats} times at most; {outcome}", flush=True)


def report_bits() -> None:
    """The words are mined from the corpus, but nothing is trained on it."""
    held_out = list(read_corpus(DataSource(str(ICD))).held_out)
    for model in (DISTILGPT2, PYTHIA, SMOL):
        terms = [each.term for each in tokenloupe.mine_terms(model, ICD, 200).candidates[TUNED_ICD_WORDS:]]
        lines = [line for line in held_out if any(f" {term.text}" in line for term in terms)]
        lines = random.Random(0).sample(lines, 150)
        original = bits(model, lines)
        for name, minutes in (("weighted", 0), ("reading", 0), (None, None)):
            with expanded(model, terms, init=name, budget=minutes) as (folder, outcome):
                change = bits(folder, lines) / original - 1
            print(f"Bits per byte, {model}, {name or 'default'}: {change:+.1%}; {outcome}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("agreement", "answers", "bits"):
        {"agreement": report_agreement, "answers": report_answers, "bits": report_bits}[part]()
