"""What a model is made of.

A *variable* is a column seen through a *basis*: its value, a bend, one of its levels. One
integer holds both, so that lists of variables are arrays. A *term* multiplies variables.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices
from featcut.model.curves import CURVES, Curve

Term = tuple[int, ...]  # the variables that it multiplies; none for the intercept


class Basis:
    VALUE = 0  # on the scale that suits the column
    RAW = 1  # without its logarithm, and with its wild cells as they are
    DEPTH = 2  # with the row's depth taken out
    MISSING = 3  # 1 where the cell is missing
    FOLDED = 4  # for scans: the value's distance from its mean
    # These are each the first of a range.
    CURVE = 8  # by the place in CURVES
    EFFECT = 128  # a category's shrunk effect, by output
    LEVEL = 256  # the indicator of a category's level, by its number


_BASIS_BITS = 16


def variable[Numbers: (int, Indices)](
    column: Numbers, basis: Numbers | int = Basis.VALUE
) -> Numbers:
    return (column << _BASIS_BITS) + basis


def column_of[Numbers: (int, Indices)](variables: Numbers) -> Numbers:
    return variables >> _BASIS_BITS


def basis_of[Numbers: (int, Indices)](variables: Numbers) -> Numbers:
    return variables & ((1 << _BASIS_BITS) - 1)


def is_curve(variables: Any) -> Any:
    """Of one variable, or of an array of them."""
    return (basis_of(variables) >= Basis.CURVE) & (basis_of(variables) < Basis.EFFECT)


def curve_of(term: Term) -> Curve | None:
    bent = len(term) == 1 and is_curve(term[0])
    return CURVES[basis_of(term[0]) - Basis.CURVE] if bent else None


def is_effect(of: int) -> bool:
    return Basis.EFFECT <= basis_of(of) < Basis.LEVEL


def inputs_of(term: Term) -> Term:
    """The variables that a term is computed from: for a curve, its column's value."""
    return (variable(column_of(term[0])),) if curve_of(term) else term


def singles(variables: Iterable[int]) -> list[Term]:
    return [(int(each),) for each in variables]


def trend_ids(count: int) -> list[Term]:
    """The terms of a trend in time belong to no column, and are 0 for new rows."""
    return singles(range(-count, 0))


def is_trend(term: Term) -> bool:
    return bool(term) and term[0] < 0


def variables_of(terms: Iterable[Term]) -> Indices:
    """Each once, in order of first use."""
    return np.fromiter(dict.fromkeys(v for term in terms for v in term if v >= 0), np.intp)


def columns_in(term: Term) -> frozenset[int]:
    return frozenset(column_of(each) for each in term if each >= 0)


def columns_of(terms: Iterable[Term]) -> Indices:
    """Each once, in order of first use."""
    return distinct(column_of(variables_of(terms)))


def distinct(*lists: Indices) -> Indices:
    """The lists joined, with each number where it first stands."""
    joined = np.concatenate(lists).astype(np.intp)
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def squash_for(degree: int) -> float | None:
    return tuning.SQUASH if degree > tuning.PLAIN_PRODUCT_DEGREE else None


def multiply(factors: Floats, squash: float | None) -> Floats:
    """The product of standardised factors, each z replaced by tanh(squash z) if that is set."""
    return np.prod(factors if squash is None else np.tanh(squash * factors), axis=0)
