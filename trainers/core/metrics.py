"""A run's learning curve, and its CSV, PNG and TensorBoard formats."""

import csv
import io
import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rts_arena.common.dependencies import import_optional_module
from rts_arena.common.files import open_atomically, write_atomically

RETURN_WINDOW_GAMES = 256
"""The mean return is over this many of the latest games."""
MAX_ROW_COUNT = 200
LOSS_SMOOTHING = 0.05
"""The weight of the newest loss in its exponential moving average."""


class MetricsRow(NamedTuple):
    """`mean_return` is NaN before the first game ends, and `loss` before the first update."""

    steps: float
    seconds: float
    mean_return: float
    loss: float


type PlotPanel = Mapping[str, Sequence[Sequence[MetricsRow]]]
"""Learning curves by label. Curves with the same label have the same color."""


class MetricsLogger:
    """Averages recent returns and losses, and records them as the rows of a learning curve."""

    def __init__(self, rows: Iterable[MetricsRow] = ()) -> None:
        """`rows` is the learning curve so far, when a run is resumed."""
        self.rows = list(rows)
        self._recent_returns: deque[float] = deque(maxlen=RETURN_WINDOW_GAMES)
        self._smoothed_loss = math.nan
        self._last_row_progress = 0.0
        self._tensorboard_writer: Any = None

    def enable_tensorboard(self, directory: Path, first_step: int) -> None:
        """Also log new rows to `directory`. Its old events from `first_step` on are discarded."""
        import_optional_module("tensorboard", "--tensorboard", "tensorboard")
        from torch.utils.tensorboard import SummaryWriter

        self._tensorboard_writer = SummaryWriter(str(directory), purge_step=first_step)

    def record_returns(self, episode_returns: Iterable[float]) -> None:
        self._recent_returns.extend(episode_returns)

    def record_loss(self, loss: float) -> None:
        if math.isnan(self._smoothed_loss):
            self._smoothed_loss = loss
        else:
            self._smoothed_loss = (1 - LOSS_SMOOTHING) * self._smoothed_loss + LOSS_SMOOTHING * loss

    @property
    def mean_return(self) -> float | None:
        """The mean return of the latest games, or None if no game has ended."""
        return float(np.mean(self._recent_returns)) if self._recent_returns else None

    def is_row_due(self, progress: float) -> bool:
        """Return whether the fraction `progress` of the budget is far enough past the last row."""
        return progress >= self._last_row_progress + 1 / MAX_ROW_COUNT

    def add_row(self, steps: int, seconds: float, progress: float) -> None:
        mean_return = self.mean_return
        row = MetricsRow(
            steps, seconds, math.nan if mean_return is None else mean_return, self._smoothed_loss
        )
        self.rows.append(row)
        self._last_row_progress = progress
        if self._tensorboard_writer:
            for name, value in (("mean_return", row.mean_return), ("loss", row.loss)):
                if not math.isnan(value):
                    self._tensorboard_writer.add_scalar(name, value, steps)

    def close(self) -> None:
        if self._tensorboard_writer:
            self._tensorboard_writer.close()


def write_metrics_csv(path: Path, rows: Sequence[MetricsRow]) -> None:
    """Write `rows` atomically, with NaN as an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(MetricsRow._fields)
    writer.writerows(
        ["" if math.isnan(value) else f"{value:.10g}" for value in row] for row in rows
    )
    write_atomically(path, text.getvalue().encode())


def read_metrics_csv(path: Path) -> list[MetricsRow]:
    _, *rows = csv.reader(path.read_text().splitlines())
    return [MetricsRow(*(float(cell or "nan") for cell in row)) for row in rows]


def plot_metrics(
    path: Path,
    panels: Mapping[str, PlotPanel],
    x_field: str = "steps",
    y_field: str = "mean_return",
) -> None:
    """Write a PNG with one subplot per item of `panels`, whose keys are the titles.

    `x_field` and `y_field` are field names of `MetricsRow`.
    """
    from matplotlib.figure import Figure  # It is slow to import.

    figure = Figure((max(3.4 * len(panels), 6), 3.4), dpi=100, layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, panel) in zip(all_axes, panels.items(), strict=True):
        for color_index, (label, curves) in enumerate(panel.items()):
            for curve_index, rows in enumerate(curves):
                axes.plot(
                    [getattr(row, x_field) for row in rows],
                    [getattr(row, y_field) for row in rows],
                    f"C{color_index}",
                    linewidth=1,
                    label=None if curve_index else label,
                )
        axes.set_title(title, parse_math=False)
        axes.set(xlabel=x_field, ylabel=y_field.replace("_", " "))
        axes.grid(alpha=0.3)
        if len(panel) > 1:
            axes.legend(fontsize="small")
    with open_atomically(path) as file:
        figure.savefig(file, format="png")
