"""The built-in model as servers get it: a tiny GGUF that llama.cpp and Ollama can run, and Modelfiles."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import gguf
import numpy as np

from doctor_workshop import CHATML, edit_json
from tokenloupe.checks.case import Case
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.diagnose import run_check
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.sources import Sources
from tokenloupe.formats.data import DataSource
from tokenloupe_resources import ROOT

EXAMPLE = ROOT / "example" / "model"
GO_CHATML = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
GO_LLAMA = (
    "{{ range .Messages }}<|start_header_id|>{{ .Role }}<|end_header_id|>\n\n{{ .Content }}<|eot_id|>"
    "{{ end }}<|start_header_id|>assistant<|end_header_id|>\n\n"
)


def model_copy(folder, template=CHATML):
    return edit_json(shutil.copytree(EXAMPLE, folder) / "tokenizer_config.json", chat_template=template)


def write_gguf(path, template=CHATML, eos=2, adds_bos=False, change=lambda tokens: None):
    vocabulary = json.loads((EXAMPLE / "tokenizer.json").read_text("utf-8"))["model"]
    tokens = sorted(vocabulary["vocab"], key=vocabulary["vocab"].get)
    change(tokens)
    width = 32
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_block_count(1)
    writer.add_feed_forward_length(width)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if token_id < 3 else 1 for token_id in range(len(tokens))])
    writer.add_token_merges([" ".join(pair) for pair in vocabulary["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(eos)
    writer.add_add_bos_token(adds_bos)
    if template:
        writer.add_chat_template(template)
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd": (len(tokens), width)} | {f"blk.0.{name}": (width, width) for name in square}
    shapes |= dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (width,))
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(size=shape).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_modelfile(path, origin, template=GO_CHATML, stop="<|im_end|>", more=""):
    lines = [
        f"FROM {origin}",
        template and f'TEMPLATE """{template}"""',
        stop and f"PARAMETER stop {stop}",
        more,
    ]
    path.write_bytes("\n".join(filter(None, lines)).encode())
    return path


def write_chat(path, *messages, **fields):
    """Texts alternate between the user and the assistant; a dict is a whole message."""
    turns = [
        each if isinstance(each, dict) else {"role": ("user", "assistant")[place % 2], "content": each}
        for place, each in enumerate(messages)
    ]
    path.write_text(json.dumps({"messages": turns, **fields}) + "\n")
    return path


def asking(model, data=None, **options):
    texts = {name: str(value) for name, value in options.items() if value}
    return DoctorRequest(str(model), data=data and DataSource(str(data)), **texts)


def checked(model, **options):
    """What the check says: a `Problem`, `Skipped` or None."""
    return run_check(all_checks()["served-differently"], Case(Sources(asking(model, **options))))


@contextmanager
def mock_server(answer):
    """`answer(path, body)` gives a status, and JSON or a place to redirect to. Yields address and log."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = answer(self.path, json.loads(body or "null"))
            self.send_response(status)
            if status == 302:
                self.send_header("Location", content)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def like_vllm(prompt):
    """vLLM's documented /version, /v1/models and /tokenize. `prompt` makes IDs of messages."""

    def answer(path, body):
        if path == "/tokenize" and body["model"] == "mine" and body["add_generation_prompt"]:
            ids = prompt(body["messages"])
            return 200, {"count": len(ids), "max_model_len": 2048, "tokens": ids}
        known = {
            "/version": {"version": "0.15.0"},
            "/v1/models": {"object": "list", "data": [{"id": "mine"}]},
        }
        return (200, known[path]) if path in known else (404, {"detail": "Not Found"})

    return answer
