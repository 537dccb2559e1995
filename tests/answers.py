"""What a written model says under plain transformers."""

import torch
import transformers


def load(folder):
    network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(folder), network


def answer(folder, question):
    tokenizer, network = load(folder)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    written = network.generate(**prompt, max_new_tokens=28, do_sample=False)[0, prompt.input_ids.shape[1] :]
    return tokenizer.decode(written, skip_special_tokens=True).strip()
