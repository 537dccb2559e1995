"""Running the model once, for all the checks of its behaviour."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from tokenloupe.behaviour.base import find_base
from tokenloupe.behaviour.models import Model, Pair, check_predicts, open_base, open_model, short_name
from tokenloupe.behaviour.symptoms import Trial
from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.evidence import Split, example, line, quoting
from tokenloupe.checks.selection import spread
from tokenloupe.conversation.samples import Sample

_MOST_SAMPLES = 8
_LONGEST_SAMPLE = 512  # tokens, unless all are longer
_trials: WeakKeyDictionary[Case, Trial] = WeakKeyDictionary()


def trial_of(case: Case) -> Trial:
    """The one run that the checks of behaviour share, with the tokenizer and stop set under examination."""
    if case not in _trials:
        sources = case.sources
        check_predicts(case.checkpoint)
        source = sources.model_source
        model = Model(source, short_name(case.request.model), case.checkpoint, case.tokenizer, case.stops)
        if base := sources.base_source:
            other = optional(lambda: open_model(base or "", case.tokenizer))
        else:
            base = find_base(source, only_trained=True)
            other = open_base(model, base) if base else None
        samples = [each for each in case.any_samples if each.side != "rejected" and len(each.ids) > 1]
        short = [each for each in samples if len(each.ids) <= _LONGEST_SAMPLE]
        own = spread(short, _MOST_SAMPLES) or sorted(samples, key=lambda each: len(each.ids))[:2]
        _trials[case] = Trial(Pair(model, other, base), own, case.usable_template is not None)
    return _trials[case]


def writes(case: Case) -> bool:
    return case.generates and case.kind == "decoder"


def places_of(case: Case, samples: Sequence[Sample]) -> list[int]:
    """Among the case's samples, for those that come from the data."""
    rows = {id(sample.row) for sample in samples}
    return [place for place, sample in enumerate(case.any_samples) if id(sample.row) in rows]


def shown(case: Case, title: str, sample: Sample, ids: Sequence[int], place: int) -> Split:
    """The tokens around one place. Its text, which Behaviour can open, is the sample as it was rendered."""
    tokens = line("as read", case.tokenizer, ids, [place], place)
    return quoting(example(title, case.tokenizer, sample.text, tokens), when=sample.row.file)
