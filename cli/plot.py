"""Draws a recording's scores over time."""

from collections.abc import Sequence
from itertools import groupby
from math import nan
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from common.errors import MienError
from detector.calibration.fusion import probability
from detector.checks.catalogue import WEIGHED_CHECKS
from streaming.events import Score, Step
from streaming.verdict.tally import GENUINE_FROM, SUSPECT_FROM

_COLOURS = {"genuine": "#1b7f4d", "suspect": "#c0362c", "inconclusive": "#c9a227"}


def draw(steps: Sequence[Step], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 5.5), dpi=120, layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise MienError("invalid_plot", "Give --plot a name that ends in .png, .svg or .pdf.")
    overall, by_check = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    overall.set_title(title, loc="left", parse_math=False)

    ends = [step.window.end for step in steps]
    scores = [step if isinstance(step, Score) else None for step in steps]
    overall.axhspan(GENUINE_FROM, 1, color=_COLOURS["genuine"], alpha=0.1, linewidth=0)
    overall.axhspan(0, SUSPECT_FROM, color=_COLOURS["suspect"], alpha=0.1, linewidth=0)
    overall.plot(ends, [s.score if s else nan for s in scores], ".", color="grey", label="window")
    overall.plot(ends, [s.rolling if s else nan for s in scores], color="#17324d", label="rolling")
    _mark_stretches(overall, steps)
    overall.set(ylabel="Score", ylim=(-0.1, 1.03), xlim=(0, max(ends, default=1) + 0.3))

    for name in WEIGHED_CHECKS:
        odds = [s.evidence.get(name) if s else None for s in scores]
        by_check.plot(ends, [nan if x is None else probability(x) for x in odds], ".-", label=name)
    by_check.axhline(0.5, color="grey", linewidth=0.6, linestyle=":")
    by_check.set(ylabel="Check", xlabel="End of the window (seconds)", ylim=(-0.05, 1.05))

    for axes in (overall, by_check):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def _mark_stretches(axes: Axes, steps: Sequence[Step]) -> None:
    """A strip of the rolling verdict, and the hint of each stretch that has no score."""
    start = 0.0
    labelled = set()
    for (verdict, hint), run in groupby(steps, lambda s: (s.verdict, getattr(s, "code", None))):
        end = list(run)[-1].window.end
        label = None if verdict in labelled else verdict
        axes.fill_between([start, end], -0.1, -0.04, color=_COLOURS[verdict], lw=0, label=label)
        labelled.add(verdict)
        if hint:
            axes.axvspan(start, end, color="grey", alpha=0.15, linewidth=0)
            axes.text((start + end) / 2, 0.5, hint, rotation=90, ha="center", va="center", size=8)
        start = end
