"""What an evaluation finds. A measure that does not apply to the model is None."""

from dataclasses import dataclass
from typing import Literal

from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.meaning.verdict import Tone
from tokenloupe.expansion.pair import Continued, Harm, SplitExample
from tokenloupe.expansion.recipe import Way
from tokenloupe.expansion.training import Training

Interval = tuple[float, float]  # 95%, from resampling documents


@dataclass(frozen=True)
class ModelResult:
    """One model on the held-out text."""

    source: str
    tokens: int
    bits_per_byte: float | None = None
    interval: Interval | None = None
    masked_loss: float | None = None  # nats, on the tokens that both tokenizers have in the same place
    seconds: float | None = None  # to read a sample of the documents, one at a time
    seconds_range: Interval | None = None  # the fastest and slowest round


@dataclass(frozen=True)
class RelativeChange:
    """From the original, as a share of it. Lower is better."""

    share: float
    interval: Interval | None


@dataclass(frozen=True)
class TokenResult:
    id: int
    label: str
    pieces: tuple[str, ...]
    uses: int
    drift: float | None  # the KL in nats of the next prediction from the original's
    neighbours: tuple[str, ...]
    concerns: tuple[str, ...]  # for a person to judge
    decision: Decision | None


@dataclass(frozen=True)
class Retrieval:
    moved: float  # 1 minus the cosine between a document's two vectors, on average
    moved_most: float
    top: int
    kept: float  # the share of the original top results, when new queries search the old index
    kept_reindexed: float  # the same, in a new index
    advice: Literal["re-index", "no need"]


@dataclass(frozen=True)
class CostChange:
    price: float  # for a million tokens
    volume: float  # tokens a month, as the original counts them
    before: float
    after: float


@dataclass(frozen=True)
class Evaluation:
    base: ModelResult
    expanded: ModelResult
    control: ModelResult | None  # the same training, and no new tokens
    data: str
    documents: int
    bytes: int
    held_out_by_tokenloupe: bool
    new_tokens: int
    saved: float  # the share of tokens
    context_gained: float  # how much more text fits in the same number of tokens
    added_parameters: int
    added_bytes: int
    quality: RelativeChange | None  # of bits per byte, or for an encoder of masked-token loss
    control_quality: RelativeChange | None
    drift: float | None
    tokens: tuple[TokenResult, ...]  # worst first
    meanings: tuple[Meaning, ...]  # each term's question and both answers, worst first
    examples: tuple[SplitExample, ...]
    prompts: tuple[Continued, ...]
    has_own_prompts: bool  # typed for this evaluation, not taken from the documents
    harm: Harm
    retrieval: Retrieval | None
    trainings: tuple[Training, ...]
    not_measured: tuple[str, ...]
    provenance: dict[str, str]  # hashes, versions and seeds
    random_terms: tuple[str, ...] = ()  # whose rows are still the noise that they started as
    corpora: tuple[str, ...] = ()  # as they were given
    way: Way = "terms"
    growth: float = 0  # the share of parameters
    cautions: tuple[str, ...] = ()  # of a reshaping: what the figures do not show
    cost: CostChange | None = None
    verdict: str = ""
    tone: Tone = "warning"
    risks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
