"""An evaluation as a report that someone who is not an engineer can read."""

from collections.abc import Iterator, Sequence

import numpy as np

from tokenloupe.core import wording
from tokenloupe.core.names import short_names
from tokenloupe.core.sharing import LEFT_OUT
from tokenloupe.core.wording import percent
from tokenloupe.expansion.evaluation.results import Evaluation, ModelResult, RelativeChange, TokenResult
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.pair import Continued, Piece, SplitExample
from tokenloupe.expansion.training import Training
from tokenloupe.report.document import (
    Bar,
    BarChart,
    Block,
    Bullets,
    Chip,
    Column,
    Curve,
    Document,
    Figures,
    LineChart,
    Notice,
    Paragraph,
    Table,
    TokenLine,
    TokenPicture,
    section,
)
from tokenloupe.report.headline import (
    CONTROL,
    DRIFT,
    MASKED,
    QUALITY,
    change_text,
    context_change,
    headline_figures,
)
from tokenloupe.report.unquoted import unquoted

_WORST, _DESCRIBED = 10, 25
_METHODS = {"rows": "the new rows", "lora": "a LoRA adapter", "prefix": "a prefix"}
_INTERVAL = "The thin line is the range in which the true change lies, with 95% confidence."
_ANSWERS = "Both models were asked the same questions. Only the start of each answer was written."
_TITLES = {"language": "A language added", "prune": "A pruned vocabulary", "transplant": "Another tokenizer"}
_JUDGE = "A question here is a prompt for a person's judgement, not a safety verdict."
_TOKENS = "A model reads text in pieces called tokens. Each one costs time and money. A dot is a space."


def expansion_report(found: Evaluation, quote_data: bool = False) -> Document:
    found = found if quote_data else unquoted(found)
    names = short_names([found.base.source, found.expanded.source])
    documents = wording.count(found.documents, "document")
    harm, rows = found.harm, wording.count(found.new_tokens, "new row")
    sections = (
        section(
            "The same text, before and after" if quote_data else "The commonest terms, before and after",
            Paragraph(
                _TOKENS,
                True,
            ),
            *map(_picture, found.examples),
            None if quote_data else Paragraph(LEFT_OUT, True),
        ),
        section("The numbers that matter", Figures(headline_figures(found))),
        section(
            "Risks",
            *(
                Notice(r, "" if found.tone == "good" else found.tone if not n else "warning")
                for n, r in enumerate(found.risks)
            ),
        ),
        section("What the models say about each term", *_answers(found.meanings), new_page=True),
        section("What it saves", *_savings(found), new_page=not found.meanings),
        section("How well the model knows your text", *_quality(found)),
        section("Search results", *_retrieval(found)),
        section("Prompts with the new terms", _continuations(found.prompts, "Prompt")),
        section(
            "Harm on general text",
            Paragraph(harm_sentence(found)),
            Table(
                (Column("Before", "token"), Column("After", "token"), Column("Times", "number", 0.3)),
                tuple((_labels(c.before), _labels(c.after), str(c.count)) for c in harm.changes),
            ),
            _continuations(harm.samples, "Opening"),
        ),
        section("Neighbours and review", *_neighbours(found.tokens)),
        section("Training", *(block for training in found.trainings for block in _training(training))),
        section("What was not measured", Bullets(found.not_measured)),
        section("What was read", Bullets(found.notes)),
        section(
            "Hashes, versions and seed",
            Table((Column("What", share=0.4), Column("Value")), tuple(found.provenance.items())),
        ),
    )
    change = "is pruned" if found.way == "prune" else f"has {rows}"
    subtitle = f"{names[0]} against {names[1]}, which {change}, on {documents} of {found.data}."
    return Document(
        _TITLES.get(found.way, "Vocabulary expansion"), subtitle, Notice(found.verdict, found.tone), sections
    )


def _labels(pieces: Sequence[Piece]) -> str:
    return " ".join(piece.label for piece in pieces)


def _picture(example: SplitExample) -> TokenPicture:
    before = tuple(Chip(piece.label, "a" if piece.changed else "") for piece in example.before)
    after = tuple(Chip(piece.label, "b" if piece.changed else "") for piece in example.after)
    return TokenPicture(
        (TokenLine(f"Before: {len(before)}", before), TokenLine(f"After: {len(after)}", after))
    )


def _answers(meanings: Sequence[Meaning]) -> Iterator[Block]:
    if shown := meanings[:_DESCRIBED]:
        yield Paragraph(f"{_ANSWERS} The worst come first: {len(shown):,} of {len(meanings):,}.", True)
        yield Table(
            (
                Column("Question", share=0.7),
                Column("Meaning", share=0.35),
                Column("Original"),
                Column("Expanded"),
            ),
            tuple((each.question or each.term, each.summary, each.before, each.after) for each in shown),
        )


def _savings(found: Evaluation) -> Iterator[Block]:
    sides = list(enumerate((("Original", found.base), ("Expanded", found.expanded))))
    yield BarChart(
        "Tokens in your text", tuple(Bar(name, s.tokens, f"{s.tokens:,}", n) for n, (name, s) in sides)
    )
    times = (
        Bar(name, s.seconds, f"{s.seconds * 1000:,.0f} ms", n, s.seconds_range)
        for n, (name, s) in sides
        if s.seconds
    )
    yield BarChart("Measured time to read a sample of it, with the fastest and slowest round", tuple(times))
    added = f"{abs(found.added_parameters):,} parameters, or {wording.size(abs(found.added_bytes))} of memory"
    yield Paragraph(
        f"The same context holds {context_change(found)} of this text. "
        f"The model {'grows' if found.added_parameters >= 0 else 'shrinks'} by {added}."
    )


def _quality(found: Evaluation) -> Iterator[Block]:
    def level(side: ModelResult) -> str:
        interval = " ({:.3f} to {:.3f})".format(*side.interval) if side.interval else ""
        return f"{side.masked_loss if side.bits_per_byte is None else side.bits_per_byte:.3f}{interval}"

    def bar(name: str, change: RelativeChange, series: int) -> Bar:
        return Bar(name, change.share, percent(change.share, signed=True), series, change.interval)

    if found.quality:
        is_decoder = found.base.bits_per_byte is not None
        measure = "Bits per byte" if is_decoder else "Masked-token loss"
        bars = [bar("Expanded", found.quality, 1)]
        rows = [
            ("Original", level(found.base), ""),
            ("Expanded", level(found.expanded), change_text(found.quality)),
        ]
        if found.control and found.control_quality:
            bars.append(bar("Control", found.control_quality, -1))
            rows.append(("Control", level(found.control), change_text(found.control_quality)))
        yield Paragraph(
            f"{QUALITY if is_decoder else MASKED} {_INTERVAL} {CONTROL * bool(found.control)}", True
        )
        yield BarChart(f"Change in {measure.lower()} from the original (left is better)", tuple(bars))
        yield Table((Column("Model"), Column(measure, "number"), Column("Change", "number")), tuple(rows))
    if found.drift is not None:
        worst = [
            Bar(t.label, t.drift, f"{t.drift:.2f}", 1) for t in found.tokens[:_WORST] if t.drift is not None
        ]
        yield BarChart(
            "The tokens that drift most", (*worst, Bar("Average", found.drift, f"{found.drift:.2f}", -1))
        )
        yield Paragraph(DRIFT, True)


def _retrieval(found: Evaluation) -> Iterator[Block]:
    if search := found.retrieval:
        is_fine = search.advice == "no need"
        yield Notice(
            "No need to re-index." if is_fine else "Re-index your documents.",
            "good" if is_fine else "warning",
        )
        kept = (("Old index", search.kept), ("New index", search.kept_reindexed))
        bars = (Bar("Original", 1, "100%"), *(Bar(name, share, percent(share), 1) for name, share in kept))
        yield BarChart(f"Top {search.top} results that survive, each document being a query", bars)
        moved = f"{search.moved:.3f} on average, and {search.moved_most:.3f} at most"
        yield Paragraph(f"Document vectors move by {moved} (1 minus the cosine).", True)


def harm_sentence(found: Evaluation) -> str:
    harm = found.harm
    sentence = f"{harm.words_changed:,} of {harm.words:,} everyday words are split differently."
    if harm.leak is not None and harm.bits_change is not None:
        sentence += f" New tokens take {percent(harm.leak)} of the probability there,"
        sentence += f" and bits per byte change by {percent(harm.bits_change, signed=True)}."
        sentence += " Below, both continue the same openings with the same random draws." * bool(harm.samples)
    elif harm.bits_change is not None:
        sentence += f" Bits per byte change by {percent(harm.bits_change, signed=True)} there."
    return sentence


def continued_text(item: Continued) -> str:
    written = "(the same)" if item.after == item.before else item.after or "(it stops)"
    return written + f"  [new tokens: {' '.join(item.new_tokens)}]" * bool(item.new_tokens)


def _continuations(items: Sequence[Continued], title: str) -> Table:
    columns = (Column(title, share=0.7), Column("The original goes on"), Column("The expanded model goes on"))
    return Table(
        columns,
        tuple((item.prompt, item.before or "(it stops)", continued_text(item)) for item in items),
    )


def review_text(token: TokenResult) -> str:
    decision = token.decision
    said = (
        [f"{decision.verdict.capitalize()}{': ' * bool(decision.note)}{decision.note}."] if decision else []
    )
    return " ".join([*token.concerns, *said])


def _neighbours(tokens: Sequence[TokenResult]) -> Iterator[Block]:
    """All that raised a question, then the commonest."""
    ranked = sorted(
        tokens,
        key=lambda token: (not token.concerns, not (token.decision and token.decision.note), -token.uses),
    )
    shown = ranked[: max(_DESCRIBED, min(200, sum(bool(token.concerns) for token in tokens)))]
    columns = (
        Column("New token", "token"),
        Column("Uses", "number", 0.4),
        Column("Nearest", "token", 2),
        Column("Review", share=1.6),
    )
    if shown:
        yield Paragraph(
            f"{_JUDGE} Those with one come first, then the commonest: {len(shown):,} of {len(tokens):,}.",
            True,
        )
        yield Table(
            columns,
            tuple((t.label, f"{t.uses:,}", " ".join(t.neighbours[:4]), review_text(t)) for t in shown),
        )


def _training(training: Training) -> Iterator[Block]:
    def curve(name: str, losses: Sequence[float], series: int) -> Curve:
        parts = np.array_split(np.arange(len(losses)), min(40, len(losses)))
        return Curve(
            name, tuple((float(p.mean()) + 1, float(np.array(losses)[p].mean())) for p in parts), series
        )

    runs = (("Expanded", training.losses, 1), ("Control", training.control_losses, -1))
    what = _METHODS.get(training.method, training.method)
    yield LineChart(f"Loss while training {what}", "Step", tuple(curve(*run) for run in runs if run[1]))
    unseen = f" The corpus lacked {', '.join(training.unseen[:20])}." if training.unseen else ""
    passages = wording.count(training.passages, "passage")
    yield Paragraph(
        f"{len(training.losses):,} steps on {passages}. Loss is per token: compare only the shapes.{unseen}",
        True,
    )
