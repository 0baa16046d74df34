"""What a row costs to answer, so that a request or a file can be cut into slices of bounded size."""

from glasswood.model.part import Part
from glasswood.predict.model import Model
from glasswood.predict.options import Options

_VALUES_PER_STEP = 20
_VALUES_PER_TERM = 4


def rows_at_once(model: Model, options: Options, most_runs: int, most_values: int) -> int:
    """How many rows keep within so many rows of the graph and so many numbers of answer; at least one."""
    return max(
        min(most_runs // model.runs_per_row(options), most_values // values_per_row(model, options)), 1
    )


def values_per_row(model: Model, options: Options) -> int:
    """About how many numbers a row's answer holds."""
    blend = model.stored.blend
    sizes = {
        "layers": sum(2 * min(options.top_nodes or count, count) + 1 for count in blend.most_occupied),
        "contributions": len(model.columns),
        "steps": blend.n_layers * len(model.columns),
        "scores": (blend.n_layers + 1) * len(model.columns),
        "reasons": len(model.columns) + 40,
        "counterfactual": 20,
        "path": sum(map(_values_per_path, blend.parts)),
    }
    return model.manifest.n_outputs + sum(sizes[kind] for kind in options.explain)


def _values_per_path(part: Part) -> int:
    """Where a row takes one way, each step spells out its test, which may have every term."""
    per_step = _VALUES_PER_STEP + (0 if part.spreads else _VALUES_PER_TERM * len(part.terms))
    return len(part.member_weights) * part.n_layers * per_step
