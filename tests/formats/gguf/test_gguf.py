import struct

import gguf
import numpy as np
import pytest

from tokenizer_samples import write_gguf
from tokenloupe.core.errors import InputError
from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.formats.gguf import read_gguf
from tokenloupe.formats.gguf.header import HeaderGoesOn, parse_header
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer

Type = gguf.GGMLQuantizationType
ROWS = np.random.default_rng(0).normal(size=(40, 256)).astype(np.float32)
VOCABULARY = {
    "model": "llama",
    "tokens": [f"é{i}" for i in range(40)],
    "scores": [-float(i) for i in range(40)],
    "eos_token_id": 2,
}


def model(path, tensors=None, **options):
    return write_gguf(path, VOCABULARY, tensors=tensors or {"token_embd.weight": ROWS}, **options)


def packed(kind):
    """Arbitrary blocks, as the `gguf` package cannot make every kind; low bytes keep their scales finite."""
    shape = gguf.quant_shape_to_byte_shape(ROWS.shape, kind)
    return np.random.default_rng(1).integers(1, 60, shape, dtype=np.uint8)


def test_the_header_is_read_as_the_gguf_package_reads_it(tmp_path):
    tensors = {"token_embd.weight": ROWS[:, :3].copy(), "output_norm.weight": ROWS[0]}
    path = model(tmp_path / "m.gguf", tensors, metadata={"flag": True, "numbers": [1, -2]})
    ours, theirs = read_gguf(path), gguf.GGUFReader(path)
    expected = {key: field.contents() for key, field in theirs.fields.items() if not key.startswith("GGUF.")}
    assert {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in ours.metadata.items()} == expected
    assert [(name, entry.shape, entry.offset) for name, entry in ours.tensors.items()] == [
        (tensor.name, tensor.data.shape, tensor.data_offset) for tensor in theirs.tensors
    ]
    with pytest.raises(HeaderGoesOn):
        parse_header(path.read_bytes()[:200], path, ours.size)


@pytest.mark.parametrize(
    "kind", ["Q8_0", "Q4_0", "Q5_1", "Q2_K", "Q4_K", "Q6_K", "IQ4_XS", "IQ3_S", "MXFP4", "BF16"]
)
def test_rows_equal_the_gguf_packages(kind, tmp_path):
    path = model(tmp_path / "m.gguf", {"token_embd.weight": (packed(Type[kind]), Type[kind])})
    expected = gguf.dequantize(gguf.GGUFReader(path).tensors[0].data, Type[kind])
    checkpoint = load_checkpoint(path)
    matrix = checkpoint.embedding
    assert matrix.shape == (40, 256)
    np.testing.assert_array_equal(matrix.rows([39, 0, 7]), expected[[39, 0, 7]])
    np.testing.assert_array_equal(np.vstack([block for _, block in matrix.blocks()]), expected)
    assert matrix.rows([]).shape == (0, 256)
    assert any(kind in note for note in checkpoint.notes) == (kind != "BF16")


def test_neighbours_in_a_quantised_matrix(tmp_path):
    rows = ROWS.copy()
    rows[30] = rows[4] * 2 + 0.1
    path = model(tmp_path / "m.gguf", {"token_embd.weight": (gguf.quantize(rows, Type.Q4_0), Type.Q4_0)})
    assert nearest_to_rows(load_checkpoint(path).embedding, [4], 1)[0].ids.tolist() == [30]


def test_heads_and_kinds(tmp_path):
    tied = load_checkpoint(model(tmp_path / "tied"))
    assert (tied.tied, tied.kind, tied.config["vocab_size"], tied.config["eos_token_id"]) == (
        True,
        "decoder",
        40,
        2,
    )
    tensors = {
        "output.weight": -ROWS.astype(np.float16),
        "token_embd.weight": ROWS,
        "position_embd.weight": ROWS,
    }
    untied = load_checkpoint(model(tmp_path / "untied.gguf", tensors))
    np.testing.assert_allclose(untied.head.row(3), -untied.embedding.row(3), atol=2e-3)
    encoder = load_checkpoint(model(tmp_path / "encoder.gguf", architecture="bert"))
    assert (encoder.kind, encoder.has_head) == ("encoder", False)


def test_a_split_model_opens_from_any_part(tmp_path):
    model(tmp_path / "m.gguf", {"token_embd.weight": ROWS, "output.weight": -ROWS}, split_max_tensors=1)
    first, second = sorted(tmp_path.iterdir())
    np.testing.assert_array_equal(load_checkpoint(second).head.row(1), -ROWS[1])
    assert load_tokenizer(second).piece(1) == "é1"
    second.unlink()
    with pytest.raises(InputError, match=rf"{second.name}.*missing"):
        load_checkpoint(first)


def test_a_cut_download_keeps_its_vocabulary(tmp_path):
    path = model(tmp_path / "m.gguf", {"token_embd.weight": ROWS, "output.weight": ROWS})
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"cut short: it has 20\.0 kB of"):
        load_checkpoint(path)
    assert "cut short" in load_tokenizer(path).notes[0]


def test_a_vocabulary_alone_is_no_checkpoint(tmp_path):
    with pytest.raises(InputError, match="only a vocabulary"):
        load_checkpoint(write_gguf(tmp_path / "v.gguf", VOCABULARY))


def header(version=3, tensors=0, keys=1, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys) + rest


KEY = struct.pack("<Q", 1) + b"k"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (header(version=1), "version 1"),
        (header(version=3 << 24), "big-endian"),
        (header(tensors=2**60), "claims"),
        (header(rest=struct.pack("<Q", 2**62)), "cut short"),
        (header(rest=KEY + struct.pack("<IIQ", 9, 8, 2**50)), "cut short"),
        (header(rest=KEY + struct.pack("<IIQ", 9, 6, 2**50)), "cut short"),
        (header(rest=KEY + struct.pack("<IIQQ", 9, 8, 1, 2**64 - 1)), "cut short"),
        (header(rest=KEY + struct.pack("<IIQ", 9, 9, 1)), "unknown type"),
        (b"tjgg" + header(), "before GGUF"),
    ],
    ids=range(9),
)
def test_sizes_are_checked_before_anything_is_made(content, cause, tmp_path):
    (path := tmp_path / "m.gguf").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_gguf(path)
