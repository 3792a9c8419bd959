"""Whether a feature replicates: its effect in each batch."""

import numpy as np

from featcut.report.axis import Axis, linear_axis
from featcut.report.drawing import Figure, Series, draw
from featcut.results.summary import BatchEffect

_NAME_ROOM = 14  # characters


def forest_plots(effects: list[BatchEffect]) -> list[Figure]:
    """A plot for each feature, all on one scale."""
    if not (known := [each for each in effects if each.effect is not None]):
        return []
    intervals = np.array([[each.low, each.effect, each.high] for each in known], float)
    x = linear_axis("Effect of one deviation", np.append(intervals, 0))
    batches = list(dict.fromkeys(each.batch for each in known))
    names = [n if len(n) <= _NAME_ROOM else f"{n[: _NAME_ROOM - 1]}…" for n in batches]
    y = Axis("Batch", 0.5 - len(batches), 0.5, [-n for n in range(len(batches))], names=names)
    plots = {each.feature: [Series("guide", [0, 0], [y.low, y.high])] for each in known}
    for each, (low, effect, high) in zip(known, intervals, strict=True):
        height = -batches.index(each.batch)
        plots[each.feature].append(Series("curve", [low, high], [height, height]))
        plots[each.feature].append(Series("curve dots", [effect], [height]))
    return [Figure(name, "", draw(x, y, series), series) for name, series in plots.items()]
