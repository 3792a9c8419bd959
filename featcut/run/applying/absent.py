"""Columns that a model needs and a file lacks: the refusal, or what estimating them costs."""

import re

import polars as pl

from featcut.arrays import Floats
from featcut.errors import DataError
from featcut.model.absent import covariance, estimating, like_training
from featcut.model.saved import Model
from featcut.phrases import counted
from featcut.readers.columns.names import near_names, quoted, some

_MOST_NAMED = 500  # a model has no more features, but a row's total can have more columns


def refusal(
    title: str, models: list[Model], absent: list[str], known: pl.Series | None, as_zero: bool
) -> DataError:
    """`known` are the file's own names."""
    needed = {name for model in models for name in (*model.numeric_columns, *model.categories)}
    sentences = [f"{title} lacks {some(absent, _MOST_NAMED)}, which the model needs."]
    near = [] if known is None else near_names(absent[0], known)
    # Another number is another gene, and a column that the model needs as well is no other's name.
    near = [n for n in near if n not in needed and _digits(n) == _digits(absent[0])]
    if near:
        sentences.append(f"Did you mean {quoted(near[0])} for {quoted(absent[0])}?")
    if not as_zero and set(absent) <= {n for model in models for n in model.counted_columns}:
        if any(model.row_maps for model in models):
            sentences.append("It works on each count's share of the row's total.")
        sentences.append(
            "If the file leaves out columns that are all zero, as tables of counts often do, pass "
            "--absent-as-zero."
        )
    if len(absent) < len(needed):
        sentences.append("--allow-absent estimates what is lacking from the other features.")
    elif tables := models[0].tables:
        sentences.append(f"Its blocks are {some(tables, 20)}; name each file as NAME=PATH.")
    return DataError(" ".join(sentences))


def _digits(name: str) -> list[str]:
    return re.findall(r"\d+", name)


def estimating_for(model: Model, absent: list[str]) -> Floats | None:
    if not (inputs := model.absent_inputs(set(absent))).any():
        return None
    return estimating(covariance(model.covariances, len(inputs)), inputs)


def cost_note(models: dict[str, Model], absent: list[str]) -> str:
    """From rows like the training rows, predicted with and without those columns."""
    losses = []
    for prefix, model in models.items():
        if (matrix := estimating_for(model, absent)) is not None:
            inputs = like_training(covariance(model.covariances, len(matrix)))
            whole, left = model.of_inputs(inputs), model.of_inputs(matrix @ inputs)
            lost = (whole - left).var(axis=1).sum() / (whole.var(axis=1).sum() + 1e-300)
            losses.append(f"{prefix} {min(lost, 1):.0%}".lstrip())
    start = f"Estimated {counted(len(absent), 'absent column')} from the others: {some(absent)}."
    if not losses:
        return f"{start} They only count towards a row's total, which is now too low."
    return (
        f"{start} Expect the predictions to lose about this share of what they explain: "
        f"{', '.join(losses)}."
    )
