import json
import shutil

import numpy as np
import pytest
import safetensors

from rts_arena.common.errors import UnknownNameError, UserError
from rts_arena.league.store.database import Store
from rts_arena.league.training.state import (
    FILE_NAME,
    PairResults,
    acquire_league_lock,
    get_league_directory,
    is_training,
    read_league,
    read_league_state,
    save_league,
)
from tests.support.files import STORED_DIRECTORY
from tests.support.league_states import build_league_state


@pytest.fixture
def state():
    return build_league_state(["fixed", "start"], {(1, 0): [1, 0, 2, 0, 3]})


def read_state_json(path):
    with safetensors.safe_open(path, framework="numpy") as file:
        return json.loads(file.metadata()["rts_arena_league"])


def test_read_league_returns_saved_league(state):
    save_league(state, {"main": {"head.weight": np.arange(3, dtype=np.float32)}})
    loaded_state, weights = read_league("TEST")
    assert loaded_state == state
    assert weights["main"]["head.weight"].tolist() == [0, 1, 2]


def test_save_league_writes_version_1_keys(home):
    shutil.copytree(STORED_DIRECTORY / "home" / "leagues", home / "leagues")
    league_name = "kept"  # The league in the version 1 test data.
    path = get_league_directory(league_name) / FILE_NAME
    expected_json = read_state_json(path)
    save_league(*read_league(league_name))
    assert read_state_json(path) == expected_json


def test_read_league_state_rejects_unknown_name(state):
    save_league(state, {})
    with pytest.raises(UnknownNameError) as error_info:
        read_league_state("tset")
    assert error_info.value.value == "tset"


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"players": [], "pair_results": []},
        {"pair_results": [PairResults(first_index=0, second_index=9)]},
    ],
    ids=["no initial policy", "player index out of range"],
)
def test_read_league_state_rejects_inconsistent_state(state, invalid_fields):
    save_league(state.model_copy(update=invalid_fields), {})
    with pytest.raises(UserError, match="corrupt") as error_info:
        read_league_state("test")
    assert error_info.value.source_name == str(get_league_directory("test") / FILE_NAME)


def test_read_league_state_rejects_newer_format(state):
    save_league(state.model_copy(update={"format_version": 2}), {})
    with pytest.raises(UserError, match="newer version"):
        read_league_state("test")


def test_is_training_only_while_lock_is_held():
    with Store() as store, acquire_league_lock(store, "test"):
        assert is_training("TEST")
        assert not is_training("other")
    assert not is_training("test")
