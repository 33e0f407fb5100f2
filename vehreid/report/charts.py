"""Charts, as SVG. No vehicle's or camera's name is drawn here: those go in the page's own text."""

import io
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from vehreid.console import printable
from vehreid.data.records import Records
from vehreid.report.history import Curves
from vehreid.scoring.distances import Floats
from vehreid.scoring.labels import encode, members
from vehreid.scoring.metrics import CMC_RANKS
from vehreid.viewpoints import UNKNOWN

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222", "#999999")
# For each viewpoint: matplotlib's marker, and the character that stands for it in the page.
MARKERS = {"^": "▲", "D": "◆", "s": "■", "P": "✚", "v": "▼"}

_GREY = "#59636e"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "vehreid",  # the same job gives the same page
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5ccd3",
    "axes.labelcolor": _GREY,
    "axes.grid": True,
    "grid.color": "#eceff2",
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@contextmanager
def _chart(width: float, height: float) -> Iterator[tuple[Axes, io.BytesIO]]:
    """The SVG is there once the block has ended."""
    with (
        matplotlib.rc_context(matplotlib.rcParamsDefault),
        matplotlib.rc_context(_STYLE),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure, svg = Figure((width, height), layout="constrained"), io.BytesIO()
        yield figure.add_subplot(), svg
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def cmc_chart(name: str, cmc: list[float], earlier: Mapping[str, Mapping[str, float]]) -> bytes:
    """The model's whole curve, and the few ranks that are kept of each earlier stage."""
    with _chart(4.8, 2.6) as (axes, svg):
        axes.plot(range(1, len(cmc) + 1), 100 * np.array(cmc), linewidth=2)
        ranks = {score: rank for score, rank in CMC_RANKS.items() if rank <= len(cmc)}
        for scores, marker in zip(earlier.values(), cycle(MARKERS)):
            shares = [100 * scores[score] for score in ranks]
            axes.plot(list(ranks.values()), shares, marker, ls=":", fillstyle="none")
        axes.set(xlabel="rank", ylabel="queries matched, %")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.legend(list(map(printable, [name, *earlier])), loc="lower right")
    return svg.getvalue()


def sweep_chart(
    values: Sequence[float],
    scores: Sequence[tuple[float, float, float]],
    chosen: Sequence[bool],
    joined: bool,
) -> bytes:
    """Each score, as (mean, low, high), against a setting's `values`, which are in order."""
    x, (mean, low, high) = np.array(values), 100 * np.array(scores).T
    with _chart(4.8, 2.8) as (axes, svg):
        axes.errorbar(
            x, mean, [mean - low, high - mean], fmt="o-" if joined else "o", elinewidth=1, capsize=3
        )
        axes.plot(x[list(chosen)], mean[list(chosen)], "*", markersize=16, mec="white", zorder=3)
        if 0 < 8 * x[0] <= x[-1] and np.median(x) < (x[0] + x[-1]) / 3:  # steps by a factor
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        if joined and len(x) <= 8:
            axes.set_xticks(x)
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.set_ylabel("mAP, %")
    return svg.getvalue()


def training_charts(curves: Curves, losses: Collection[str], kept_epoch: int) -> dict[str, bytes]:
    """A stage's charts by title. Those that it has no figures for are left out."""
    of_losses, accuracies, retrieval, others = {}, {}, {}, {}
    for column, curve in curves.items():
        split, _, name = column.partition("_")
        percentages = {epoch: 100 * value for epoch, value in curve.items()}
        if split == "train" and name in losses:
            of_losses[name] = curve
        elif name in ("mAP", "rank1"):
            retrieval[f"{split} {name.replace('rank', 'rank-')}"] = percentages
        elif name.endswith("accuracy") and split != "val":
            accuracies[f"{split} {name.removesuffix('_accuracy')}"] = percentages
        elif split == "train":
            others[name] = {name: curve}  # each has a scale of its own
    groups = {"Loss": of_losses, "Accuracy, %": accuracies, "Retrieval, %": retrieval}
    return {
        title: _epoch_chart(group, kept_epoch, may_be_logarithmic=group is of_losses)
        for title, group in (groups | {f"Mean of {n}": c for n, c in others.items()}).items()
        if group
    }


def _epoch_chart(curves: Curves, kept_epoch: int, may_be_logarithmic: bool) -> bytes:
    with _chart(3.5, 2.5) as (axes, svg):
        for curve in curves.values():
            marker = "." if len(curve) < 16 else ""  # or a lone epoch would not show
            axes.plot(list(curve), list(curve.values()), marker=marker)
        axes.axvline(kept_epoch, color=_GREY, linestyle=":", linewidth=1)
        values = [value for curve in curves.values() for value in curve.values()]
        if may_be_logarithmic and 0 < min(values) < max(values) / 30:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(numticks=6))
            axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        names = list(map(printable, curves))
        columns = max(1, min(3, 54 // (max(map(len, names)) + 3)))  # as many as fit
        axes.figure.legend(
            names, loc="outside upper left", ncols=columns, handlelength=1, columnspacing=1
        )
    return svg.getvalue()


def embedding_chart(points: Floats, records: Records) -> bytes:
    """Vehicles take `COLOURS` in order of appearance. Each point is tied to its vehicle's mean."""
    markers = dict(enumerate(MARKERS)) | {UNKNOWN: "o"}
    with _chart(4.8, 3) as (axes, svg):
        for rows, colour in zip(members(encode(records.vehicle.tolist())), COLOURS, strict=False):
            centre = points[rows].mean(axis=0)
            for point, view in zip(points[rows], records.viewpoint[rows], strict=True):
                axes.plot(*zip(point, centre, strict=True), color=colour, alpha=0.25, linewidth=0.7)
                axes.plot(*point, markers[view], color=colour, mec="white", mew=0.4, zorder=3)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()
    return svg.getvalue()
