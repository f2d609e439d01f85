"""Charts as inline SVG. Places are percentages, so a chart fits any width with its text intact."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from markupsafe import Markup

Tone = Literal["accent", "good", "warn", "bad", "quiet"]


@dataclass(frozen=True)
class Series:
    name: str
    # One for each label. `None` is a gap, which is not the same as zero.
    values: Sequence[float | None]
    tone: Tone = "accent"
    dashed: bool = False


def bar_chart(title: str, labels: Sequence[str], series: Sequence[Series]) -> Markup:
    """One bar for each label, with the series stacked from the bottom up."""
    stacks = [[one.values[place] or 0 for one in series] for place in range(len(labels))]
    # Counts are whole, and so the middle of their scale must be.
    top = _ceiling(max([2, *map(sum, stacks)]))
    bar = Markup('<rect class="{}" x="{:.2f}%" y="{:.2f}%" width="{:.2f}%" height="{:.2f}%"/>')
    bars = []
    for place, stack in enumerate(stacks):
        width, level = 100 / len(labels), 100.0
        for one, value in zip(series, stack, strict=True):
            if value:
                height = 100 * value / top
                level -= height
                x = (place + 0.12) * width
                bars.append(bar.format(one.tone, x, level, width * 0.76, height))
    return _figure(title, labels, series, top, bars)


def line_chart(title: str, labels: Sequence[str], series: Sequence[Series]) -> Markup:
    top = _ceiling(max((value or 0 for one in series for value in one.values), default=0) or 1)
    lines = [
        Markup('<polyline class="{}{}" points="{}"/>').format(
            one.tone, " dot" if len(points) == 1 else " dashed" if one.dashed else "", path
        )
        for one in series
        for points in _stretches(one.values, top)
        # A lone point is drawn as a line of no length, which its round ends make a dot.
        if (path := " ".join(points * 2 if len(points) == 1 else points))
    ]
    plot = Markup('<svg viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>')
    return _figure(title, labels, series, top, [plot.format(Markup().join(lines))])


def meter(share: float, tone: Tone = "accent") -> Markup:
    """A small bar for a share from 0 to 1. Its figure belongs beside it."""
    return Markup(
        '<svg class="meter" aria-hidden="true"><rect class="track" width="100%" height="100%"/>'
        '<rect class="{}" width="{:.1f}%" height="100%"/></svg>'
    ).format(tone, 100 * min(1.0, max(0.0, share)))


def _stretches(values: Sequence[float | None], top: float) -> Iterator[list[str]]:
    for is_gap, stretch in groupby(enumerate(values), key=lambda pair: pair[1] is None):
        if not is_gap:
            yield [
                f"{100 * (place + 0.5) / len(values):.2f},{100 - 100 * (value or 0) / top:.2f}"
                for place, value in stretch
            ]


def _ceiling(value: float) -> float:
    """The next round number, whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value * (1 - 1e-9))


def _short(value: float) -> str:
    for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if value >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"


def _figure(
    title: str, labels: Sequence[str], series: Sequence[Series], top: float, marks: list[Markup]
) -> Markup:
    rule = Markup(
        '<line x2="100%" y1="{0}%" y2="{0}%"/><text x="-8" y="{0}%" dy="4" class="end">{1}</text>'
    )
    scale = [rule.format(level, _short(top * (100 - level) / 100)) for level in (0, 50, 100)]
    legend = (Markup('<span class="key {}">{}</span>').format(one.tone, one.name) for one in series)
    return Markup(
        '<figure class="chart"><svg role="img" aria-label="{}">{}</svg>'
        "<figcaption>{}</figcaption></figure>"
    ).format(
        title,
        Markup().join([*scale, *marks, *_axis(labels), *_readings(labels, series)]),
        Markup().join(legend),
    )


def _axis(labels: Sequence[str]) -> Iterator[Markup]:
    """Three labels fit the narrowest screen."""
    text = Markup('<text x="{:.2f}%" y="100%" dy="17" class="{}">{}</text>')
    count = len(labels)
    for place in sorted({0, count // 2, count - 1} if labels else ()):
        x, anchor = 100 * (place + 0.5) / count, "middle"
        if count > 6 and place != count // 2:
            x, anchor = (100, "end") if place else (0, "start")
        yield text.format(x, anchor, labels[place])


def _readings(labels: Sequence[str], series: Sequence[Series]) -> Iterator[Markup]:
    """The exact figures, for whoever points at a column."""
    column = Markup('<rect class="reading" x="{:.2f}%" width="{:.2f}%" height="100%">')
    for place, label in enumerate(labels):
        figures = (
            f"{one.name}: {value:,.2f}".removesuffix(".00")
            for one in series
            if (value := one.values[place]) is not None
        )
        yield column.format(100 * place / len(labels), 100 / len(labels))
        yield Markup("<title>{}</title></rect>").format("\n".join([label, *figures]))
