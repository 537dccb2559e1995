"""Fine-tunes for Doctor's tests, made with the calls that users make: a real embedding under one layer."""

import copy
import json
import shutil
import warnings
from functools import cache

import real
import scratch
from tokenloupe.checks.case import Case
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.diagnose import run_check
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_checkpoint

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
PAIRS = [(f"What is {n} plus one?", f"It is {n + 1}, of course.") for n in range(12)]
_WIDTH = 128
_CUT_DOWN = (real.SMOL, real.SMOL_INSTRUCT, real.PYTHIA, real.DISTILGPT2, real.BERT)


def _auto_class(repo):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    others = {real.FLAN: transformers.AutoModelForSeq2SeqLM, real.BERT: transformers.AutoModelForMaskedLM}
    return others.get(repo, transformers.AutoModelForCausalLM)


def one_layer(repo):
    """The real model, cut down to its first layer."""
    options = {"num_layers": 1, "num_decoder_layers": 1} if repo == real.FLAN else {"num_hidden_layers": 1}
    return _auto_class(repo).from_pretrained(real.model_folder(repo), **options)


def base_folder(repo):
    """The publisher's files around the first 128 columns of the real rows, under one random layer."""
    folder = real.model_folder(repo)  # first, so that a test skips without it
    return _cut_down(repo.replace("/", " ")) if repo in _CUT_DOWN else folder


@scratch.once
def _cut_down(name):
    repo = name.replace(" ", "/")
    import torch
    import transformers

    source, folder = real.model_folder(repo), real.copy_model(repo, scratch.shared / "doctor" / repo)
    (folder / "model.safetensors").unlink()
    config = transformers.AutoConfig.from_pretrained(source)
    sizes = {"hidden_size": _WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config.update(sizes | ({"num_key_value_heads": 2} if config.model_type == "llama" else {}))
    torch.manual_seed(0)
    network, stored = _auto_class(repo).from_config(config), load_checkpoint(source)
    for layer, matrix in (
        (network.get_input_embeddings(), stored.embedding),
        (network.get_output_embeddings(), stored.head),
    ):
        layer.weight.data[:] = torch.from_numpy(matrix.widen(matrix.stored[:, :_WIDTH]))
    network.save_pretrained(folder)
    return folder


@cache
def _model(repo):
    return _auto_class(repo).from_pretrained(base_folder(repo))


def model(repo):
    return copy.deepcopy(_model(repo))


@cache
def _tokenizer(repo, **options):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(real.model_folder(repo), **options)


def tokenizer(repo, **options):
    return _tokenizer.__wrapped__(repo, **options) if options else copy.deepcopy(_tokenizer(repo))


def with_lora(network, **options):
    import peft

    target = "query_key_value" if network.config.model_type == "gpt_neox" else "q_proj"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return peft.get_peft_model(
            network,
            peft.LoraConfig(**{"r": 2, "target_modules": [target], "task_type": "CAUSAL_LM"} | options),
        )


def grow(network, words, texts, from_pieces=None):
    """Add tokens and resize. With `from_pieces`, a tokenizer without them, rows start from pieces."""
    import torch

    words.add_tokens(texts)
    rows = network.get_input_embeddings().weight.shape[0]
    if len(words) > rows:
        network.resize_token_embeddings(len(words), mean_resizing=False)
    layers = (network.get_input_embeddings(), network.get_output_embeddings())
    with torch.no_grad():
        for text in map(str, texts if from_pieces else ()):
            pieces = from_pieces(text, add_special_tokens=False).input_ids
            for layer in layers:
                layer.weight[words.convert_tokens_to_ids(text)] = layer.weight[pieces].mean(0)


def train(network, words, texts, steps, rate, collate=None):
    import torch

    torch.manual_seed(0)
    batch = collate or words(texts, return_tensors="pt", padding=len(texts) > 1)
    batch.setdefault("labels", batch["input_ids"])
    optimiser = torch.optim.Adam([weight for weight in network.parameters() if weight.requires_grad], rate)
    for _ in range(steps):
        optimiser.zero_grad()
        network(**batch).loss.backward()
        optimiser.step()


def edit_json(path, change=None, **values):
    content = json.loads(path.read_text(encoding="utf-8")) | values
    if change:
        change(content)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path.parent


def chats(pairs=PAIRS):
    return [
        {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]}
        for asked, answer in pairs
    ]


class Workshop:
    """Makes folders under `root`."""

    def __init__(self, root):
        self.root, self._made = root, 0

    def path(self, suffix=""):
        self._made += 1
        return self.root / f"made-{self._made}{suffix}"

    def stock(self, repo, words=None, **settings):
        """The publisher's files; with `words`, that tokenizer is saved in place of the publisher's."""
        folder = shutil.copytree(
            base_folder(repo), self.path(), ignore=shutil.ignore_patterns("*.safetensors")
        )
        (folder / "model.safetensors").symlink_to((base_folder(repo) / "model.safetensors").resolve())
        if words is not None:
            self.strip_tokenizer(folder)
            words.save_pretrained(folder)
        if settings:
            edit_json(folder / "tokenizer_config.json", **settings)
        return folder

    @staticmethod
    def strip_tokenizer(folder):
        for pattern in ("token*", "vocab.*", "merges.txt", "special_*", "*.model"):
            for file in folder.glob(pattern):
                file.unlink()
        return folder

    def save(self, network, words=None, repo=None):
        """With `repo`, the publisher's tokenizer files are copied instead of saved again."""
        folder = self.path()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            network.save_pretrained(folder)
        if words is not None:
            words.save_pretrained(folder)
        for file in real.model_folder(repo).glob("token*.json") if repo else ():
            shutil.copyfile(file, folder / file.name)
        return folder

    def data(self, rows):
        path = self.path(".jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return path

    def gguf(self, repo, change):
        """A vocabulary-only GGUF of a byte-level BPE, as llama.cpp's converter lays it out."""
        import gguf

        folder, path = real.model_folder(repo), self.path(".gguf")
        spec = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
        config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        tokens = sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].get)
        special = {entry["id"] for entry in spec["added_tokens"]}
        parts = {
            "pre": "smollm",
            "merges": [
                merge if isinstance(merge, str) else " ".join(merge) for merge in spec["model"]["merges"]
            ],
            "types": [3 if token_id in special else 1 for token_id in range(len(tokens))],
        }
        change(parts)
        writer = gguf.GGUFWriter(path, "llama")
        writer.add_tokenizer_model("gpt2")
        writer.add_token_list(tokens)
        writer.add_token_types(parts["types"])
        writer.add_eos_token_id(tokens.index(config["eos_token"]))
        writer.add_chat_template(config["chat_template"])
        if parts["pre"]:
            writer.add_tokenizer_pre(parts["pre"])
        if parts["merges"]:
            writer.add_token_merges(parts["merges"])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return path


def request(model, base=None, tokenizer=None, data=None, **options):
    def source(value):
        return value and str(base_folder(value) if value in real.MODELS else value)

    return DoctorRequest(
        source(model), source(base), source(tokenizer), data and DataSource(str(data)), **options
    )


def outcome(code, *arguments, cross_check=False, **options):
    """What one check says: a `Problem`, `Skipped` or None. Running all the others would only cost time."""
    sources = Sources(request(*arguments, **options), cross_check)
    sources.read_data()
    case, check = Case(sources), all_checks()[code]
    return run_check(check, case) if check.applies(case) else None


def found(code, severity, *arguments, **options):
    problem = outcome(code, *arguments, **options)
    assert getattr(problem, "severity", problem) == severity, problem
    assert problem.message.endswith((".", "”.")), problem.message
    return problem


def quiet(code, *arguments, **options):
    problem = outcome(code, *arguments, **options)
    assert problem is None, problem
