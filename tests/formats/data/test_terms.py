import json

import pytest

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import read_terms

TERMS = ["atherosclerosis", "Ménière disease", "metformin"]
FILES = {
    "a.txt": "atherosclerosis \n\n  Ménière disease\n \nmetformin",
    "a.json": json.dumps(TERMS),
    "wrapped.json": json.dumps({"version": 1, "terms": [{"term": term, "note": "a b"} for term in TERMS]}),
    "bare.csv": "\n".join(TERMS),
    "header.csv": "Term\n" + "\n".join(TERMS),
    "counts.tsv": "".join(f"{term}\t4\n" for term in TERMS),
    "sheet.csv": "Our terms;\n;\nCount;Term\n" + "".join(f"4;{term}\n" for term in TERMS),
    "total.csv": "term,count\n" + "".join(f"{term},4\n" for term in TERMS) + "Total,12\n",
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_terms(tmp_path, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / name).write_bytes(FILES[name].replace("\n", "\r\n").encode(encoding))
        assert read_terms(tmp_path / name) == TERMS


def test_blanks_and_duplicates_are_kept_for_the_caller(tmp_path):
    (tmp_path / "a.json").write_text('["a", "", null, "a", " b"]')
    assert read_terms(tmp_path / "a.json") == ["a", "", "", "a", " b"]


def test_a_plain_list_has_no_header(tmp_path):
    (tmp_path / "a.txt").write_text("term\na, b\n# c")
    assert read_terms(tmp_path / "a.txt") == ["term", "a, b", "# c"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", " \n", "no terms"),
        ("a.csv", "one,two\nred,green\n", "header “term”"),
        ("a.json", '["a",\n{}]', "Line 2"),
    ],
)
def test_bad_lists_are_named(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=said):
        read_terms(tmp_path / name)
