"""The figures that show how each stage judged."""

from dataclasses import replace

import numpy as np
import polars as pl

from featcut.phrases import counted
from featcut.report.axis import Axis, linear_axis, log_axis
from featcut.report.cuts import UNITS_CAUTION, Cut, natural_cuts, scored
from featcut.report.drawing import Figure, Series, draw, level, spaced
from featcut.results.layout import WALK_NUMBERS
from featcut.results.saved import Saved
from featcut.results.summary import (
    LassoFacts,
    ScreenFacts,
    Stop,
    SwapFacts,
    VarianceFacts,
)

_MOST_POINTS, _MOST_DOTS = 120, 40
_LEADERS = 1000
_LEAST_SCORE_SPAN = 0.05  # a narrower axis would make noise look like a trend
_PERCENTILES = [*range(0, 100, 10), 95, 99, 100]


def stage_figures(saved: Saved) -> list[Figure]:
    figures = []
    for facts in saved.summary.stages:
        match facts:
            case VarianceFacts():
                figures.append(_deviations(saved, facts))
            case ScreenFacts():
                figures.append(_screening(saved, facts))
            case SwapFacts(stop=Stop() as stop):
                figures.append(_walk(saved, facts, stop))
            case SwapFacts():
                figures.append(_trace(saved, facts))
            case LassoFacts():
                figures.append(_path_sizes(saved))
                if not saved.summary.foreign:
                    figures.append(_path_scores(saved))
                    figures += [] if saved.settings.skip_score else [_sizes(saved)]
    return figures


def _curve(x: pl.Series, y: pl.Series) -> Series:
    shown = spaced(len(x), _MOST_POINTS)
    return Series("curve dots" if len(x) <= _MOST_DOTS else "curve", x[shown], y[shown])


def _percentile_table(quantiles: pl.DataFrame, heading: str) -> list[list[str]]:
    rows = quantiles[_PERCENTILES].rows()
    return [
        ["Percentile", heading, "A cut here keeps"],
        *([f"{place:.0f}", f"{value:.3g}", f"{kept:,.0f}"] for place, value, kept in rows),
    ]


def _cuts(saved: Saved, facts: VarianceFacts | ScreenFacts) -> list[Cut]:
    """Only while the user has yet to go on."""
    if saved.summary.finished:
        return []
    own = ["sd", "kept", "reason"] if isinstance(facts, VarianceFacts) else ["score", "q_value"]
    scores = saved.parquet(f"{facts.name}.scores.parquet", "rank", *own)
    return natural_cuts(facts, scored(scores), f"--{facts.name}-keep")


def _deviations(saved: Saved, facts: VarianceFacts) -> Figure:
    quantiles = saved.csv("variance.quantiles.csv")
    varying, cut, jump = quantiles.filter(pl.col("sd") > 0), facts.cut, facts.jump
    x = linear_axis("Percentile of the columns", [0, 100])
    series = [
        Series("curve", varying["percentile"], varying["sd"]),
        level("cut", x, cut, f"cut at {cut:.3g}"),
    ]
    if jump is not None:
        place = 100 * (1 - jump.kept / quantiles["kept"][0])
        label = f"{'clear' if jump.clear else 'largest'} jump, {jump.below:.3g} to "
        ends = [jump.below, jump.above]
        series.append(Series("jump", [place, place], ends, f"{label}{jump.above:.3g}"))
    y = log_axis("Standard deviation", np.hstack([each.y for each in series]))
    return Figure(
        "Variance: how much the columns vary",
        "Columns below the cut were dropped, as were constant ones, which are not drawn; a "
        f"steep step would part columns that barely vary from the rest. {UNITS_CAUTION}",
        draw(x, y, series),
        series,
        _cuts(saved, facts),
        _percentile_table(quantiles, "Standard deviation"),
        "Percentiles",
    )


def _screening(saved: Saved, facts: ScreenFacts) -> Figure:
    quantiles = saved.csv("screen.quantiles.csv")
    # The top hundredth is one step of the quantiles, yet all that matters happens there.
    top = max(int(quantiles["kept"][99]), _LEADERS) + len(saved.summary.covariates)
    leaders = saved.parquet("screen.scores.parquet", "score", most=top)["score"]
    leaders = leaders.drop_nulls().sort(descending=True)
    ranks = np.unique(np.geomspace(1, len(leaders), _MOST_DOTS).round().astype(int))
    rest = quantiles.filter(pl.col("kept") > len(leaders)).reverse()
    kept, scores = np.r_[ranks, rest["kept"]], np.r_[leaders[ranks - 1], rest["score"]]
    noise, cut = facts.noise_level, facts.cut
    x = log_axis("Columns that score this or more", kept, whole=True)
    y = linear_axis("Score of a column on its own", np.r_[0, noise, scores])
    series = [
        Series("curve", kept, scores),
        level("noise", x, noise, f"noise level {noise:.3g}"),
        level("cut", x, cut, f"cut at {cut:.3g}, keeping {facts.kept:,}"),
    ]
    return Figure(
        "Screen: what each column predicts alone",
        "The quantiles of the scores, best on the left: were every column useless, even the best "
        "would pass the noise level in only one table of twenty.",
        draw(x, y, series),
        series,
        _cuts(saved, facts),
        _percentile_table(quantiles, "Score"),
        "Percentiles",
    )


def _trace(saved: Saved, facts: SwapFacts) -> Figure:
    title, trace = "Swap: what each move gained", saved.csv("swap.trace.csv")
    if trace.is_empty():
        return Figure(title, "The search accepted no move: none gained more than chance would.")
    random = facts.strategy == "random"
    start = pl.Series([0.0])
    moves = pl.concat([start, trace["proposal" if random else "step"]])
    gained = pl.concat([start, trace["gain"].cum_sum()])
    x = linear_axis("Random proposals" if random else "Accepted moves", moves, whole=True)
    y = linear_axis("Total gain (chi-square)", gained)
    caption = (
        "From a start of the best single features, the curve rises with each feature added or "
        "exchanged, and dips where one was dropped for bringing no more than chance."
    )
    return _with_moves(Figure(title, caption, draw(x, y, [_curve(moves, gained)])), facts)


def _walk(saved: Saved, facts: SwapFacts, stop: Stop) -> Figure:
    trace = saved.csv("swap.trace.csv", WALK_NUMBERS)
    shown = trace[np.union1d(spaced(len(trace), _MOST_POINTS), [stop.step])]
    proposals = shown["proposal"].clip(1)
    series = [
        Series("curve middle", proposals, shown["own_value"], "the search's own, leaving one out"),
        Series("curve", proposals, shown["held_out_value"], "held out by the folds"),
        Series("chosen", [max(stop.proposal, 1)], [stop.value], f"stop: step {stop.step:,}"),
    ]
    x = log_axis("Random proposals", proposals, whole=True)
    y = linear_axis("Share of the outcome explained", np.hstack([each.y for each in series]))
    caption = (
        "Each accepted exchange raises the search's own value, even when it only fits noise. The "
        "list is taken where the held-out value stops rising."
    )
    return _with_moves(Figure("Swap: how far to go", caption, draw(x, y, series), series), facts)


def _with_moves(figure: Figure, facts: SwapFacts) -> Figure:
    rows = [
        [str(step), move.added or "", move.removed or "", f"{move.gain:,.1f}"]
        for step, move in enumerate(facts.first_moves, 1)
    ]
    whole = len(rows) == facts.accepted
    title = "The moves" if whole else f"The first {len(rows)} moves of swap.trace.csv"
    return replace(figure, table=[["Move", "Added", "Removed", "Gain"], *rows], table_title=title)


def _path_figure(saved: Saved, column: str, title: str, caption: str) -> Figure:
    path = saved.csv("lasso.path.csv").filter(pl.col("penalty") > 0, pl.col(column).is_finite())
    if path.is_empty():
        return Figure(title, "The path has no step to draw.")
    series = [_curve(path["penalty"], path[column])]
    for penalty, value in path.filter("chosen").select("penalty", column).rows():
        if not saved.summary.foreign:
            series.append(Series("chosen", [penalty], [value], f"best penalty {penalty:.3g}"))
    x = log_axis("Penalty", path["penalty"])
    if column == "size":
        y = linear_axis("Input columns in use", np.r_[0, path["size"]], whole=True)
    else:
        y = _score_axis(saved, path["score"])
    return Figure(title, caption, draw(x, y, series), series)


def _path_sizes(saved: Saved) -> Figure:
    caption = (
        "Read from right to left: as the penalty eases, the LASSO lets more columns in, often "
        "more than the final model needs."
    )
    return _path_figure(saved, "size", "LASSO path: size", caption)


def _path_scores(saved: Saved) -> Figure:
    caption = (
        "Where the curve stops rising to the left, further columns fit only noise; with no "
        "signal it stays near the score of a guess."
    )
    return _path_figure(saved, "score", "LASSO path: score", caption)


def _sizes(saved: Saved) -> Figure:
    title = "Score against size"
    sizes = saved.csv("lasso.sizes.csv").filter(pl.col("score").is_finite())
    if sizes.is_empty():
        return Figure(
            title, "No model of any size could be scored against the one without features."
        )
    series = [_curve(sizes["size"], sizes["score"])]
    if saved.has_signal:
        series += [
            Series("chosen", [size], [score], f"chosen: {counted(int(size), 'column')}")
            for size, score in sizes.filter("chosen").select("size", "score").rows()
        ]
    x = linear_axis("Input columns allowed", np.r_[0, sizes["size"]], whole=True)
    y = _score_axis(saved, sizes["score"])
    caption = (
        "What a model limited to so many columns scores on rows it has not seen: the price of "
        "a shorter list. It leaves out any trees. On few rows the curve is noisy, so the default "
        "size does not follow its peak; --within does."
    )
    return Figure(title, caption, draw(x, y, series), series)


def _score_axis(saved: Saved, scores: pl.Series) -> Axis:
    covered = np.r_[scores, scores.to_numpy().max() - _LEAST_SCORE_SPAN]
    return linear_axis(f"Out-of-fold {saved.summary.score.metric}", covered)
