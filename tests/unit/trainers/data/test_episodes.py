import numpy as np
import pytest

from rts_arena.common.errors import UserError
from rts_arena.game import Outcome, load_scenario
from rts_arena.trainers.data.episodes import Episode, concatenate_episode_arrays, create_header


@pytest.mark.parametrize(
    ("scenario", "action_sets", "expected"),
    [
        ("simple1v1", ["basic"], "basic"),
        ("simple1v1", ["basic", "full"], "full"),
        ("duel", ["basic"], "full"),
        ("duel", ["macro", "macro"], "macro"),
    ],
)
def test_create_header_selects_common_action_set(scenario, action_sets, expected):
    by_name = {f"agent-{index}": action_set for index, action_set in enumerate(action_sets)}
    assert create_header(load_scenario(scenario), by_name, list(by_name), None).actions == expected


@pytest.mark.parametrize("action_set", ["orders", "macro"])
def test_create_header_rejects_incompatible_action_sets(action_set):
    action_sets = {"first": "full", "second": action_set}
    with pytest.raises(UserError, match=f"second.*{action_set}"):
        create_header(load_scenario("duel"), action_sets, list(action_sets), None)


def test_get_effective_actions_replaces_masked_action_with_noop():
    episode = Episode({}, None, np.array([0, 1]), np.zeros(2), Outcome.WON, seat=0, agent=0)
    action_masks = np.array([[True, False, True], [True, False, True]])
    assert episode.get_effective_actions(action_masks).tolist() == [0, 2]


def test_concatenate_episode_arrays_pads_unit_tables():
    tables = [np.full((1, 1, 1), 7), np.full((1, 2, 1), 8)]
    padded = concatenate_episode_arrays("units", tables, min_row_count=3)
    assert padded[..., 0].tolist() == [[7, -1, -1], [8, 8, -1]]
