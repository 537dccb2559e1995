import json

import pytest

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.data.terms import read_terms

TERMS = ["atherosclerosis", "Ménière disease", "metformin"]
FILES = {
    "a.txt": "\natherosclerosis \n  Ménière disease\nmetformin\n \n",
    "a.json": json.dumps(TERMS),
    "wrapped.json": json.dumps({"version": 1, "terms": [{"term": term, "note": "a b"} for term in TERMS]}),
    "bare.csv": "\n".join(TERMS),
    "header.csv": "Term\n" + "\n".join(TERMS),
    "counts.tsv": "".join(f"{term}\t4\n" for term in TERMS),
    "sheet.csv": "Our terms;\n;\nCount;Term\n" + "".join(f"4;{term}\n" for term in TERMS),
    "counts.csv": "".join(f"{term},4\n" for term in TERMS),
    "numbered.csv": "".join(f"{n},{term}\n" for n, term in enumerate(TERMS)),
    "titled.csv": "Our list\n\nterm\n" + "\n".join(TERMS),
    "keys.json": json.dumps(dict.fromkeys(TERMS, 3)),
    "meanings.json": json.dumps({"terms": dict.fromkeys(TERMS, "a word")}),
    "named.json": json.dumps({"language": "en", "authors": ["Al"], "words": TERMS}),
    "groups.json": json.dumps({"a": TERMS[:1], "more": {"b": TERMS[1:2], "c": TERMS[2:]}}),
    "listed.json": json.dumps([{"group": "a", "terms": TERMS[:2]}, {"group": "b", "terms": TERMS[2:]}]),
    "columns.json": json.dumps({"count": [1, 2, 3], "term": dict(enumerate(TERMS))}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_terms(tmp_path, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / name).write_bytes(FILES[name].replace("\n", "\r\n").encode(encoding))
        assert read_terms(tmp_path / name) == TERMS


def test_blanks_and_duplicates_are_kept_for_the_caller(tmp_path):
    (tmp_path / "a.json").write_text('["a", "", null, "a", " b"]')
    assert read_terms(tmp_path / "a.json") == ["a", "", "", "a", " b"]


@pytest.mark.parametrize(
    "terms",
    [
        ["KRAS", "TP53", "CDK4"],
        ["logit", "token", "text", "term", "id"],
        ["Drug", "aspirin"],
        ["BP", "Total"],
    ],
)
def test_no_row_of_one_column_is_lost(tmp_path, terms):
    for gap in ("\n", "\n\n"):
        (tmp_path / "a.csv").write_text(gap.join(terms))
        with notes.collect() as noted:
            assert read_terms(tmp_path / "a.csv") == terms
        assert "may be a header (--terms-header)" in noted[0]
    assert read_terms(DataSource(str(tmp_path / "a.csv"), header=True)) == terms[1:]


def test_a_glossary_keeps_its_first_terms(tmp_path):
    (tmp_path / "a.json").write_text('{"token": "a unit", "logit": "a score"}')
    assert read_terms(tmp_path / "a.json") == ["token", "logit"]
    (path := tmp_path / "a.csv").write_text("ulna,\nfemur,\nkeyword,seo\ntibia,shin\nfibula,calf\n")
    assert read_terms(DataSource(str(path), "1")) == ["ulna", "femur", "keyword", "tibia", "fibula"]
    path.write_text("ulna,forearm\nfemur,thigh\n")
    with notes.collect() as noted:
        assert read_terms(DataSource(str(path), "ulna")) == ["femur"]
    assert "Line 1 is taken as the header" in noted[0]


def test_total_may_be_a_term_and_a_comma_may_be_in_one(tmp_path):
    (tmp_path / "a.csv").write_text("term,count\nBP,1\nTotal,1\n")
    assert read_terms(tmp_path / "a.csv") == ["BP", "Total"]
    (tmp_path / "a.csv").write_text("1,4-dioxane\n2,3-butanediol\n")
    assert read_terms(DataSource(str(tmp_path / "a.csv"), "whole-line")) == ["1,4-dioxane", "2,3-butanediol"]


def test_a_plain_list_has_no_header(tmp_path):
    (tmp_path / "a.txt").write_text("term\na, b\n# c")
    assert read_terms(tmp_path / "a.txt") == ["term", "a, b", "# c"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", " \n", "no terms"),
        ("a.csv", "one,two\nred,green\n", "one, two .--terms-field"),
        ("a.csv", "code,meaning\nE11.9,Type 2 diabetes\nI10,Hypertension\n", "code, meaning .--terms-field"),
        ("a.csv", "1,2-dichloroethane\n2,4-dinitrophenol\n", "whole-line"),
        ("a.json", '["a",\n{}]', "Line 2"),
    ],
)
def test_bad_lists_are_named(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=said):
        read_terms(tmp_path / name)
