import math

import numpy as np
import pytest

from rts_arena.trainers.core.metrics import (
    RETURN_WINDOW_GAMES,
    MetricsLogger,
    MetricsRow,
    read_metrics_csv,
    write_metrics_csv,
)


@pytest.fixture
def logger():
    return MetricsLogger()


def test_mean_return_uses_latest_games(logger):
    assert logger.mean_return is None
    logger.record_returns([100] + [2, 4] * (RETURN_WINDOW_GAMES // 2))
    assert logger.mean_return == 3


def test_add_row_has_smoothed_loss(logger):
    logger.record_loss(1)
    logger.record_loss(21)
    logger.add_row(steps=5, seconds=1, progress=0)
    assert logger.rows[0].loss == pytest.approx(2)


def test_is_row_due_after_half_percent_of_budget(logger):
    logger.add_row(steps=5, seconds=1, progress=0.5)
    assert not logger.is_row_due(0.504)
    assert logger.is_row_due(0.506)


def test_metrics_csv_stores_nan_as_empty_cell(tmp_path):
    rows, path = [MetricsRow(10, 0.5, math.nan, 2)], tmp_path / "metrics.csv"
    write_metrics_csv(path, rows)
    assert path.read_text() == "steps,seconds,mean_return,loss\n10,0.5,,2\n"
    np.testing.assert_array_equal(read_metrics_csv(path), rows)
