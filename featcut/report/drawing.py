"""Series on two axes, drawn by pygal as bare SVG that the page's one stylesheet dresses."""

from dataclasses import dataclass, field

import numpy as np
import pygal
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray
from pygal.etree import etree
from pygal.style import Style

from featcut.report.axis import Axis
from featcut.report.cuts import Cut

# These sizes only reserve room, enough for the larger type of a narrow window.
_STYLE = Style(label_font_size=15, major_label_font_size=15, title_font_size=13)


@dataclass(frozen=True)
class Series:
    look: str  # classes of report.css
    x: ArrayLike
    y: ArrayLike
    label: str = ""  # for the legend


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    svg: Markup | None = None  # None where the caption says why there is nothing to draw
    series: list[Series] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)  # a header, then rows
    table_title: str = ""


def level(look: str, across: Axis, value: float, label: str) -> Series:
    return Series(look, [across.low, across.high], [value, value], label)


def spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most so many of `count` positions, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def draw(x: Axis, y: Axis, series: list[Series]) -> Markup:
    chart = pygal.XY(
        width=460,
        height=300,
        margin=4,
        margin_right=22,
        spacing=8,
        style=_STYLE,
        css=[],
        js=[],
        show_legend=False,
        show_dots=False,  # a line's CSS markers make dots at a small part of the cost
        truncate_label=-1,
        xrange=(0, 1),
        range=(0, 1),
        x_title=x.title,
        y_title=y.title,
        x_labels=x.labels(),
        y_labels=y.labels(),
    )
    for each in series:
        points = list(zip(x.places(each.x).tolist(), y.places(each.y).tolist(), strict=True))
        chart.add(None, points * 2 if len(points) == 1 else points)

    # The rest of pygal's tree is a script, styles, a date and a random ID.
    graph = chart.render_tree().find("g")
    plot = graph.find("g[@class='plot']")
    drawn = [node for node in plot if node.get("class").startswith("series")]
    for node, each in zip(drawn, series, strict=True):
        node.set("class", f"series {each.look}")
    for guide in plot.iterfind(".//g[title]"):
        guide.remove(guide.find("title"))  # a tooltip with the tick's place, not its value
    svg = etree.Element("svg", viewBox="0 0 460 300", role="img")
    svg.set("aria-label", f"{y.title} against {x.title}")
    svg.extend([plot, graph.find("g[@class='titles']")])
    return Markup(etree.tostring(svg, encoding="unicode"))
