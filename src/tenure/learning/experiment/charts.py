"""The report's charts, as SVG. Their colours come from the style sheet, by the arm's name."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from tenure.learning.experiment.findings import ArmFindings, Point
from tenure.learning.experiment.intervals import Estimate
from tenure.learning.experiment.markup import tag
from tenure.learning.experiment.verdict import percent, span

_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 250, 10, 150


@dataclass(frozen=True)
class _Axes:
    tasks: int
    most: float

    def x(self, task: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * task / self.tasks

    def y(self, value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * value / self.most

    def middle(self, point: Point) -> float:
        return self.x((point.first - 1 + point.last) / 2)

    def path(self, curve: Iterable[Point], value: Callable[[Point], float]) -> str:
        return " ".join(f"{self.middle(point):.1f},{self.y(value(point)):.1f}" for point in curve)

    def grid(self, label: Callable[[float], str]) -> list[Element]:
        marks = []
        for value in (self.most * quarter / 4 for quarter in range(5)):
            marks.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=self.y(value), y2=self.y(value), class_="grid"))
            marks.append(tag("text", label(value), x=_LEFT - 6, y=self.y(value) + 4, text_anchor="end"))
        for task in sorted({0, self.tasks // 2, self.tasks}):
            marks.append(tag("text", str(task), x=self.x(task), y=_BOTTOM + 16, text_anchor="middle"))
        return [*marks, tag("text", "tasks done", x=self.x(self.tasks / 2), y=_BOTTOM + 31, text_anchor="middle")]


def accuracy_curve(arm: ArmFindings, arms: Sequence[ArmFindings]) -> Element:
    axes = _Axes(arm.curve[-1].last, 1)
    above = axes.path(arm.curve, lambda point: point.accuracy.high or point.accuracy.value)
    below = axes.path(reversed(arm.curve), lambda point: point.accuracy.low or 0)
    band = [] if arm.final.low is None else [tag("polygon", points=f"{above} {below}", class_="band")]
    marks = [*axes.grid(percent), *band, *_lines(axes, arm, arms, lambda point: point.accuracy.value)]
    return _chart(arm, axes, marks, lambda point: point.accuracy.value, _accuracy)


def token_curve(arm: ArmFindings, arms: Sequence[ArmFindings]) -> Element:
    most = max(4, *(point.tokens_per_task for each in arms for point in each.curve))
    unit = 10 ** math.floor(math.log10(most / 4))
    axes = _Axes(arm.curve[-1].last, 4 * unit * math.ceil(most / 4 / unit))
    marks = [*axes.grid(_short), *_lines(axes, arm, arms, lambda point: point.tokens_per_task)]
    return _chart(arm, axes, marks, lambda point: point.tokens_per_task, lambda p: f"{p.tokens_per_task:,.0f} tokens")


def whisker(difference: Estimate, reach: float) -> Element:
    """A difference and its interval, on a scale from -`reach` to `reach`."""

    def x(value: float) -> str:
        return f"{50 + 47 * value / reach:.1f}%"

    marks = [tag("line", x1="50%", x2="50%", y1=0, y2=32, class_="zero")]
    if difference.low is not None and difference.high is not None:
        marks.append(tag("line", x1=x(difference.low), x2=x(difference.high), y1=16, y2=16, class_="reach"))
    marks.append(tag("circle", cx=x(difference.value), cy=16, r=5))
    return tag("svg", *marks, class_="whisker", aria_hidden="true")


def _lines(
    axes: _Axes, arm: ArmFindings, arms: Sequence[ArmFindings], value: Callable[[Point], float]
) -> list[Element]:
    others = [tag("polyline", points=axes.path(each.curve, value), class_="other") for each in arms if each is not arm]
    return [*others, tag("polyline", points=axes.path(arm.curve, value), class_="own")]


def _chart(
    arm: ArmFindings, axes: _Axes, marks: list[Element], value: Callable[[Point], float], say: Callable[[Point], str]
) -> Element:
    labels = [f"Tasks {point.first} to {point.last}: {say(point)}" for point in arm.curve]
    dots = [
        tag("circle", tag("title", label), cx=axes.middle(point), cy=axes.y(value(point)), r=3)
        for point, label in zip(arm.curve, labels, strict=True)
    ]
    drawing = tag("svg", *marks, *dots, viewBox="0 0 262 186", role="img", aria_label="; ".join(labels))
    return tag("figure", tag("figcaption", arm.title, class_="arm"), drawing, class_=arm.name)


def _accuracy(point: Point) -> str:
    return f"{percent(point.accuracy.value)} ({span(point.accuracy)})"


def _short(tokens: float) -> str:
    return f"{tokens / 1e6:g}M" if tokens >= 1e6 else f"{tokens / 1e3:g}k" if tokens >= 1e3 else f"{tokens:g}"
