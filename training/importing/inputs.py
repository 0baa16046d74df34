"""A table's columns, as Glasswood will read them and as another library's model took them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glasswood.columns.cells import native, spelling
from glasswood.columns.coder import decode_cells
from glasswood.columns.decoders import category_decoder, decoder_for
from glasswood.columns.kinds import BooleanColumn, CategoryColumn, NumberColumn
from glasswood.errors import InputError, quoted
from training.columns.infer import make_column
from training.columns.survey import Survey


@dataclass(frozen=True)
class NumberInput:
    column: NumberColumn
    cells: np.ndarray
    """float64 [rows], as the library takes them."""


@dataclass(frozen=True)
class CategoryInput:
    column: CategoryColumn | BooleanColumn
    cells: np.ndarray
    """float64 [rows]: the library's codes. An unseen category is missing."""
    codes: np.ndarray
    """Every code that the library knows."""
    places: np.ndarray
    """Each code's category. Two may share one, since a cell is read without its outer spaces."""


Input = NumberInput | CategoryInput


def number_input(survey: Survey, *, may_offset: bool) -> Input:
    """The libraries read true and false as numbers, and Glasswood does not: such a column is boolean."""
    if survey.declared == "boolean" or np.isinf(survey.numbers).any():
        if not {text.casefold() for text in survey.counts} <= {"true", "false"}:
            raise _not_numbers(survey, "a finite number")
        return _category_input(survey, BooleanColumn(survey.name), np.arange(2), np.arange(2))
    column = make_column(survey, "number")
    assert isinstance(column, NumberColumn)
    return NumberInput(column if may_offset else replace(column, offset=0.0), survey.numbers)


def named_input(survey: Survey, categories: Sequence[object]) -> CategoryInput:
    """`categories` are what the library's codes 0, 1, … stand for."""
    if survey.counts and not share_known(survey, categories):
        raise InputError(
            f"column {quoted(survey.name)} holds {quoted(list(survey.counts)[:3])}, and none of the model's "
            f"categories {quoted(list(categories))}"
        )
    spelled = _spelled(categories)
    places = {name: place for place, name in enumerate(dict.fromkeys(spelled.values()))}
    column = CategoryColumn(survey.name, tuple(places))
    return _category_input(
        survey,
        column,
        np.array(list(spelled), int),
        np.array([places[name] for name in spelled.values()], int),
    )


def coded_input(survey: Survey, tested: np.ndarray) -> CategoryInput:
    """A column whose cells are the library's codes. The trees test for those in `tested`."""
    numbers = survey.numbers[~np.isnan(survey.numbers)]
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        raise _not_numbers(survey, "a category's whole number, since it does not record their names")
    if len(numbers) and len(tested) and not np.isin(tested, numbers).any():
        raise InputError(
            f"column {quoted(survey.name)} holds none of the model's codes for its categories, such as "
            f"{tested.min()}; give the columns as the model was given them"
        )
    codes = np.union1d(numbers, tested).astype(np.int64)
    column = CategoryColumn(survey.name, tuple(map(str, codes.tolist())))
    return _category_input(survey, column, codes, np.arange(len(codes)))


def share_known(survey: Survey, categories: Sequence[object]) -> float:
    """Of the cells that are not missing, the share that are among these categories."""
    decoder = category_decoder(list(_spelled(categories).values()), survey.missing)
    known = sum(count for text, count in survey.counts.items() if decoder.decode(text, survey.style) >= 0)
    return known / survey.counts.total()


def _spelled(categories: Sequence[object]) -> dict[int, str]:
    """By code. A category that stands for a missing cell is left out."""
    return {
        code: spelling(name) or ("" if isinstance(name, str) else str(name))
        for code, name in enumerate(map(native, categories))
        if name is not None
    }


def _category_input(
    survey: Survey, column: CategoryColumn | BooleanColumn, codes: np.ndarray, places: np.ndarray
) -> CategoryInput:
    found = decode_cells(decoder_for(column, survey.missing), survey.cells, survey.style)
    is_known, first_codes = np.isfinite(found) & (found >= 0), codes[np.unique(places, return_index=True)[1]]
    cells = np.full(len(found), np.nan)
    cells[is_known] = first_codes[found[is_known].astype(int)]
    return CategoryInput(column, cells, codes, places)


def _not_numbers(survey: Survey, wanted: str) -> InputError:
    is_bad = np.isinf(survey.numbers)
    row = int((is_bad if is_bad.any() else survey.numbers % 1 > 0).argmax())
    return InputError(
        f"row {row} (from 0), column {quoted(survey.name)} has {quoted(survey.spelling_at(row))}, and the "
        f"model expects {wanted}; give the columns as the model was given them"
    )
