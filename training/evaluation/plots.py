"""The report's pictures, for one corpus's trials."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detector.calibration.fusion import log_odds_of
from detector.measures.filters import smooth
from detector.units import FPS, Array
from streaming.verdict.tally import GENUINE_FROM, SUSPECT_FROM
from training.evaluation.scores import contest
from training.evaluation.summary import select
from training.evaluation.trial import Label, Trial

COLOURS: dict[Label, str] = {"genuine": "#1b7f4d", "impostor": "#3465a4", "fake": "#c0362c"}
CURVES = {
    "score": "#17324d",
    "talking_identity": "#3465a4",
    "diffusion alone": "#8fb4e0",
    "face_shape": "#8a5fb0",
    "mouth_texture": "#e07b24",
    "generated_face": "#c0362c",
    "covariance baseline": "#999999",
}
DET_TICKS = (0.1, 1, 5, 20, 50, 80)  # percent
MAX_FRAME_PLOTS = 6
FRAME_SMOOTHING = 5.0


def draw_all(trials: Sequence[Trial]) -> Iterator[tuple[str, Figure]]:
    """Those that the trials allow, each with its name."""
    scored: dict[Label, list[Trial]] = {
        label: found
        for label in COLOURS
        if (found := [trial for trial in select(trials, label) if trial.readings])
    }
    if "genuine" in scored and len(scored) > 1:
        yield "roc", _curves(scored, is_det=False)
        yield "det", _curves(scored, is_det=True)
    if scored:
        yield "histograms", _histograms(scored)
    if any(trial.talking for own in scored.values() for trial in own):
        yield "frames", _frames(scored)


def _curves(scored: dict[Label, list[Trial]], is_det: bool) -> Figure:
    opponents = [label for label in scored if label != "genuine"]
    figure, panels = _figure(1, len(opponents), (4.6, 4.3))
    for axes, label in zip(panels, opponents, strict=True):
        for order, (name, colour) in enumerate(CURVES.items()):
            rejected, caught = contest(scored["genuine"], scored[label], name).curve()
            x, y = (_probit(rejected), _probit(1 - caught)) if is_det else (rejected, caught)
            axes.plot(x, y, color=colour, label=name, lw=1.2 if order else 2.4, zorder=9 - order)
        axes.set_title(f"{'DET' if is_det else 'ROC'}: owners against {label}s", loc="left")
        if is_det:
            ticks = _probit(np.array(DET_TICKS) / 100)
            names = list(map(str, DET_TICKS))
            axes.set_xticks(ticks, names)
            axes.set_yticks(ticks, names)
            limits = ticks[0] - 0.3, ticks[-1]
            axes.set(xlim=limits, ylim=limits)
            axes.set(xlabel="Owners rejected (%)", ylabel=f"{label.title()}s accepted (%)")
        else:
            axes.set(xlabel="Share of owners rejected", ylabel=f"Share of {label}s rejected")
        axes.grid(alpha=0.25)
    _legend(figure, panels)
    return figure


def _histograms(scored: dict[Label, list[Trial]]) -> Figure:
    figure, panels = _figure(len(scored), 1, (9, 1.7))
    scores = {
        label: [log_odds_of(trial.result.score or 0.5) for trial in own]
        for label, own in scored.items()
    }
    reach = [-4, 4, *(value for own in scores.values() for value in own)]
    for axes, (label, values) in zip(panels, scores.items(), strict=True):
        axes.hist(values, 50, range=(min(reach), max(reach)), color=COLOURS[label])
        for threshold in (SUSPECT_FROM, GENUINE_FROM):
            axes.axvline(log_odds_of(threshold), color="grey", linestyle=":")
        axes.set_ylabel(f"{label} trials")
    panels[-1].set_xlabel(
        f"Log-odds of the final score. Dotted: scores of {SUSPECT_FROM} and {GENUINE_FROM}."
    )
    return figure


def _frames(scored: dict[Label, list[Trial]]) -> Figure:
    """For the people with most kinds of trial, the longest trial of each kind."""
    longest: dict[str, dict[Label, Trial]] = {}
    for label, own in scored.items():
        for trial in sorted(own, key=lambda trial: len(trial.readings)):
            longest.setdefault(trial.person.name, {})[label] = trial
    shown = sorted(longest, key=lambda name: (-len(longest[name]), name))[:MAX_FRAME_PLOTS]
    figure, panels = _figure(len(shown), 1, (9, 1.7))
    for axes, name in zip(panels, shown, strict=True):
        for label, trial in longest[name].items():
            fullest = np.argmax([found.speech_seconds for found in trial.readings])
            gains = trial.talking[fullest].frame_gains
            spoken = ~np.isnan(gains)
            line = smooth(np.nan_to_num(gains)[:, None], spoken, FRAME_SMOOTHING)[:, 0]
            seconds = np.arange(len(gains)) / FPS
            axes.plot(seconds, np.where(spoken, line, np.nan), color=COLOURS[label], label=label)
            axes.axhline(float(np.nanmean(gains)), color=COLOURS[label], linestyle=":", lw=1)
        method = f", forged by {longest[name]['fake'].method}" if "fake" in longest[name] else ""
        axes.set_title(name + method, loc="left", size=9, parse_math=False)
    figure.supylabel("The adapter’s gain in each frame (%)", size=10)
    panels[-1].set_xlabel("Seconds into one window. Gaps are silence; dotted lines are means.")
    _legend(figure, panels)
    return figure


def _figure(rows: int, columns: int, each: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    size = max(7, columns * each[0]), rows * each[1] + 0.8
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    panels = list(figure.subplots(rows, columns, sharex=True, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _legend(figure: Figure, panels: Sequence[Axes]) -> None:
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)


def _probit(shares: Array) -> Array:
    """Shares of 0 and 1 are drawn at the edges."""
    return np.array([NormalDist().inv_cdf(share) for share in shares.clip(0.0005, 0.9995)])
