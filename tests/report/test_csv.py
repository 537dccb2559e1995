import csv

import numpy as np

from tokenloupe.report.csv import write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    risky = ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", " =1", "＝1"]
    rows = [[cell, -2.5] for cell in risky] + [["a;=1", np.int64(-3)], ["語,\n", float("nan")], [None, 1]]
    write_csv(tmp_path / "a.csv", ["=head", "n"], rows)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        read = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert read == [
        ["'=head", "n"],
        *(["'" + cell, -2.5] for cell in risky),
        ["a;=1", -3],
        ["語,\n", ""],
        ["", 1],
    ]
