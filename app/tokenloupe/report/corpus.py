"""Tokenizers on a corpus, and across languages, as a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tokenloupe.core.sharing import LEFT_OUT
from tokenloupe.core.wording import count, percent
from tokenloupe.corpus.cost import MonthlyCost, money
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.measures import MEASURES
from tokenloupe.corpus.results import CorpusComparison, Word
from tokenloupe.corpus.samples import sample_at
from tokenloupe.corpus.verdict import is_lossy, total_with_loss
from tokenloupe.report.document import (
    Bar,
    BarChart,
    Bullets,
    Chip,
    Column,
    Document,
    Notice,
    Paragraph,
    Section,
    Table,
    TokenLine,
    TokenPicture,
    section,
)

_WORDS, _LANGUAGES = 15, 40


def corpus_report(
    comparisons: Sequence[CorpusComparison],
    languages: LanguageComparison | None = None,
    costs: Sequence[MonthlyCost] = (),
    quote_data: bool = False,
) -> Document:
    """A comparison for each corpus. `costs` are for the first."""
    sections = [
        each
        for found in comparisons
        for each in _corpus_sections(found, found is not comparisons[0], quote_data)
    ]
    if costs:
        names = comparisons[0].names
        bars = (Bar(names[n], cost.monthly_cost, money(cost.monthly_cost), n) for n, cost in enumerate(costs))
        basis = "; ".join(
            f"{names[n]}: {c.volume:,.0f} {c.unit} at {c.price:g} a million tokens"
            for n, c in enumerate(costs)
        )
        sections.insert(
            1, section("Cost", BarChart("A month of such text", tuple(bars)), Paragraph(f"{basis}.", True))
        )
    sections += [_languages(languages)] if languages else []
    meanings = tuple((measure.title, measure.meaning) for measure in MEASURES if comparisons)
    sections.append(
        section("What the measures mean", Table((Column("Measure", share=0.25), Column("Meaning")), meanings))
    )
    lead = comparisons[0] if comparisons else languages
    assert lead is not None
    sources = [r.tokenizer for r in lead.results] if isinstance(lead, CorpusComparison) else lead.tokenizers
    subtitle = " ".join(f"{name}: {source}." for name, source in zip(lead.names, sources, strict=True))
    has_loss = any(is_lossy(result) for found in comparisons[:1] for result in found.results)
    return Document(
        "Tokenizers on a corpus",
        subtitle,
        Notice(lead.verdict, "warning" if has_loss else ""),
        tuple(sections),
    )


def _corpus_sections(found: CorpusComparison, is_later: bool, quote_data: bool) -> list[Section]:
    def tokens(n: int) -> Bar:
        result = found.results[n]
        return Bar(found.names[n], result.tokens, total_with_loss(result), n)

    def words(listed: Sequence[Word]) -> Table:
        columns = (Column("Times", "number", 0.3), *(Column(name, "token") for name in found.names[:4]))
        return Table(
            columns,
            tuple((f"{w.count:,}", *(" ".join(s.labels) for s in w.splits[:4])) for w in listed[:_WORDS]),
        )

    first, pictures = found.results[0], []
    if not quote_data and not sample_at(first.data):
        notes = (*found.notes, LEFT_OUT)
        found = replace(found, differing_words=(), fragmented_words=((),), notes=notes)
    for word in found.differing_words[:2]:
        a, b = (split.labels for split in word.splits[:2])
        lines = (
            TokenLine(found.names[0], tuple(Chip(t, "a") for t in a)),
            TokenLine(found.names[1], tuple(Chip(t, "b") for t in b)),
        )
        pictures.append(TokenPicture(lines))
    measures = Table(
        (Column("Measure"), *(Column(name, "number") for name in found.names)),
        tuple((measure.title, *map(measure.text, found.results)) for measure in MEASURES),
    )
    return [
        section(
            f"{Path(first.data).name}: {count(first.documents, 'document')}, {count(first.words, 'word')}",
            Notice(found.verdict) if is_later else None,
            BarChart("Tokens (fewer is cheaper)", tuple(map(tokens, range(len(found.results))))),
            *pictures,
            measures,
            Bullets(found.notes),
            new_page=is_later,
        ),
        section("Words that the first two split most differently", words(found.differing_words)),
        section(f"Words that {found.names[0]} breaks up most", words(found.fragmented_words[0])),
    ]


def _languages(found: LanguageComparison) -> Section:
    def chart(n: int, name: str) -> BarChart:
        rows = sorted(found.languages, key=lambda row: -row.premium[n])
        lost = [f", loses {percent(row.lost_share[n])}" if row.lost_share[n] else "" for row in rows]
        bars = (
            Bar(row.name, row.premium[n], f"{row.premium[n]:.2f}×{note}", n)
            for row, note in zip(rows, lost, strict=True)
        )
        dearest = f" (the dearest {_LANGUAGES})" * (len(rows) > _LANGUAGES)
        return BarChart(
            f"{name}: tokens against English, for the same content{dearest}", tuple(bars)[:_LANGUAGES]
        )

    basis = Paragraph(f"{found.verdict} Measured on {count(found.sentences, 'sentence')} in each language.")
    return section(
        "Languages", basis, Bullets(found.notes), *(chart(*each) for each in enumerate(found.names))
    )
