"""A saved model as a chain of spreadsheet formulas, each of columns and of earlier steps."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featcut.errors import DataError
from featcut.families.base import MAX_LOG
from featcut.model.inputs import Input, Standard
from featcut.model.saved import Model, ModelTerm, RowNormalisation


@dataclass(frozen=True)
class Step:
    name: str
    formula: str
    addends: tuple[str, ...] = ()  # further parts of a long sum, each with its sign


def _number(value: float) -> str:
    return f"({value:.15g})" if value < 0 else f"{value:.15g}"


def _text(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def _held(x: str, low: float | None, high: float | None) -> str:
    x = x if low is None else f"MAX({x}, {_number(low)})"
    return x if high is None else f"MIN({x}, {_number(high)})"


def _standardised(x: str, standard: Standard) -> str:
    return f"(({x} - {_number(standard.mean)}) / {_number(standard.sd)})"


def _in_training_range(x: str, standard: Standard) -> str:
    return _held(x, *(standard.mean + standard.sd * z for z in (standard.low, standard.high)))


class Formulas:
    """`cell` refers to a column or a step by its name, and `row` to a row map's columns."""

    def __init__(
        self,
        model: Model,
        cell: Callable[[str], str],
        row: Callable[[RowNormalisation], str],
        prefix: str = "",
    ) -> None:
        if model.forest is not None:
            raise DataError(
                "This model has trees, which no formula can show. Run again with --linear for a "
                "weighted sum."
            )
        self._model, self._cell, self.steps = model, cell, list[Step]()
        self._taken = {*model.numeric_columns, *model.categories}
        self._prefix = prefix
        self._row_maps = [(each, self._row_steps(each, row(each))) for each in model.row_maps]
        gaps = {
            n: self._add(n, f"IF(ISNUMBER({cell(own)}), 0, 1)") for n, own in model.gaps.items()
        }
        self._cell = lambda name: gaps.get(name) or cell(name)
        self._inputs = [self._input_step(each) for each in model.inputs]
        self._prediction_steps(self._sums())

    def _add(self, name: str, formula: str, *addends: str) -> str:
        """Returns the reference to the new step."""
        name = self._prefix + name
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        self.steps.append(Step(name, formula, addends))
        return self._cell(name)

    def _row_steps(self, whole: RowNormalisation, row: str) -> tuple[str, str]:
        codes = [whole.own_codes.get(name, whole.codes) for name in whole.columns]
        tests = [f"ISNUMBER({row})"]
        for code in sorted({code for own in codes for code in own}):
            exempt = [int(code not in own) for own in codes]
            differs, either = f"({row} <> {_number(code)})", ",".join(map(str, exempt))
            tests.append(f"SIGN({differs} + {{{either}}})" if any(exempt) else differs)
        valid = " * ".join(tests)
        constant, amounts = _number(whole.map.constant), f"({row} > 0) * {row}"

        def mean(of: str) -> str:
            return f"SUMPRODUCT({valid} * {of}) / SUMPRODUCT({valid} * 1)"

        if whole.map.kind == "depth":
            total = self._add("row total", f"SUMPRODUCT({valid} * {amounts})")
            return "", self._add("row factor", f"IF({total} > 0, {constant} / {total}, 0)")
        if whole.map.kind == "clr":
            logs = mean(f"LN({amounts} + {constant})")
            return f" + {constant}", self._add("row factor", f"EXP(-{logs})")
        middle = self._add("row mean", mean(row))
        variance = self._add("row variance", mean(f"({row} - {middle}) ^ 2"))
        return f" - {middle}", self._add(
            "row factor", f"IF({variance} > 0, 1 / SQRT({variance}), 0)"
        )

    def _input_step(self, each: Input) -> str:
        """The input on its own scale, with the training mean for a missing cell."""
        levels = self._model.categories.get(each.column)
        valid, value = self._of_numbers(each) if levels is None else self._of_levels(each, levels)
        if each.indicates:
            return self._add(f"{each.column} missing", f"IF({valid}, 0, 1)")
        name = (
            f"{each.column} used"
            if each.scale_in_words == "linear"
            else f"{each.column}, {each.scale_in_words}"
        )
        name = name if each.level is None else f"{each.column}={each.level}"
        value = _in_training_range(value, each.standard) if levels is None else value
        return self._add(name, f"IF({valid}, {value}, {_number(each.standard.mean)})")

    def _of_levels(self, each: Input, levels: list[str]) -> tuple[str, str]:
        text = f"TRIM({self._cell(each.column)})"
        matches = f"({text} = {{{', '.join(map(_text, levels))}}})"
        if each.effects is None:
            return f"SUMPRODUCT({matches} * 1) > 0", f"IF({text} = {_text(str(each.level))}, 1, 0)"
        effects = ", ".join(f"{effect:.15g}" for effect in each.effects)
        value = _in_training_range(f"SUMPRODUCT({matches} * {{{effects}}})", each.standard)
        return f"SUMPRODUCT({matches} * 1) > 0", value

    def _of_numbers(self, each: Input) -> tuple[str, str]:
        cells = [self._cell(name) for name in (each.column, each.minus) if name is not None]
        tests = [f"ISNUMBER({cell})" for cell in cells]
        tests += [f"{cell} <> {_number(code)}" for cell in cells for code in each.codes]
        valid = f"AND({', '.join(tests)})" if tests[1:] else tests[0]
        if each.row_mapped:
            offset, factor = next(
                own for whole, own in self._row_maps if each.column in whole.columns
            )
            cells = [f"({cell}{offset}) * {factor}" for cell in cells]
        x = _held(" - ".join(cells), each.least, each.most)
        if each.log is not None:
            x = f"({x} - {_number(each.log.center)})" if each.log.center else f"({x})"
            x = f"SIGN{x} * LN(1 + ABS{x} / {_number(each.log.unit)})"
        if each.ranks is not None:
            x = _interpolated(
                self._add(f"{each.column} to rank", f"IF({valid}, {x}, 0)"), each.ranks
            )
        return valid, x

    def _sums(self) -> list[str]:
        """Per output, the linear predictor. A coefficient is per unit of its step."""
        model, slopes = self._model, dict[str, np.ndarray]()
        intercept = np.array(model.intercept)
        for term in model.terms:
            for step, standard, weight in self._parts(term):
                slope = weight * np.array(term.coefficients) / standard.sd
                slopes[step], intercept = (
                    slopes.get(step, 0) + slope,
                    intercept - slope * standard.mean,
                )
        names = (
            [f"score of {label}" for label in model.classes] if len(intercept) > 1 else ["score"]
        )
        is_prediction = model.task in ("regression", "survival") and model.log_outcome is None
        return [
            self._add(
                "prediction" if is_prediction else name,
                f"{intercept[n]:.15g}",
                *self._batch_level(n),
                *(
                    f"{'-+'[int(own[n] > 0)]} {abs(own[n]):.15g} * {step}"
                    for step, own in slopes.items()
                    if own[n]
                ),
            )
            for n, name in enumerate(names)
        ]

    def _batch_level(self, output: int) -> list[str]:
        """A sheet sees one row at a time, so a new batch keeps its shift."""
        if (batches := self._model.batches) is None:
            return []
        names = ", ".join(map(_text, batches.levels))
        levels = ", ".join(f"{own[output]:.15g}" for own in batches.levels.values())
        return [f"+ SUMPRODUCT((TRIM({self._cell(batches.column)}) = {{{names}}}) * {{{levels}}})"]

    def _parts(self, term: ModelTerm) -> list[tuple[str, Standard, float]]:
        """The steps whose standardised values, so weighted, add up to the term."""
        own = [(self._inputs[n], self._model.inputs[n].standard) for n in term.inputs]
        if term.standard is None:
            return [
                (*pair, weight) for pair, weight in zip(own, term.loadings or [1.0], strict=True)
            ]
        factors = [_standardised(*pair) for pair in own]
        if (curve := term.curve) is None:
            value = " * ".join(
                z if term.squash is None else f"TANH({term.squash:g} * {z})" for z in factors
            )
        elif curve.shape in ("U", "V"):
            value = (
                f"{factors[0]} ^ 2"
                if curve.shape == "U"
                else f"ABS({factors[0]} - {_number(curve.low or 0)})"
            )
        else:
            value = _held(factors[0], curve.low, curve.high)
        return [
            (self._add(term.name, _in_training_range(value, term.standard)), term.standard, 1.0)
        ]

    def _prediction_steps(self, scores: list[str]) -> None:
        model, score = self._model, scores[0]
        if (log := model.log_outcome) is not None:
            raised = f"EXP({_held(score, None, log.most)})"
            self._add("prediction", f"{_number(log.origin)} + {_number(log.smearing)} * {raised}")
        elif model.task == "count":
            self._add("prediction", f"EXP({_held(score, None, MAX_LOG)})")
        elif model.task == "binary":
            self._add(f"probability_{model.classes[1]}", f"0.5 + 0.5 * TANH({score} / 2)")
            other, positive = map(_text, model.classes)
            self._add("prediction", f"IF({score} > 0, {positive}, {other})")
        elif model.task == "multiclass":
            top = self._add("highest score", f"MAX({', '.join(scores)})")
            total = self._add("total odds", " + ".join(f"EXP({each} - {top})" for each in scores))
            for label, each in zip(model.classes, scores, strict=True):
                self._add(f"probability_{label}", f"EXP({each} - {top}) / {total}")
            places = ", ".join(
                f"IF({each} = {top}, {n}, {len(scores)})" for n, each in enumerate(scores, 1)
            )
            self._add(
                "prediction", f"CHOOSE(MIN({places}), {', '.join(map(_text, model.classes))})"
            )


def _interpolated(x: str, ranks: list[float]) -> str:
    """A broken line, as a sum of ramps."""
    points = dict(zip(ranks[: len(ranks) // 2], ranks[len(ranks) // 2 :], strict=True))
    ramps = (
        f" + {_number((high - low) / (end - start))} * ({_held(x, start, end)} - {_number(start)})"
        for (start, low), (end, high) in pairwise(points.items())
    )
    return _number(ranks[len(ranks) // 2]) + "".join(ramps)
