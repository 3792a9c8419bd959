"""What each leading feature does to the prediction, with all the others at their means."""

import numpy as np

from featcut.arrays import Floats
from featcut.families import family
from featcut.model.saved import Model
from featcut.report.axis import Axis, linear_axis, log_axis, named_axis
from featcut.report.drawing import Figure, Series, draw

_FEATURES, _POINTS, _LEVELS = 6, 41, 6
_LOOKS = ("", "high", "jump-line")  # of the classes that move most


def effect_figures(model: Model) -> list[Figure]:
    """All on one scale, so that their sizes can be compared."""
    drawn = [(name, *own) for name in model.features[:_FEATURES] if (own := _curves(model, name))]
    if not drawn:
        return []
    values = np.hstack([each.y for *_, series in drawn for each in series])
    y = linear_axis(_predicted(model), [0, 1] if model.classes else values)
    return [Figure(name, "", draw(x, y, series), series) for name, x, series in drawn]


def _predicted(model: Model) -> str:
    if model.task == "binary":
        return f"Probability of '{model.classes[1][:24]}'"
    titles = {"multiclass": "Probability", "survival": "Log of the relative hazard"}
    return titles.get(model.task, "Prediction")


def _curves(model: Model, name: str) -> tuple[Axis, list[Series]] | None:
    places = [place for place, each in enumerate(model.inputs) if each.column == name]
    if (levels := model.categories.get(name)) is not None:
        return _of_levels(model, places, levels)
    if (grid := _grid(model, places)) is None:
        return None
    first = model.inputs[places[0]]
    title = (
        "Value"
        + ", at a typical row total" * first.row_mapped
        + ", less the one before" * bool(first.minus)
    )
    x = log_axis(title, grid) if first.log and grid[0] > 0 else linear_axis(title, grid)
    found = _predictions(model, places, grid).items()
    return x, [
        Series(f"curve {look}", grid, y, label)
        for look, (label, y) in zip(_LOOKS, found, strict=False)
    ]


def _of_levels(model: Model, places: list[int], levels: list[str]) -> tuple[Axis, list[Series]]:
    """Of many levels, those with the lowest and the highest predictions."""
    found = _predictions(model, places, np.arange(len(levels), dtype=float))
    shown = np.argsort(next(iter(found.values())), kind="stable")
    if len(shown) > _LEVELS:
        shown = np.r_[shown[: _LEVELS // 2], shown[-_LEVELS // 2 :]]
    title = "Level" if len(levels) == len(shown) else f"The outermost of {len(levels):,} levels"
    series = [
        Series(f"curve dots {look}", np.arange(len(shown)), y[shown], label)
        for look, (label, y) in zip(_LOOKS, found.items(), strict=False)
    ]
    return named_axis(title, [levels[place] for place in shown]), series


def _grid(model: Model, places: list[int]) -> Floats | None:
    """Over nearly all the training values. None for a column that only acts by being missing."""
    inputs = [model.inputs[place] for place in places if not model.inputs[place].indicates]
    usual = next((each for each in model.usual if each.input in places), None)
    if not inputs:
        return None
    standard = inputs[0].standard  # all that format version 1 knows
    low, high = (
        usual.outer if usual and usual.outer else standard.mean + standard.sd * np.array([-2, 2])
    )
    if inputs[0].log and low >= 0 and usual and usual.sizes and low < high:
        least, most = usual.sizes.outer
        return np.geomspace(min(least, high / 2), max(high, most), _POINTS)
    return np.linspace(low, high if high > low else low + 1, _POINTS)


def _predictions(model: Model, places: list[int], sources: Floats) -> dict[str, Floats]:
    """By label. Of several classes, those that move most come first."""
    every = np.full((len(model.inputs), len(sources)), np.nan)
    every[places] = sources
    own = np.isin(np.arange(len(model.inputs)), places)[:, None]
    said = family(model.task).predictions(
        model.of_inputs(model.standardised(every) * own), model.classes
    )
    if model.task != "multiclass":
        return {"": said[:, -1].to_numpy()}
    chances = dict(zip(model.classes, said[:, 1:].to_numpy().T, strict=True))
    return dict(sorted(chances.items(), key=lambda pair: -np.ptp(pair[1])))
