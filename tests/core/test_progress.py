from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenloupe.core import progress


@pytest.fixture(scope="module", autouse=True)
def a_second_between_looks_at_the_clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(progress, "time", type("Clock", (), {"monotonic": count().__next__}))
        yield


def positions(work):
    steps = []
    with progress.listen(steps.append):
        work()
    return [step.overall for step in steps]


def count_to(total):
    for done in range(total + 1):
        progress.report("Counting", done, total)


def perform(work):
    """A number is a count, a list runs in turn, and a tuple is stages with their shares."""
    if isinstance(work, int):
        count_to(work)
    elif isinstance(work, list):
        for part in work:
            perform(part)
    else:
        stages = progress.Stages(10)
        for share, part in work:
            stages.begin(share)
            perform(part)


def nested(part):
    return st.lists(part, max_size=4) | st.lists(st.tuples(st.integers(0, 9), part), max_size=4).map(tuple)


@given(st.recursive(st.integers(0, 5), nested))
def test_the_bar_never_goes_back_whatever_a_job_does(work):
    seen = [0, *positions(lambda: perform(work)), 1]
    assert seen == sorted(seen)


def test_stages_keep_to_their_shares_and_divide_them():
    seen = positions(lambda: perform(((2, 1), (8, ((5, 1), (5, 1))))))
    assert seen == pytest.approx([0, 0.18, 0.2, 0.56, 0.6, 0.96])


def test_a_second_count_still_moves_the_bar():
    assert positions(lambda: perform([2, 2])) == pytest.approx([0, 0.45, 0.9, 0.9, 0.945, 0.99])


def test_a_brief_count_leaves_the_bar_to_the_long_ones(monkeypatch):
    monkeypatch.setattr(progress, "_BRIEF_SECONDS", 3)
    assert positions(lambda: perform([1, 4])) == pytest.approx([0, 0, 0, 0, 0.45, 0.675, 0.9])
