"""The shapes that OpenAPI publishes. Predictions never pass through them; the tests hold the two together."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, WithJsonSchema

Label = bool | int | float | str

# These are msgspec's structures, whose schemas are added beside pydantic's.
Route = Annotated[Any, WithJsonSchema({"x-structure": "Route"})]
Reason = Annotated[Any, WithJsonSchema({"x-structure": "Reason"})]
Counterfactual = Annotated[Any, WithJsonSchema({"x-structure": "Counterfactual"})]
NodeProfile = Annotated[Any, WithJsonSchema({"x-structure": "NodeProfile"})]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class ErrorDetail(BaseModel):
    code: str
    row: int | None = None
    column: str | None = None
    option: str | None = None


class Error(Shape):
    error: str
    """One sentence that names the cause. Rows count from 0."""
    details: list[ErrorDetail]
    keep: dict[str, Any] = {}
    """Only in the error of one row: its kept cells."""


class Layer(Shape):
    nodes: list[int]
    """Strongest first; ties go to the lower id."""
    membership: list[float]
    estimate: float
    """The answer so far if `layers_end_at_answer`; else the mean outcome at this row's nodes."""


class Contributions(Shape):
    """`base` plus all `values` is the explained class's probability, or the value."""

    base: float
    values: dict[str, float]


class Scores(Shape):
    """Unsigned shares by column."""

    layers: list[dict[str, float]]
    answer: dict[str, float]


class CellWarning(Shape):
    code: Literal["unseen_category", "unseen_words", "out_of_range"]
    column: str
    message: str


class Explained(Shape):
    layers: list[Layer] = []
    contributions: Contributions | None = None
    steps: list[dict[str, float]] = []
    """For each layer, what each column moved the estimate by. They add up to the contributions."""
    scores: Scores | None = None
    path: list[Route] = []
    reasons: list[Reason] = []
    """Up to four columns that push toward the explained class, strongest first."""
    counterfactual: Counterfactual | None = None
    """A small change that flips the label; null if none was found."""
    keep: dict[str, Any] = {}
    """The kept cells, as they were sent."""
    warnings: list[CellWarning] = []


class Classification(Explained):
    label: Label
    probabilities: list[float]
    """In the order of `classes`."""
    explained: Label


class Regression(Explained):
    value: float
    lower: float | None = None
    upper: float | None = None
    """With `interval`, its bounds."""


class PredictResponse(Shape):
    model: str
    version: int
    classes: list[Label]
    """Empty for a regression."""
    predictions: list[Classification | Regression | Error]
    """One for each row, in order."""


class Health(Shape):
    status: Literal["ok"]


class ModelStatus(Shape):
    name: str
    version: int | None
    """The version being served."""
    versions: list[int]
    ready: bool
    device: Literal["cpu", "cuda"] | None
    default: bool
    error: str | None
    """Why the current version could not be loaded. An older one may still be served."""


class ModelList(Shape):
    models: list[ModelStatus]


class Column(BaseModel):
    name: str
    kind: Literal["number", "category", "boolean", "date", "time", "text"]
    missing: float
    typical: Label | None
    categories: list[str | bool] = []
    min: float | str | None = None
    max: float | str | None = None
    unit: str | None = None


class Part(BaseModel):
    kind: str
    weight: float
    members: int
    """How many networks or trees."""
    summary: str
    parameters: int


class StudentNode(BaseModel):
    node: int
    name: str
    value: list[float]
    """For each class, or the one value."""
    share: float
    """Of the training rows."""


class StudentLayer(BaseModel):
    layer: int
    columns: list[str]
    """Those that it reads, by weight."""
    nodes: list[StudentNode]


class Distillation(BaseModel):
    saved: Literal["student", "teacher"]
    teacher: float
    student: float
    rows: Literal["held_out", "validation", "training"]
    metric: str
    """The name of the held-out loss that `teacher` and `student` are in."""


class ModelDescription(ModelStatus):
    model_config = ConfigDict(extra="allow")

    task: Literal["classification", "regression"]
    target: str | None
    classes: list[Label]
    positive: Label | None
    threshold: float | None
    columns: list[Column]
    missing: list[str]
    """Text that means missing."""
    parts: list[Part]
    layers: list[int]
    """How many nodes each layer has."""
    layers_end_at_answer: bool
    """Whether a layer's estimate is the answer so far."""
    student: list[StudentLayer] | None
    """The layers, if the model is one network with constant leaves."""
    distillation: Distillation | None
    """Null if no student was tried."""
    calibrated: bool
    rows: int
    """How many it was trained on."""
    scores: dict[str, Any] | None
    estimator: str
    settings: dict[str, Any]
    created: str


class NodeList(Shape):
    model: str
    version: int
    classes: list[Label]
    layers: list[int]
    """How many nodes each layer has."""
    nodes: list[NodeProfile]


class Shift(Shape):
    psi: float | None
    """The population stability index; null until there are 100 rows."""
    threshold: float | None
    """0.2, plus what chance can give at these numbers of rows."""
    drifted: bool


class ColumnShift(Shift):
    column: str
    field: str | None
    """For a date, the calendar field; for free text, which of its numbers."""
    missing: float
    training_missing: float
    unseen: float


class LayerShift(Shift):
    layer: int


class Drift(Shape):
    model: str
    version: int
    rows: int
    """How many recent rows were counted."""
    drifted: list[str]
    """The columns that have drifted, the furthest first."""
    columns: list[ColumnShift]
    layers: list[LayerShift]
