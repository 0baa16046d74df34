"""Which of the given names is which of a model's columns."""

from collections import defaultdict
from collections.abc import Sequence

from glasswood.columns.cells import folded
from glasswood.errors import InputError, nearest_hint, quoted

Places = tuple[int | None, ...]
"""For each wanted column, its place among the given names; None if it is absent."""

_MOST_NAMED = 5
_MOST_COMPARED = 2000


def bind(wanted: Sequence[str], given: Sequence[str]) -> Places:
    """An exact name wins. Else one that differs only in case or outer spaces, if there is just one."""
    exact, loose, rivals = defaultdict(list), defaultdict(list), defaultdict(list)
    claimed = set(wanted)
    for place, name in enumerate(given):
        if name in claimed:
            exact[name].append(place)
        else:
            loose[folded(name)].append(place)
    for name in wanted:
        if name not in exact:
            rivals[folded(name)].append(name)

    places: list[int | None] = []
    for name in wanted:
        found = exact.get(name) or loose.get(folded(name), [])
        if len(found) > 1:
            spelled = " and ".join(quoted(given[place]) for place in found[:_MOST_NAMED])
            raise _ambiguous(f"column {quoted(name)} is given more than once, as {spelled}; rename one", name)
        if found and name not in exact and len(same := rivals[folded(name)]) > 1:
            either = " or ".join(map(quoted, same))
            raise _ambiguous(f"column {quoted(given[found[0]])} could be {either}; spell it exactly", name)
        places.append(found[0] if found else None)
    return tuple(places)


def find_column(name: str, given: Sequence[str], option: str) -> int:
    """The place of the column that a command's `option` names."""
    (place,) = bind([name], given)
    if place is None:
        listed = ", ".join(map(quoted, given[:12])) + (", …" if len(given) > 12 else "")
        hint = nearest_hint(name, given) or f"; the columns are {listed}"
        raise InputError(f"{option}: there is no column {quoted(name)}{hint}", [absent_detail(name)])
    return place


def absent_detail(name: str) -> dict[str, object]:
    return {"code": "absent_column", "column": name}


def absent_message(wanted: Sequence[str], given: Sequence[str], places: Places) -> str:
    """Names the absent columns, and the spare given name that is most like the first."""
    absent = [name for name, place in zip(wanted, places, strict=True) if place is None]
    used = set(places)
    spare = [name[:200] for place, name in enumerate(given[:_MOST_COMPARED]) if place not in used]
    hint = nearest_hint(absent[0], spare).replace("did you mean", "is it the column given as")
    if len(absent) == 1:
        return f"column {quoted(absent[0])} is absent{hint}"
    others = ", ".join(map(quoted, absent[1:_MOST_NAMED]))
    more = f" and {len(absent) - _MOST_NAMED} more" if len(absent) > _MOST_NAMED else ""
    return f"column {quoted(absent[0])} is absent, as well as {others}{more}{hint}"


def absent_error(wanted: Sequence[str], given: Sequence[str], places: Places) -> InputError:
    absent = (name for name, place in zip(wanted, places, strict=True) if place is None)
    return InputError(absent_message(wanted, given, places), map(absent_detail, absent))


def _ambiguous(message: str, name: str) -> InputError:
    return InputError(message, [{"code": "ambiguous_column", "column": name}])
