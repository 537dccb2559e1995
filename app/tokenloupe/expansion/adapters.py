"""Going on from an expanded model with a PEFT adapter, and a control adapter on the original."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from tokenloupe.core.errors import InputError, blame
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.control import Control, control_name
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.pair import open_pair
from tokenloupe.expansion.passages import choose_passages
from tokenloupe.expansion.training import Settings, Training, training_bytes
from tokenloupe.formats.data import DataSource, read_documents
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.writer import atomic_folder, check_output, json_text, model_folder, tokenizer_files
from tokenloupe.inference.training.steps import schedule

AdapterKind = Literal["lora", "prefix"]
CONTROL_FOLDER = "tokenloupe/control"
_RECORD, _VERSION = "tokenloupe/training.json", 1


@dataclass(frozen=True)
class TrainedAdapter:
    out: str
    training: Training
    reload_gap: float  # the largest difference in logits after plain PEFT reloaded it


def adapter_folder(out: Path, kind: str) -> Path:
    """Beside the expanded model: inside it, transformers would load the adapter unasked."""
    real = out.expanduser().resolve()
    return real.with_name(f"{real.name}-{kind}")


def check_adaptable(model: str, kind: str, out: Path) -> None:
    if kind not in ("lora", "prefix"):
        raise InputError(kind, "There is no such adapter.", "Use lora or prefix.")
    if load_checkpoint(model).kind != "decoder":
        raise InputError(
            model, "Adapters are trained only for models that continue text.", "Train only the new rows."
        )
    check_output(out)


def adapter_training(source: str) -> Training | None:
    if not (path := model_folder(source) / _RECORD).is_file():
        return None
    record = read_json_object(path)
    with blame(path, "It is not a record of training that this tokenloupe reads", "Restore or remove it."):
        if record["version"] != _VERSION:
            raise ValueError(f"it has version {record['version']}")
        return Training.from_json(record["training"])


def train_adapter(
    base: str, expanded: str, data: DataSource, kind: AdapterKind, settings: Settings, seed: int, out: Path
) -> TrainedAdapter:
    from tokenloupe.inference import judging, scoring
    from tokenloupe.inference.network import load_network
    from tokenloupe.inference.training import adapters

    started, pair = time.monotonic(), open_pair(base, expanded)
    check_adaptable(expanded, kind, out)
    settings.check()
    corpus = read_corpus(data)
    if not (texts := choose_passages(corpus.mining, pair.new, pair.old.size, settings.corpus_passages, seed)):
        raise InputError(data.path, "None of the new terms occurs in it.", "Choose a corpus with them.")
    is_split = bool(corpus.held_out)
    # Everyday text among the passages keeps the adapter from forgetting it.
    general = list(read_documents(GENERAL.data))
    mixed = [*texts, *general[: 1 + len(texts) // 4]]
    steps = schedule([len(ids) + 1 for ids in pair.new.encode_ids(mixed)], settings.epochs, seed)

    def run(is_control: bool, folder: Path) -> tuple[tuple[float, ...], list[int], object]:
        source, tokenizer = (base, pair.old) if is_control else (expanded, pair.new)
        network = load_network(source, training_bytes(pair.after))
        for batch in pair.batches if is_control else ():
            if (path := model_folder(expanded) / control_name(batch.tokens_before)).is_file():
                judging.set_rows(network, (control := Control.read(path)).ids, control, pair.old.size)
        start = scoring.start_id(network, pair.old)
        sequences = [[start, *ids] for ids in tokenizer.encode_ids(mixed)]
        opening = [start, *pair.old.encode_ids(general[:1])[0]]
        adapted = adapters.adapt(network, kind, () if is_control else pair.new_ids, opening, seed)
        stage = "Training the adapter's control" if is_control else "Training the adapter"
        losses = adapters.train(
            adapted, kind, sequences, steps, settings.rate, stage, len(steps) * (not is_control)
        )
        name = source if is_control else str(model_folder(source).resolve())
        return losses, sequences[0], adapters.save(adapted, folder, name, sequences[0])

    with atomic_folder(out) as draft:
        losses, probe, logits = run(False, draft)
        gap = adapters.check_reload(network := load_network(expanded), draft, probe, logits)
        device = network.device.type
        del network
        control_losses = run(True, draft / CONTROL_FOLDER)[0]
        seconds = round(time.monotonic() - started, 1)
        training = Training(kind, settings, len(texts), device, seconds, losses, control_losses, (), is_split)
        files = tokenizer_files(pair.new) | {
            _RECORD: json_text({"version": _VERSION, "training": asdict(training)}).encode()
        }
        for name, content in files.items():
            if content is not None:
                (draft / name).write_bytes(content)
    return TrainedAdapter(str(out.expanduser().resolve()), training, gap)
