"""Flow fields as results, and their plot."""

from typing import Any

import numpy as np

from ._gpu import on_host
from ._images import Array
from ._result import Result, axes_for

MOST_ARROWS = 40  # along a side
TOP_SHARE = (
    0.995  # of the trusted speeds lie below the top of the colours, as in the command's plot
)
# The command's colours, from slow to fast, and for flagged vectors with a value and without.
RAMP = "#292e7a", "#296b9e", "#33a399", "#8ccf70", "#fced73"
FLAGGED, NO_VALUE = "#ed1a1a", "0.86"


def top_speed(speeds: Array) -> float:
    """Near the fastest, so that a stray vector does not flatten the colours and the arrows."""
    known = speeds[np.isfinite(speeds)]
    return float(np.quantile(known, TOP_SHARE, method="lower")) or 1.0 if known.size else 1.0


class Vectors(Result):
    """What lies on the grid of a flow field."""

    u: Array
    v: Array

    @property
    def x(self) -> Array:
        return np.broadcast_to(self.layout.axes["x"], self._shape())

    @property
    def y(self) -> Array:
        return np.broadcast_to(self.layout.axes["y"][:, None], self._shape())

    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.layout.axes.values()))

    def _plotted(self) -> tuple[Array, Array, Array]:
        """u, v, and where they are not trusted. Of several pairs, it is the mean of the trusted."""
        if len(self.layout.axes) == 2:
            u = on_host(self.u)
            return (
                u,
                on_host(self.v),
                on_host(self.flag) != 0 if hasattr(self, "flag") else np.isnan(u),
            )
        u, v = (np.ma.masked_invalid(self.trusted(name)).mean(0).filled(np.nan) for name in "uv")
        return u, v, np.isnan(u)

    def plot(self, axes: Any = None) -> Any:
        """Draw arrows over the speed, as the command does, and return matplotlib's axes.

        Flagged vectors are ringed in red, or grey if they have no value. Several pairs are drawn as
        the mean of their trusted vectors.
        """
        axes = axes_for(axes)
        from matplotlib.colors import LinearSegmentedColormap

        x, y, (u, v, is_flagged) = self.layout.axes["x"], self.layout.axes["y"], self._plotted()
        speed, step = np.hypot(u, v), -(-max(u.shape) // MOST_ARROWS)
        top, ramp = top_speed(speed[~is_flagged]), LinearSegmentedColormap.from_list("speed", RAMP)
        colours = axes.pcolormesh(x, y, speed, cmap=ramp, vmin=0, vmax=top)
        spacing = step * max(np.ptp(x) / max(len(x) - 1, 1), np.ptp(y) / max(len(y) - 1, 1)) or 1
        few, shorter = slice(step // 2, None, step), top / np.fmax(speed / 2, top)
        inks = np.where(is_flagged, FLAGGED, np.where(speed < 0.4 * top, "w", "0.1"))
        axes.quiver(
            x[few],
            y[few],
            (u * shorter)[few, few],
            (v * shorter)[few, few],
            color=inks[few, few].ravel(),
            angles="xy",
            pivot="mid",
            scale_units="xy",
            scale=top / (1.15 * spacing),
        )
        rows, columns = np.nonzero(is_flagged & np.isfinite(speed))
        axes.scatter(x[columns], y[rows], 20 / step, "none", edgecolors=FLAGGED, linewidths=0.8)
        axes.figure.colorbar(colours, ax=axes, label=f"speed ({self.layout.units['u']})")
        axes.set(xlabel=self.label("x"), ylabel=self.label("y"), aspect=1, facecolor=NO_VALUE)
        axes.yaxis.set_inverted(True)
        return axes


class Statistics(Vectors):
    """The mean flow and its fluctuations over the pairs, with the columns of `--statistics`."""


class Field(Vectors):
    """Vectors over rows and columns: how the content moved, at the midpoint of its path."""

    correlation: Array
    peak_ratio: Array
    w: Array  # like the next, only from `stereo`
    residual: Array
    statistics: Statistics  # if they were asked for
