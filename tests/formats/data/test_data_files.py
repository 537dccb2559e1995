"""Every way of saving the same documents gives the same documents."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from real import shared_data
from tokenloupe.core import notes
from tokenloupe.core.chat import Chat
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataReader, DataSource, preview_data, read_documents, stream

TEXTS = ["Café au lait, please", 'She said "no"; he left', "  two spaces lead ", "Third – and last"]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
    return out.getvalue()


ROWS = [["id", "text"], *enumerate(TEXTS)]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
FILES = {
    "a.txt": "\n\n".join(TEXTS),
    "a.jsonl": JSONL,
    "no-suffix": JSONL,
    "lines.json": JSONL,
    "array.jsonl": json.dumps(RECORDS),
    "a.json": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}, indent=1),
    "named.json": json.dumps({"version": 1, "notes": RECORDS}),
    "columns.json": json.dumps({"text": TEXTS}),
    "pandas.json": json.dumps({"text": dict(enumerate(TEXTS))}),
    "joined.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "a.csv": table(ROWS),
    "table.dat": table(ROWS),
    "a.tsv": table(ROWS, "\t"),
    "raw.tsv": "".join(f"{key}\t{text}\n" for key, text in ROWS),
    "semicolons.csv": table(ROWS, ";"),
    "declared.csv": "sep=;\n" + table(ROWS, ";"),
    "titled.csv": table([["Export of 3 May", ""], ["", ""], *ROWS[:3], [], ["", ""], *ROWS[3:]], ";"),
    "other-name.csv": table([["Notes, as exported"], ["No", "Body"], *ROWS[1:]]),
    "headless.csv": table(ROWS[1:]),
    "index.csv": table([["", "body"], *ROWS[1:]]),
    "fenced.csv": "```csv\n" + table(ROWS) + "```\n",
    "comments.csv": "# Exported: today\n# Source: us\n" + table(ROWS),
    "details.csv": table([["Exported:", "3 May"], [], *ROWS]),
    "groups.csv": table([["Details", ""], *ROWS]),
    "two-rows.csv": table([["Details", "Values"], *ROWS]),
    "commented.tsv": "# Source: us\n" + table(ROWS[1:], "\t"),
    "swapped.csv": table(ROWS[:3]) + table([row[::-1] for row in (ROWS[0], *ROWS[3:])]),
    "split.json": json.dumps({"columns": ROWS[0], "index": [0, 1, 2, 3], "data": ROWS[1:]}),
    "by-index.json": json.dumps(dict(enumerate(RECORDS))),
    "about.json": json.dumps({"text": "About it", "data": RECORDS}),
    "joined.csv": table(ROWS[:3]) + table([ROWS[0], *ROWS[3:]]),
    "one-column.csv": "Text\n" + "\n".join(TEXTS),
    "total.csv": table([["Name", "text", "n"], *(["x1", text, 2] for text in TEXTS), ["Total", "", 8]]),
}


@pytest.fixture
def read(tmp_path):
    def run(name, content, field=None, **choices):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with notes.collect() as noted:
            documents = list(read_documents(DataSource(str(tmp_path / name), field, **choices)))
        run.notes = " ".join(noted)
        return documents

    return run


@pytest.mark.parametrize("name", FILES)
def test_encodings_and_line_ends_change_nothing(read, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"):
        for end in ("\n", "\r\n", "\r"):
            assert read(name, FILES[name].replace("\n", end).encode(encoding)) == TEXTS, (encoding, end)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv"])
def test_compression_is_found_by_content(read, name):
    for compress in (gzip.compress, bz2.compress, lzma.compress):
        assert read(name + ".gz", compress(FILES[name].encode())) == TEXTS


def test_parquet_and_arrow(tmp_path):
    content = pa.Table.from_pylist(RECORDS * 200)
    pq.write_table(content, tmp_path / "blob", row_group_size=300)
    for name, writer in (("stream.arrow", pa.ipc.new_stream), ("file.arrow", pa.ipc.new_file)):
        with writer(tmp_path / name, content.schema) as out:
            out.write_table(content)
    for name in ("blob", "stream.arrow", "file.arrow"):
        reader = DataReader(DataSource(str(tmp_path / name)))
        assert list(reader.documents()) == TEXTS * 200
        assert reader.bytes_read == reader.total_bytes


def test_only_line_feeds_end_the_lines_of_a_text(read):
    lines = ["a\u2028b\x85c\x0bd\x0ce\x1cf", "g\rh", " ", "\t", '{"text": "stays as it is"}']
    assert read("a.txt", "\n".join(lines) + "\n") == lines


def test_an_empty_text_is_a_document_but_an_empty_line_is_not(read):
    assert read("a.jsonl", '{"text": "a"}\n\n{"text": ""}\n') == ["a", ""]
    assert read("a.csv", "id,text\n1,a\n,\n2,\n") == ["a", ""]


def test_stray_quotes_in_tsv_are_text(read):
    texts = ['"Hi" she said', '"never closed', "plain", '"opens', 'closes"']
    assert read("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)) == texts


def test_an_accent_late_in_a_windows_file(read):
    assert read("a.txt", b"plain line\r\n" * 40_000 + "café\r\n".encode("cp1252"))[-1] == "café"


def test_a_real_table_without_a_header_keeps_its_first_row():
    path = shared_data("icd10cm/codes.tsv")
    expected = [line.split("\t")[1] for line in path.read_text(encoding="utf-8").splitlines()]
    assert list(read_documents(DataSource(str(path)))) == expected


def test_fields(read):
    two = '{"title": "A b", "body": "C d", "meta": {"note": "E f"}}\n'
    assert [read("a.jsonl", two, field) for field in ("body", "Title", "meta.note")] == [
        ["C d"],
        ["A b"],
        ["E f"],
    ]
    assert read("a.jsonl", '{"id": "x-1", "lang": "en", "body": "C d"}') == ["C d"]
    assert read("a.tsv", "A00\tone two\nA01\tthree four\n", "1") == ["A00", "A01"]


def test_a_folder_is_read_in_order_and_says_what_it_left_out(tmp_path):
    (tmp_path / "b").mkdir()
    for name, content in {"b/2.csv": "text\nthree", "a.jsonl": '{"text": "one"}', "a.txt": "two"}.items():
        (tmp_path / name).write_text(content)
    for name in ("README.md", "dataset_info.json", ".DS_Store"):
        (tmp_path / name).write_text("{}")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0\0\0")
    with notes.collect() as noted:
        assert list(read_documents(DataSource(str(tmp_path)))) == ["one", "two", "three"]
    assert "4 files" in noted[0] and "logo.png" in noted[0]


def test_a_file_of_code_or_markdown_is_one_document(read, tmp_path):
    code = "def f():\r\n    pass\r\n\r\n \r\nx = 1\r\n"
    for name in ("a.py", "a.MD", "Makefile"):
        assert read(name, code) == [code] and "--documents" in read.notes
    assert read("a.py", code, documents="paragraph") == ["def f():\r\n    pass", "x = 1"]
    assert read("a.py", code, documents="line") == ["def f():", "    pass", " ", "x = 1"]
    assert read("notes.txt", code, documents="file") == [code] and not read.notes


def test_every_text_file_in_a_tree_of_code_is_a_document(tmp_path):
    files = {
        "README.md": "# Hi\n\nThere",
        "a.py": "x = 1\ny = 2\n",
        "b.js": "let y",
        "package.json": '{\n"a": 1}',
    }
    for name, content in (files | {"__init__.py": ""}).items():
        (tmp_path / name).write_text(content)
    assert list(read_documents(DataSource(str(tmp_path)))) == list(files.values())


def test_scripts_beside_a_dataset_are_not_the_data(tmp_path):
    for name, content in {"a.py": "x = 1", "b.sh": "ls", "train.jsonl": JSONL}.items():
        (tmp_path / name).write_text(content, "utf-8")
    assert list(read_documents(DataSource(str(tmp_path)))) == TEXTS


def test_linked_folders_are_followed_once(tmp_path):
    for name in ("data", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(name)
    (tmp_path / "data/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "data")
    (tmp_path / "data/gone.txt").symlink_to(tmp_path / "nothing")
    with notes.collect() as noted:
        assert list(read_documents(DataSource(str(tmp_path / "data")))) == ["data", "elsewhere"]
    assert "gone.txt" in noted[0]


@pytest.mark.parametrize("name", ["id", "text", "token", "prompt", "Total"])
@pytest.mark.parametrize("header", [[], [["sentence", "kind"]], [["utterance", "sort"]]])
def test_a_cell_further_down_is_never_a_header(read, name, header):
    texts = [f"This is the sentence number {n}." for n in range(5)]
    for at in range(1, 5):
        rows = [[text, name if n == at else "en"] for n, text in enumerate(texts)]
        assert read("a.csv", table(header + rows)) == texts


def test_a_header_that_cannot_be_told_is_asked_for(read):
    content = "drug,family\nmetformin,biguanide\nlisinopril,inhibitor\n"
    with pytest.raises(InputError, match=r"drug, family \(--field\).*--header no"):
        read("a.csv", content)
    assert read("a.csv", content, "drug") == ["metformin", "lisinopril"]
    assert read("a.csv", content, "1", header=False) == ["drug", "metformin", "lisinopril"]
    assert read("a.csv", "Yes, sir\nNo, madam\n") == ["Yes, sir", "No, madam"]


def test_a_split_is_named_and_can_be_chosen(read):
    content = json.dumps({"test": RECORDS[:3], "train": RECORDS[3:]})
    assert read("a.json", content) == TEXTS[3:] and "“train” is read, and not test" in read.notes
    assert read("a.json", content, split="Test") == TEXTS[:3]
    with pytest.raises(InputError, match="test, train"):
        read("a.json", content, split="dev")


def test_a_split_of_a_folder_is_its_files_of_that_name(tmp_path):
    for name in ("train-0.txt", "test-0.txt", "test-1.txt", "contest.txt"):
        (tmp_path / name).write_text(name)
    (tmp_path / "cache-0123456789abcdef.arrow").write_text("left by map")
    with notes.collect() as noted:
        assert len(list(read_documents(DataSource(str(tmp_path))))) == 4
    assert "train, test are all read" in noted[0]
    assert list(read_documents(DataSource(str(tmp_path), split="test"))) == ["test-0.txt", "test-1.txt"]


def test_sentences_above_a_gap_are_no_title(read):
    rows = ["One is here.", "Two is there.", "text", "Three is gone."]
    assert read("a.csv", "\n".join([*rows[:2], "", *rows[2:]])) == rows


def test_one_row_keeps_its_lists_and_unread_fields_are_named(read):
    row = json.dumps({"body": "one long text", "tags": ["a1", "b2"]})
    assert read("a.jsonl", row) == read("a.json", row, "body") == ["one long text"]
    read("a.jsonl", json.dumps({"source": "A long story.", "conversations": SHAREGPT}))
    assert "not read: source" in read.notes


def test_a_numbered_row_under_a_narrow_header_is_data(read):
    content = ",utterance,sort\n0,Hi to you,text\n1,Look at this,image\n2,Listen to it,sound\n"
    assert read("a.csv", content, "utterance") == ["Hi to you", "Look at this", "Listen to it"]


def test_a_workbook_gives_its_fullest_sheet(read):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Rows")
    for row in (["Our export"], [], *ROWS, [9, 2024]):
        sheet.append([None, *row])
    book.save(out := io.BytesIO())
    for name in ("a.xlsx", "no-suffix"):
        assert read(name, out.getvalue()) == [*TEXTS, "2024"] and "“Rows” is read" in read.notes
    assert read("a.xlsx", out.getvalue(), split="Sheet") == ["Read me first"]


@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        ("tur_Latn", "cp1254"),
        ("rus_Cyrl", "cp1251"),
        ("rus_Cyrl", "koi8-r"),
        ("jpn_Jpan", "cp932"),
        ("zho_Hans", "gbk"),
    ],
)
def test_legacy_encodings_are_read_and_named(read, language, encoding):
    raw = shared_data(f"flores/{language}.dev").read_text("utf-8")[:1500].encode(encoding, "ignore")
    expected = raw.decode(encoding).splitlines()
    for start in (0, 40_000):
        assert read("a.txt", b"plain line\n" * start + raw)[start:] == expected
        assert "--encoding" in read.notes
    assert read("a.txt", raw, encoding=encoding) == expected and not read.notes


@pytest.mark.parametrize("before", [stream._PIECE - 1, stream._PIECE, 3_000_000])
def test_utf8_is_read_right_when_its_first_accent_comes_late(read, before):
    content = ("plain line\n" * 300_000)[:before] + "é\n"
    assert read("a.txt", content) == content.splitlines() and not read.notes


def test_an_unknown_encoding_is_named(read):
    for name in ("klingon", "hex"):
        with pytest.raises(InputError, match="no such text encoding"):
            read("a.txt", "a", encoding=name)


CHAT = ({"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"})
PARTS = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Hi"}]}, CHAT[1]]
SHAREGPT = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"messages": CHAT}, {"chat": Chat(CHAT), "text": "Hi\nHello"}),
        (
            {"messages": PARTS},
            {"chat": Chat(tuple(PARTS)), "text": "Hi\nHello", "unread": ("“image” parts",)},
        ),
        ({"messages": json.dumps(CHAT)}, {"chat": Chat(CHAT)}),
        ({"conversations": SHAREGPT}, {"chat": Chat(CHAT)}),
        ({"conversations": SHAREGPT, "system": "Be brief."}, {"text": "Be brief.\nHi\nHello"}),
        ({"prompt": CHAT[:1], "completion": CHAT[1:]}, {"chat": Chat(CHAT), "prompt_messages": 1}),
        ({"prompt": "2+2=", "completion": "4"}, {"prompt": "2+2=", "completion": "4", "text": "2+2=4"}),
        ({"instruction": "Add", "input": "1 2", "output": "3"}, {"prompt": "Add\n1 2\n", "completion": "3"}),
        ({"instruction": "Greet", "input": "", "output": "Hi"}, {"text": "Greet\nHi"}),
        ({"input_ids": [5, 6], "labels": [-100, 6]}, {"ids": (5, 6), "labels": (-100, 6), "text": ""}),
        ({"text": "a", "input_ids": [5]}, {"ids": (5,), "text": "a"}),
    ],
)
def test_shapes_of_rows(tmp_path, record, expected):
    (tmp_path / "a.jsonl").write_text("\n" + json.dumps(record) + "\n" + json.dumps(record))
    rows = list(DataReader(DataSource(str(tmp_path / "a.jsonl"))).rows())
    assert [row.line for row in rows] == [2, 3]
    assert {name: getattr(rows[0], name) for name in expected} == expected


def parquet_bytes(values):
    out = io.BytesIO()
    pq.write_table(pa.table({"text": values}), out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "field", "said"),
    [
        ("a.txt", "", None, "empty"),
        ("a.txt", "\n\r\n", None, "empty"),
        ("a.csv", "id,text\n", None, "empty"),
        ("a.json", "[]", None, "empty"),
        ("a.txt", bytes(range(256)) * 4, None, "binary"),
        ("a.txt", b"\0" * 200, None, "nothing but zeros"),
        ("a.txt", "é\n".encode() * 9000 + b"\xe9\n", None, "Line 9001 is not valid UTF-8"),
        ("a.xlsx", b"PK\3\4rest", None, "not a valid workbook"),
        ("a.txt", b"PK\3\4rest", None, "zip archive"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", None, "Git LFS pointer"),
        ("a.jsonl", "<!DOCTYPE html><html>", None, "web page"),
        ("a.txt.gz", gzip.compress(JSONL.encode())[:-12], None, "cut short"),
        ("a.parquet", parquet_bytes(TEXTS)[:-20], None, "cut short"),
        ("a.parquet", parquet_bytes(["a", None]), None, "Row 2 has null"),
        ("a.jsonl", JSONL, "body", "no field “body”. Choose one of id, text (--field)"),
        ("a.jsonl", '{"title": "A b", "body": "C d"}', None, "title, body"),
        ("a.jsonl", JSONL + '{"text": "cut', None, "Line 5 is not valid JSON"),
        ("a.jsonl", '{"text": "cut\n' + JSONL, None, "Line 1 is not valid JSON"),
        ("a.jsonl", JSONL + '\n{"id": 9}', None, "Line 6 has no field “text”"),
        ("a.jsonl", JSONL + '{"text": "\\ud83d"}', None, "Line 5 holds half of a surrogate"),
        ("a.jsonl", JSONL + "[" * 100_000, None, "Line 5 is not valid JSON"),
        ("a.jsonl", '{"messages": [{"content": "a"}]}', None, "Line 1 has a message without a role"),
        ("a.jsonl", '{"input_ids": [1, 2]}', None, "Line 1 holds token IDs but no text"),
        ("a.json", '[\n{"text": "a"},\n{"text": "b"}\n', None, "ends too soon"),
        ("a.json", '[\n{"text": "a"},\n{"text": b}\n]', None, "Line 3 is not valid JSON"),
        ("a.csv", 'id,text\n1,"two\nlines"\n2,a, b\n3,c\n', None, "Line 4 has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"open\n3,c\n', None, "Line 3 has a quote"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 and value.isprintable() else "",
)
def test_bad_data_is_named(read, name, content, field, said):
    with pytest.raises(InputError) as caught:
        read(name, content, field)
    assert caught.value.subject.endswith(name) and said in str(caught.value)


@pytest.mark.parametrize(("name", "start"), [("a.txt", ""), ("a.json", '["'), ("a.csv", "text\n")])
def test_an_endless_row_is_refused(read, monkeypatch, name, start):
    monkeypatch.setattr(stream, "MAX_ROW_CHARS", 300_000)
    with pytest.raises(InputError, match="longer than the limit"):
        read(name, start + "a" * 2_000_000)


def test_the_preview_offers_the_fields_when_it_cannot_choose(tmp_path):
    (tmp_path / "a.csv").write_text("id,title,body\n1,A b c,D e f\n")
    unsure = preview_data(DataSource(str(tmp_path / "a.csv")))
    assert unsure.fields == ("id", "title", "body") and "Several" in unsure.problem.cause
    assert unsure.rows == ((2, "1  |  A b c  |  D e f"),)
    assert preview_data(DataSource(str(tmp_path / "a.csv"), "body")).rows == ((2, "D e f"),)


def test_a_json_array_is_streamed(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "word " * 400}] * 5000))
    tracemalloc.start()
    count = sum(1 for _ in read_documents(DataSource(str(tmp_path / "a.json"))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000 and peak < 4e6


@settings(max_examples=60)
@given(texts=st.lists(st.text('ab ,;"\t\r\né語\\', min_size=1).filter(str.strip), min_size=1, max_size=30))
def test_texts_survive_wherever_the_pieces_are_cut(tmp_path, monkeypatch, texts):
    monkeypatch.setattr(stream, "_PIECE", 61)
    records = [{"n": index, "text": text} for index, text in enumerate(texts)]
    out = io.StringIO()
    csv.writer(out).writerows([("n", "text"), *enumerate(texts)])
    for name, content in (
        ("a.csv", out.getvalue()),
        ("a.json", json.dumps(records, ensure_ascii=False)),
        ("a.jsonl", "\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)),
    ):
        (tmp_path / name).write_bytes(content.encode())
        assert list(read_documents(DataSource(str(tmp_path / name)))) == texts, name


@settings(max_examples=300)
@given(
    name=st.sampled_from(sorted(FILES)),
    edits=st.lists(
        st.tuples(
            st.integers(0, 300),
            st.integers(0, 9),
            st.binary(max_size=3) | st.sampled_from([b'"', b"[", b"{", b"\n", b",", b"null"]),
        ),
        max_size=4,
    ),
)
def test_damage_gives_text_or_a_message(read, name, edits):
    content = bytearray(FILES[name].encode())
    for at, length, new in edits:
        content[at : at + length] = new
    try:
        assert all(isinstance(text, str) for text in read(name, bytes(content)))
    except InputError as error:
        assert error.subject.endswith(name) and error.fix
