"""Train the rows that tokenloupe added to the language model in this folder.

    pip install torch transformers peft
    python train_new_rows.py corpus.txt trained-model

Nothing else changes, unless you add --whole. That trains the layers too, as a new language needs.

The corpus has a document per line. Mix in some everyday text, or the new tokens may spread into it, and keep
some lines back for `tokenloupe evaluate`.
"""

import argparse
import json
import random
import shutil
from pathlib import Path

import peft
import torch
import transformers

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpus", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--length", type=int, default=128)
parser.add_argument("--rate", type=float, default=0.01, help="as a share of the rows' standard deviation")
parser.add_argument("--whole", action="store_true", help="train the layers too; 16 bytes for each weight")
parser.add_argument("--whole-rate", type=float, default=1e-4, help="the learning rate of the other weights")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
if options.out.exists():
    parser.error(f"{options.out} exists; choose a new folder")

here = Path(__file__).parent
manifest = here / "tokenloupe-manifest.json"
new_ids: list[int] = []
for batch in json.loads(manifest.read_bytes())["batches"]:
    if batch.get("renumbering"):
        unseen = {*new_ids, -1}
        new_ids = [i for i, old in enumerate(batch["renumbering"]["origins"]) if old in unseen]
    new_ids += [token["id"] for token in batch["tokens"]]
if not new_ids:
    parser.error("this model has no new rows left to train")
tokenizer = transformers.AutoTokenizer.from_pretrained(here)
device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
model = transformers.AutoModelForCausalLM.from_pretrained(here, dtype="auto")
stored = model.dtype
# float16 gradients underflow, and bfloat16 weights are too coarse for small steps.
model.to(device, torch.float32 if stored == torch.float16 or options.whole else stored)

embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
layers = [embedding] if head.weight is embedding.weight else [embedding, head]
names = [name for name, module in model.named_modules() if module in layers]
model = peft.get_peft_model(model, peft.TrainableTokensConfig(target_modules=names, token_indices=new_ids))
rows = [parameter for parameter in model.parameters() if parameter.requires_grad]
groups = [{"params": [p], "lr": options.rate * p.detach().std().item()} for p in rows]
if options.whole:
    tables = {id(layer.weight) for layer in layers}
    others = [p.requires_grad_() for p in model.parameters() if not p.requires_grad and id(p) not in tables]
    groups.append({"params": others, "lr": options.whole_rate})
optimiser = torch.optim.Adam(groups)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, options.steps)

start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
lines = [line for line in options.corpus.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
random.seed(options.seed)
for step in range(1, options.steps + 1):
    texts = tokenizer(random.choices(lines, k=options.batch), add_special_tokens=False).input_ids
    sequences = [torch.tensor([start, *ids][: options.length]) for ids in texts]
    labels = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-100).to(device)
    loss = model(input_ids=labels.clamp(min=0), attention_mask=labels >= 0, labels=labels).loss
    if not loss.isfinite():
        raise SystemExit(f"The loss diverged at step {step}. Nothing was written; lower --rate.")
    loss.backward()
    optimiser.step()
    schedule.step()
    optimiser.zero_grad()
    print(f"step {step}: loss {loss.item():.3f}", flush=True)

# The tokenizer's files are copied, not saved: saving through transformers can rewrite the pipeline.
shutil.copytree(here, options.out, ignore=shutil.ignore_patterns("*.safetensors*"))
model.merge_and_unload().to(stored).save_pretrained(options.out)
