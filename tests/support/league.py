"""Training small leagues, and reading their checkpoints."""

import pytest

from rts_arena.agents.checkpoint import read_checkpoint
from rts_arena.game import load_scenario
from rts_arena.league.agent_resolution import resolve_agent_spec
from rts_arena.trainers.league.train import train_league
from tests.support.files import SMALL_LEAGUE_SETTINGS


def train_small_league(name=None, **overrides):
    """Train in this process, by default for 20,000 steps on `duel`."""
    return train_league(name, **SMALL_LEAGUE_SETTINGS | {"steps": 20_000, "workers": 1} | overrides)


def train_small_league_in(data_directory, name=None, **overrides):
    """Train with `RTS_HOME` set to `data_directory`, for module-scoped fixtures."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("RTS_HOME", str(data_directory))
        return train_small_league(name, **overrides)


def read_registered_weights(name):
    _, weights = read_checkpoint(resolve_agent_spec(name, load_scenario("duel")).content)
    return weights


def read_head_weights(name):
    """Return the output layer's weights of the registered checkpoint `name`."""
    return read_registered_weights(name)["head.weight"]
