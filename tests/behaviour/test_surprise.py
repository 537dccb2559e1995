import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from behaviour_cases import (
    CHAT,
    TEXT,
    TOY,
    bits_of,
    copy_of_toy,
    log_probabilities,
    plain,
    trained,
    write_chats,
)
from tiny_checkpoints import write_model
from tiny_families import add_tokens, save_tiny
from tokenloupe.api.behaviour import rank_samples, surprise, write_answers
from tokenloupe.api.doctor import diagnose
from tokenloupe.api.reports import write_report
from tokenloupe.behaviour import scoring
from tokenloupe.behaviour.base import find_base
from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer import model_folder


@pytest.fixture(scope="module")
def other_family(tmp_path_factory):
    """The toy's weights under a tokenizer that knows fewer merges, with another template."""
    folder = tmp_path_factory.mktemp("family") / "other"
    spec = load_tokenizer(TOY).spec["model"]
    template = "{% for m in messages %}### {{ m.role }}: {{ m.content }}<|endoftext|>{% endfor %}"
    vocab = dict(spec["vocab"])
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    model = spec | {"merges": spec["merges"][:300], "vocab": vocab}
    return copy_of_toy(folder, tokenizer={"model": model}, tokenizer_config={"chat_template": template})


def test_the_command_gives_the_bits_and_kl_of_transformers(cli):
    tuned = trained("sound")
    tokens = cli("surprise", tuned, "--against", TOY, "--text", TEXT, "--json").json["tokens"]
    ids = [token["id"] for token in tokens]
    assert "".join(token["text"] for token in tokens) == TEXT
    assert (tokens[0]["bits"], tokens[0]["kl"]) == (None, None)
    p, q = (log_probabilities(plain(each), ids)[:-1] for each in (tuned, TOY))
    assert [token["bits"] for token in tokens[1:]] == pytest.approx(bits_of(plain(tuned), ids), abs=1e-3)
    assert [token["kl"] for token in tokens[1:]] == pytest.approx(
        (p.exp() * (p - q)).sum(1).tolist(), abs=1e-3
    )
    assert [token["stop"] for token in tokens[1:]] == pytest.approx(
        p[:, [0, 2]].exp().sum(1).tolist(), abs=1e-4
    )
    assert "·hospital" in cli("surprise", tuned, "--against", TOY, "--text", TEXT, "--answer", 2).out


def test_a_conversation_has_the_templates_ids_and_loss_on_the_answer(cli, tmp_path):
    from transformers import AutoTokenizer

    (path := tmp_path / "chat.json").write_text(json.dumps(CHAT))
    tokens = cli("surprise", TOY, "--messages", path, "--json").json["tokens"]
    expected = AutoTokenizer.from_pretrained(model_folder(TOY)).apply_chat_template(CHAT)["input_ids"]
    assert [token["id"] for token in tokens] == expected
    assert "".join(token["text"] for token in tokens if token["loss"]) == CHAT[1]["content"] + "<|im_end|>"
    assert {token["kl"] for token in tokens} == {None}


def test_two_tokenizers_are_compared_in_bits_per_byte_on_the_same_text(other_family):
    found = surprise(TOY, "I " + TEXT + " é🦜", against=other_family)
    assert {token.kl for token in found.tokens} == {None} and "no KL" in found.notes[-1]
    assert len(found.other.ids) > len(found.model.ids)
    size = len(f" {TEXT} é🦜".encode())
    expected = [sum(bits_of(plain(TOY), track.ids)) / size for track in found.tracks]
    assert found.bits_per_byte == pytest.approx(expected, abs=1e-3)


def test_another_family_reads_a_conversation_through_its_own_template(other_family):
    found = surprise(TOY, messages=CHAT, against=other_family)
    tokenizer = load_tokenizer(other_family)
    assert tokenizer.decode(found.other.ids).startswith("### user: What")
    counted = np.repeat(found.region_loss, np.diff(found.regions.edges[1]))
    assert tokenizer.decode(found.other.ids[counted]).strip() == CHAT[1]["content"]
    assert found.other.label(found.other.answer_ends[0]) == "<|endoftext|>"


def test_a_base_with_fewer_rows_has_a_kl_until_a_new_token_is_read(tmp_path):
    folder = copy_of_toy(tmp_path / "grown")
    add_tokens(folder, "<tool>")
    (network := plain(TOY)).resize_token_embeddings(len(load_checkpoint(TOY).embedding) + 1)
    network.save_pretrained(folder)
    assert surprise(folder, TEXT, against=TOY).mean_kl == pytest.approx(0, abs=1e-5)
    assert surprise(folder, TEXT + "<tool>", against=TOY).mean_kl is None


def test_a_text_past_the_context_is_all_scored_and_its_first_screen_comes_first():
    scored = []
    with progress.listen(on_partial=lambda early: scored.append(np.isfinite(early.model.bits).sum())):
        found = surprise(TOY, TEXT * 50)
    assert scored[:2] == [0, scoring.FIRST_SCREEN - 1]
    bits = [token.bits for token in found.tokens[1:]]
    assert bits[:255] == pytest.approx(bits_of(plain(TOY), found.model.ids[:256]), abs=1e-3)
    assert None not in bits and "reads 256 tokens at once" in found.notes[0]


def test_an_id_without_a_row_is_named_and_what_precedes_it_is_scored(tmp_path):
    add_tokens(folder := copy_of_toy(tmp_path / "careless"), "<tool>")
    found = surprise(folder, "The doctors<tool> said")
    assert "index error" in found.verdict.sentence and "6,144" in found.verdict.sentence
    assert [token.bits is not None for token in found.tokens][-3:] == [True, False, False]


def test_verdicts_name_the_symptom(tmp_path):
    deaf = copy_of_toy(tmp_path / "deaf", generation_config={"eos_token_id": 1})
    assert "expects <|im_end|>, which is no stop token" in surprise(deaf, messages=CHAT).verdict.sentence
    assert "empty answer" in surprise(trained("empty"), messages=CHAT).verdict.sentence
    assert "exactly as" in surprise(deaf, TEXT, against=TOY).verdict.sentence
    assert surprise(TOY, messages=CHAT).verdict.tone == ""
    (network := plain(TOY)).model.norm.weight.data[0] = torch.nan
    network.save_pretrained(deaf)
    assert "computes NaN" in surprise(TOY, TEXT, against=deaf).verdict.sentence


def test_what_cannot_be_scored_gets_one_message(cli, tmp_path):
    tensors = {"model.embed_tokens.weight": np.ones((96, 16), np.float32)}
    custom = write_model(tmp_path / "custom", tensors, model_type="x", auto_map={}, tie_word_embeddings=True)
    for model, text, words in (
        (save_tiny("BertForMaskedLM", tmp_path / "bert"), TEXT, "fills in a masked word"),
        (custom, TEXT, "never runs that"),
        (TOY, "", "no tokens"),
    ):
        run = cli("surprise", model, "--text", text, "--json")
        assert (run.code, run.out) == (2, "") and words in run.err


def test_answers_are_those_of_generate_and_say_why_they_ended(tmp_path):
    tuned, early = trained("sound"), []
    deaf = shutil.copytree(tuned, tmp_path / "deaf")
    (deaf / "generation_config.json").write_text('{"eos_token_id": 0}')
    with progress.listen(on_partial=early.append):
        cut, stopped = write_answers(deaf, messages=CHAT, against=tuned, max_new_tokens=12).answers
    prompt = "<|im_start|>user\nWhat is a hospital?<|im_end|>\n<|im_start|>assistant\n"
    ids = torch.tensor(load_tokenizer(TOY).encode_ids([prompt]))
    assert list(stopped.ids) == plain(tuned).generate(ids, max_new_tokens=12)[0, ids.shape[1] :].tolist()
    assert (stopped.text, stopped.ending, cut.ending) == ("it is a thing", "stopped", "limit")
    assert "wrote <|im_end|>, but stops only on <|endoftext|>" in cut.why
    assert {len(each.answers[0].ids) for each in early} >= set(range(1, 13))


def test_ranking_finds_the_odd_sample_and_agrees_with_scoring_it_alone(tmp_path, cli):
    answers = ["it is a thing"] * 5 + ["zebra quartz 77", "it is a place"]
    data, tuned = write_chats(tmp_path / "train.jsonl", answers), trained("sound")
    ranking = rank_samples(tuned, data, against=TOY, loss="assistant")
    assert [sample.place for sample in ranking.samples[:2]] == [5, 6]
    alone = surprise(tuned, data=data, sample=5, against=TOY, loss="assistant")
    worst = ranking.samples[0]
    assert (worst.bits, worst.other_bits, worst.kl) == pytest.approx((*alone.costs, alone.mean_kl), abs=1e-3)
    assert ranking.tokens[0].worst_sample in (5, 6)
    assert sum(token.count for token in ranking.tokens) == sum(sample.tokens for sample in ranking.samples)
    assert "drawn from 7" in cli("surprise", tuned, "--data", data, "--limit", 3, "--json").json["verdict"]
    assert "no sample 9" in cli("surprise", tuned, "--data", data, "--sample", 9).err


def test_reports_quote_only_when_asked(tmp_path):
    data = write_chats(tmp_path / "train.jsonl", ["the secret hospital", "it is a thing"])
    results = [
        surprise(trained("sound"), data=data, against=TOY),
        write_answers(TOY, "the secret secret secret", max_new_tokens=3),
        rank_samples(TOY, data, against=trained("sound")),
    ]
    for quote in (False, True):
        write_report(results, tmp_path / "report.html", quote_data=quote)
        written = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "The worst samples" in written and ("secret" in written, "hospital" in written) == (
            quote,
            quote,
        )


@pytest.mark.parametrize(
    ("name", "contents", "base"),
    [
        ("README.md", "---\nbase_model: org/base\n---\nbase_model: not/this", "org/base"),
        ("README.md", "---\nbase_model:\n- org/base\n---\n", "org/base"),
        ("README.md", "---\nbase_model: [org/one, org/two]\n---\n", None),
        ("README.md", "---\n[\n---\n", None),
        ("axolotl.yml", "base_model: org/base\ndatasets: []", "org/base"),
        ("run.yaml", "model_name_or_path: org/base", "org/base"),
        ("config.json", '{"_name_or_path": "org/base"}', "org/base"),
        ("config.json", '{"_name_or_path": "/gone/for/good"}', None),
        ("config.json", '{"_name_or_path": "run"}', None),
        ("tokenloupe-manifest.json", '{"batches": [{"source": {"name": "o/b", "revision": "1"}}]}', "o/b@1"),
    ],
)
def test_the_base_is_what_the_runs_files_name(name, contents, base, tmp_path):
    (tmp_path / "run" / "checkpoint-5").mkdir(parents=True)
    (tmp_path / "run" / "config.json").write_text("{}")
    (tmp_path / "run" / name).write_text(contents)
    assert find_base(str(tmp_path / "run")) == find_base(str(tmp_path / "run" / "checkpoint-5")) == base


def test_the_base_runs_by_default_but_is_never_downloaded_unasked(tmp_path, cli):
    import peft

    base = copy_of_toy(tmp_path / "base")
    config = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    peft.get_peft_model(plain(base), config).save_pretrained(tmp_path / "lora")
    found = surprise(tmp_path / "lora", TEXT)
    assert found.other.source == base and found.mean_kl > 1e-4
    assert cli("surprise", tmp_path / "lora", "--alone", "--text", TEXT, "--json").json["against"] is None
    (tmp_path / "base" / "README.md").write_text("---\nbase_model: org/absent\n---\n")
    found = surprise(base, TEXT)
    assert found.other is None and "org/absent, is not on this machine" in found.notes[0]


def test_an_expansion_runs_against_its_origin(tmp_path, cli):
    base = copy_of_toy(tmp_path / "base")
    (terms := tmp_path / "terms.txt").write_text("hypertension\n")
    assert cli("expand", base, "--terms", terms, "--init", "mean", "--out", tmp_path / "out").code == 0
    found = surprise(tmp_path / "out", "He has hypertension now")
    assert found.other.name == "base" and len(found.model.ids) < len(found.other.ids)


def test_a_generation_config_without_a_stop_token_does_not_fall_back(tmp_path):
    folder = shutil.copytree(trained("sound"), tmp_path / "endless")
    (folder / "generation_config.json").write_text('{"do_sample": false}')
    assert plain(folder).generation_config.eos_token_id is None
    assert "no stop token" in surprise(folder, messages=CHAT).verdict.sentence
    assert "stop-token-mismatch" in [each.code for each in diagnose(folder, quick=True).findings]


def test_tensors_that_would_load_as_noise_are_not_scored(tmp_path):
    folder = tmp_path / "holed"
    copy_of_toy(folder)
    stored = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    name = next(name for name in stored if name.endswith("1.self_attn.q_proj.weight"))
    rest = {key: value for key, value in stored.items() if key != name}
    for tensors in (rest, rest | {name.replace(".weight", ".base_layer.weight"): stored[name]}):
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        with pytest.raises(InputError, match="fill with noise"):
            surprise(folder, TEXT)
        assert diagnose(folder).findings[0].code == "config-size"


def test_a_ranked_sample_is_quoted_in_whole_characters(tmp_path):
    ranking = rank_samples(TOY, write_chats(tmp_path / "chats.jsonl", ["Привет"]))
    assert ranking.samples[0].excerpt == "Привет<|im_end|>"
