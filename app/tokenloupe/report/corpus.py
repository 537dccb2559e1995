"""Tokenizers on a corpus, and across languages, as a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokenloupe.core.sharing import LEFT_OUT
from tokenloupe.core.wording import count
from tokenloupe.corpus.causes import MEANINGS, SAMPLED, TITLES, Cause, shares
from tokenloupe.corpus.cost import MonthlyCost, cost_decision, money
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.grids import Grid, languages_grid, parts_grid
from tokenloupe.corpus.languages import LanguageComparison, LanguageResult
from tokenloupe.corpus.measures import MEASURES
from tokenloupe.corpus.results import CorpusComparison, Part, Word
from tokenloupe.corpus.samples import sample_at
from tokenloupe.corpus.verdict import dearest_on, most_uneven, part_decision, why_part, with_winners
from tokenloupe.report.charts import on_one_scale
from tokenloupe.report.document import (
    Bar,
    BarChart,
    Block,
    Bullets,
    Column,
    Document,
    Notice,
    Paragraph,
    Section,
    Table,
    section,
)

_WORDS = 15
_EXPLAINED = 4  # languages
_COLUMNS = 6  # tokenizers side by side, on a page
_MEANINGS = Bullets(tuple(f"{title}: {MEANINGS[kind]}" for kind, title in TITLES.items()))
_GINI = "Gini is TokEval's fairness measure, on tokens per sentence: 0 if every language costs the same."


def corpus_report(
    comparisons: Sequence[CorpusComparison],
    languages: LanguageComparison | None = None,
    costs: Sequence[MonthlyCost] = (),
    quote_data: bool = False,
) -> Document:
    """A comparison for each corpus. `costs` are for the first."""
    shown = [
        each if quote_data or sample_at(each.results[0].data) else unquoted_comparison(each)
        for each in comparisons
    ]
    sections = []
    for place, found in enumerate(shown):
        sections += _decision_sections(found, is_later=place > 0)
        sections += [_cost(found, costs)] if costs and not place else []
    sections += (
        _language_sections(languages, is_later=bool(shown), quote_data=quote_data) if languages else []
    )
    sections += [_habits(found) for found in shown[:1]]
    sections += [each for found in shown for each in _more(found)]
    meanings = tuple((measure.title, measure.meaning) for measure in MEASURES if shown)
    sections.append(
        section("What the measures mean", Table((Column("Measure", share=0.25), Column("Meaning")), meanings))
    )
    lead = shown[0] if shown else languages
    assert lead is not None
    sources = [r.tokenizer for r in lead.results] if isinstance(lead, CorpusComparison) else lead.tokenizers
    table = Table((Column("Name", share=0.4), Column("Source")), tuple(zip(lead.names, sources, strict=True)))
    subject = Path(shown[0].results[0].data).name if shown else "the same sentences in several languages"
    notes = (note for each in (*shown, languages) if each for note in each.notes)
    return Document(
        "Which tokenizer?",
        f"{count(len(sources), 'tokenizer')} on {subject}",
        _notice(lead.decision),
        (*sections, section("What was measured", table, Bullets(tuple(dict.fromkeys(notes))))),
    )


def unquoted_comparison(found: CorpusComparison) -> CorpusComparison:
    breakdown = found.breakdown
    if breakdown and breakdown.is_quoted:
        parts = [
            part if part.is_rest else replace(part, name=f"{breakdown.by} {number}")
            for number, part in enumerate(breakdown.parts, 1)
        ]
        breakdown = with_winners(replace(breakdown, parts=tuple(parts)), found.names)
    if breakdown:
        breakdown = replace(breakdown, parts=tuple(map(_without_examples, breakdown.parts)))
    notes = (*found.notes, LEFT_OUT)
    return replace(found, breakdown=breakdown, differing_words=(), fragmented_words=(), notes=notes)


def _without_examples(part: Part) -> Part:
    causes = (tuple(Cause(each.kind, each.tokens, "", (), ()) for each in own) for own in part.causes)
    return replace(part, causes=tuple(causes))


def _notice(decision: Decision) -> Notice:
    return Notice(decision.sentence, "good" if decision.loses_nothing else "warning")


def _chart(title: str, decision: Decision) -> BarChart:
    bars = (
        Bar(
            f"{'✓ ' * bar.is_winner}{bar.name}",
            bar.value,
            bar.caption,
            bar.is_winner - 1,
            hollow=bool(bar.loss),
        )
        for bar in decision.bars
    )
    return BarChart(title, tuple(bars))


def _tables(first: str, names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    """A column for each tokenizer, in as many tables as it takes. Each row begins with its name."""
    return [
        Table(
            (Column(first, share=1.15), *(Column(name, "number") for name in names[at : at + _COLUMNS])),
            tuple((row[0], *row[1:][at : at + _COLUMNS]) for row in rows),
        )
        for at in range(0, len(names), _COLUMNS)
    ]


def _grid(grid: Grid) -> list[Block]:
    rows = [(row.name, *(cell.with_loss for cell in row.cells)) for row in grid.rows]
    return [*_tables(grid.title, grid.names, rows), Paragraph(grid.key, muted=True)]


def _decision_sections(found: CorpusComparison, is_later: bool) -> list[Section]:
    first = found.results[0]
    sections = [
        section(
            f"{Path(first.data).name}: {count(first.documents, 'document')}, {count(first.words, 'word')}",
            _notice(found.decision) if is_later else None,
            _chart("Tokens (fewer is cheaper)", found.decision),
            new_page=is_later,
        )
    ]
    if parts := found.breakdown:
        left_out = Paragraph(LEFT_OUT, muted=True) if _hides_names(found) else None
        sections.append(
            section(f"By {parts.by}", Paragraph(parts.verdict), *_grid(parts_grid(found)), left_out)
        )
        sections += [_why_parts(found, dearest)] if (dearest := most_uneven(parts)[:_EXPLAINED]) else []
    return sections


def _why_parts(found: CorpusComparison, parts: Sequence[Part]) -> Section:
    order = parts_grid(found).order
    charts = on_one_scale([_part_chart(found.names, part, order) for part in parts])
    blocks: list[Block | None] = [_MEANINGS, Paragraph(SAMPLED, muted=True)]
    for part, chart in zip(parts, charts, strict=True):
        blocks += [chart, Paragraph(why_part(found.names, part, dearest_on(part)))]
        blocks.append(None if LEFT_OUT in found.notes else _examples(found.names, part.causes, order))
    return section("Why your languages need their tokens", *blocks)


def _part_chart(names: Sequence[str], part: Part, order: Sequence[int]) -> BarChart:
    bars = (
        Bar(bar.name, bar.value, bar.caption, parts=tuple(shares(part.causes[bar.index])))
        for bar in map(part_decision(names, part).bar_of, order)
    )
    return BarChart(f"{part.title}: tokens", tuple(bars), tuple(TITLES.values()))


def _hides_names(found: CorpusComparison) -> bool:
    return bool(found.breakdown and found.breakdown.is_quoted and LEFT_OUT in found.notes)


def _cost(found: CorpusComparison, costs: Sequence[MonthlyCost]) -> Section:
    decision = cost_decision(found.names, found.results, costs)
    bases = [
        f"{cost.volume:,.0f} {cost.unit} a month at "
        f"{money(cost.price, cost.currency, exact=True)} a million tokens"
        for cost in costs
    ]
    named = "; ".join(f"{name}: {basis}" for name, basis in zip(found.names, bases, strict=True))
    return section(
        "Cost",
        _chart("A month of such text", decision),
        _notice(decision),
        Paragraph(f"{bases[0] if len(set(bases)) == 1 else named}.", muted=True),
    )


def _habits(found: CorpusComparison) -> Section:
    columns = (Column("Tokenizer", share=0.7), Column("Habit"), Column("Example", "token", 1.2))
    tables = (
        Table(
            (columns[0], replace(columns[1], title=topic), columns[2]),
            tuple(
                (name, habit.finding, " ".join(habit.labels))
                for name, habits in zip(found.names, found.habits, strict=True)
                for habit in habits
                if habit.topic == topic
            ),
        )
        for topic in dict.fromkeys(habit.topic for habits in found.habits for habit in habits)
    )
    return section("Numbers and code", *tables)


def _more(found: CorpusComparison) -> list[Section]:
    def words(listed: Sequence[Word], shown: Sequence[int]) -> Table:
        columns = (Column("Times", "number", 0.3), *(Column(found.names[at], "token") for at in shown))
        rows = ((f"{w.count:,}", *(" ".join(w.splits[at].labels) for at in shown)) for w in listed[:_WORDS])
        return Table(columns, tuple(rows))

    rows = [(measure.title, *map(measure.text, found.results)) for measure in MEASURES]
    title = f"More on {Path(found.results[0].data).name}"
    sections = [section(title, *_tables("Measure", found.names, rows))]
    if found.pair:
        one, other = (found.names[at] for at in found.pair)
        title = f"Words that {one} and {other} split most differently"
        sections.append(section(title, words(found.differing_words, found.pair)))
    if found.fragmented_words:
        winner = found.names.index(found.decision.winner)
        title = f"Words that {found.decision.winner} breaks up most"
        sections.append(section(title, words(found.fragmented_words[winner], [winner])))
    return sections


def _language_sections(found: LanguageComparison, is_later: bool, quote_data: bool) -> list[Section]:
    grid = languages_grid(found)
    dearest = found.languages[1 : _EXPLAINED + 1]
    charts = on_one_scale([_causes_chart(found, language, grid.order) for language in dearest])
    may_quote = quote_data or bool(sample_at(found.folder))
    blocks: list[Block | None] = [
        _MEANINGS,
        None if may_quote else Paragraph(LEFT_OUT, muted=True),
    ]
    for language, chart in zip(dearest, charts, strict=True):
        blocks += [chart, Paragraph(found.why(language, found.dearest_for(language)))]
        blocks.append(_examples(found.names, language.causes, grid.order) if may_quote else None)
    sentences = f"Tokens for the same {count(found.sentences, 'sentence')} in each language"
    return [
        section(
            "Languages",
            _notice(found.decision) if is_later else None,
            _chart(sentences, found.decision),
            Paragraph(found.winners),
            Paragraph(found.fairness),
            *_grid(grid),
            Paragraph(_GINI, muted=True) if found.gini[0] is not None else None,
        ),
        section("Why the dearest languages cost more", *blocks) if dearest else section(""),
    ]


def _causes_chart(found: LanguageComparison, language: LanguageResult, order: Sequence[int]) -> BarChart:
    bars = (
        Bar(
            found.names[at],
            language.premium[at],
            language.premium_with_loss(at),
            parts=tuple(cause.tokens for cause in language.causes[at]),
        )
        for at in order
    )
    return BarChart(f"{language.name}: tokens as a multiple of English", tuple(bars), tuple(TITLES.values()))


def _examples(names: Sequence[str], causes: Sequence[Sequence[Cause]], order: Sequence[int]) -> Table:
    columns = (Column("Examples", share=0.9), *(Column(title, "token") for title in TITLES.values()))
    rows = ((names[at], *(" ".join(c.pieces) or "–" for c in causes[at])) for at in order)
    return Table(columns, tuple(rows))
