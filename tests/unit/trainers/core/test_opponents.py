import pytest

from rts_arena.game import UserError, load_scenario
from rts_arena.trainers.core.opponents import create_opponent_pool
from rts_arena.trainers.settings import LearnerSettings

SELF_PLAY_AGENT = object()


def create_pool(scenario_name, **settings):
    return create_opponent_pool(
        LearnerSettings(**settings),
        load_scenario(scenario_name),
        seed=0,
        create_self_play_agent=lambda: SELF_PLAY_AGENT,
    )


def test_create_opponent_pool_keeps_repeated_names():
    assert create_pool("duel", opponents="idle, idle,self").names == ["idle", "idle", "self"]


def test_create_opponent_resolves_self_play():
    assert create_pool("duel").create_opponent("Self") is SELF_PLAY_AGENT


@pytest.mark.parametrize(
    ("scenario_name", "settings", "expected_text"),
    [
        ("simple1v1", {"opponents": "hunter"}, "simple1v1 has no seat"),
        ("simple1v1", {"league": "main"}, "simple1v1 has no seat"),
        ("duel", {"opponents": "hunter", "league": "main"}, "--opponents and --league"),
        ("duel", {"opponents": ""}, "--opponents"),
    ],
)
def test_create_opponent_pool_rejects_invalid_settings(scenario_name, settings, expected_text):
    with pytest.raises(UserError, match=expected_text):
        create_pool(scenario_name, **settings)


def test_create_opponent_pool_attributes_unknown_league_to_setting():
    with pytest.raises(UserError) as error_info:
        create_pool("duel", league="missing")
    assert error_info.value.setting == "league"
