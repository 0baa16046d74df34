"""What a caller can ask of a prediction. `--help` reads this, so it must not import NumPy.

`RequestOptions` is the one declaration. The JSON body, the query string, the OpenAPI document and the
commands' flags are derived from its fields; a field with a `flag` in its `extra` is a flag of `score`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta

if TYPE_CHECKING:
    import numpy as np

    from glasswood.backends.runner import Detail

Explanation = Literal["layers", "contributions", "steps", "scores", "path", "reasons", "counterfactual"]
EXPLANATIONS: tuple[Explanation, ...] = get_args(Explanation)
OnError = Literal["fail", "row"]

DEFAULT_TOP_NODES = 3
DEFAULT_EFFORT = 32
MOST_EFFORT = 4096
REASONS_EFFORT = 256
"""Reasons are a ranking, which takes more walks to settle than the sizes do."""
MOST_REFERENCE_ROWS = 1000
MOST_KEPT = 1000
LEAST_LEVEL, MOST_LEVEL = 0.5, 0.99

# Limits in `extra_json_schema` are published, and left to `checked_options`, whose errors name the option.
Explanations = Annotated[
    tuple[Annotated[str, Meta(extra_json_schema={"enum": list(EXPLANATIONS)})], ...],
    Meta(description="Which explanations to add.", extra={"flag": {"choices": EXPLANATIONS}}),
]


class RequestOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """As the caller gave them. A misspelt one is refused, since ignoring it would change the answer."""

    explain: Explanations = ()
    top_nodes: Annotated[
        int,
        Meta(
            description="How many nodes of each layer to give; 0 for every node with membership.",
            lt=10**9,
            extra_json_schema={"minimum": 0},
        ),
    ] = DEFAULT_TOP_NODES
    threshold: Annotated[
        Annotated[float, Meta(extra_json_schema={"minimum": 0, "maximum": 1})] | None,
        Meta(
            description="With two classes, overrides the model's threshold.",
            extra={"flag": {"type": float, "metavar": "P"}},
        ),
    ] = None
    explained_class: Annotated[
        bool | int | float | str | None,
        Meta(
            description="The class to explain. By default the positive class of two, else each row's label.",
            extra={"flag": {"metavar": "LABEL"}},
        ),
    ] = msgspec.field(default=None, name="class")
    allow_absent: Annotated[
        bool,
        Meta(description="Treat a column that the data lacks as missing.", extra={"flag": {"is_flag": True}}),
    ] = False
    on_error: Annotated[
        OnError, Meta(description="With `row`, a bad row gets an error of its own and the rest are answered.")
    ] = "fail"
    effort: Annotated[
        int,
        Meta(
            description="How many walks the contributions average; with reasons, 8 times that, up to 256.",
            extra_json_schema={"minimum": 2, "maximum": MOST_EFFORT},
            extra={"flag": {"type": int, "metavar": "N"}},
        ),
    ] = DEFAULT_EFFORT
    frozen: Annotated[
        tuple[str, ...],
        Meta(
            description="Columns that a counterfactual must leave alone.", extra={"flag": {"metavar": "COL"}}
        ),
    ] = ()
    interval: Annotated[
        Annotated[float, Meta(extra_json_schema={"minimum": LEAST_LEVEL, "maximum": MOST_LEVEL})] | None,
        Meta(
            description="For a regression, add `lower` and `upper`, which hold this share of the outcomes.",
            extra={"flag": {"type": float, "metavar": "LEVEL"}},
        ),
    ] = None
    keep: Annotated[
        tuple[str, ...],
        Meta(
            description="Columns whose cells come back with each prediction, as they were sent.",
            extra_json_schema={"maxItems": MOST_KEPT},
        ),
    ] = ()


class BatchKey(NamedTuple):
    """Rows of one model can share a run of the graph if they share this."""

    detail: "Detail"
    explained: int


@dataclass(eq=False, slots=True)  # not frozen, which would be most of the cost of making one
class Options:
    """A request's options, checked against a model by `Model.options`. May be kept for many calls."""

    explain: frozenset[str]
    top_nodes: int
    threshold: float | None
    explained: int
    """The place of the explained class; -1 for each row's label; 0 for a regression."""
    on_error: OnError
    effort: int
    """How many walks are taken: for reasons, more than were asked for."""
    reference: "np.ndarray | None"
    """Coded rows, or None for the model's own."""
    batch_key: BatchKey
    frozen: frozenset[int] = frozenset()
    """The places of those columns."""
    interval: float | None = None
    keep: tuple[str, ...] = ()

    @property
    def walks(self) -> bool:
        """Whether an explanation is asked for that takes Shapley walks."""
        return not self.explain.isdisjoint(("contributions", "steps", "reasons"))
