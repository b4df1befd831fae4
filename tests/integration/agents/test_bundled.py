"""The bundled checkpoints reach their documented results."""

import pytest

from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.arena import play_match
from rts_arena.game import Map, UserError, load_scenario

# The best mean returns that Eike and Alves (2023) report.
BEST_PUBLISHED_RETURNS = {"simple1v1": 63.2, "random1v1": 64.0, "full1v1": 123.3, "harvest": 280.5}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ddqn", "gadt"])
def test_duel_checkpoint_beats_random_from_both_seats(name):
    standing = play_match([name, "random"], games=1000, seed=77, in_process=True).standings[0]
    assert min(standing.score_by_seat) >= 0.90


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "opponent", "min_score"),
    [("champion", "novice", 0.7), ("gadt", "random", 0.9), ("ddqn", "random", 0.9)],
)
def test_skirmish_checkpoint_beats_weaker_opponent(name, opponent, min_score):
    result = play_match([name, opponent], "skirmish", games=60, in_process=True)
    assert result.standings[0].score >= min_score


@pytest.mark.slow
def test_skirmish_checkpoints_gather_resources_in_ffa():
    result = play_match(["gadt", "ddqn", "idle"], "ffa", games=1, in_process=True)
    assert result.gathered[0, :2].min() > 0


@pytest.mark.slow
@pytest.mark.parametrize("scenario", BEST_PUBLISHED_RETURNS)
@pytest.mark.parametrize("name", ["ddqn", "dt", "gadt", "ppo"])
def test_checkpoint_exceeds_best_published_return(name, scenario):
    mean, standard_error = play_match(
        [name], scenario, games=200, in_process=True
    ).compute_mean_return()
    assert mean - 2 * standard_error > BEST_PUBLISHED_RETURNS[scenario]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dqn", "drqn", "dtqn"])
def test_cartpole_checkpoint_balances_pole_over_grpc(name):
    assert play_match([name], "cartpole", games=50).compute_mean_return()[0] >= 475


@pytest.mark.parametrize("name", ["ddqn", "gadt"])
def test_duel_checkpoint_rejects_larger_map(name):
    with pytest.raises(UserError, match=r"10x10.*16x16"):
        play_match([name, "idle"], load_scenario("duel", "oasis"))


@pytest.mark.parametrize("name", ["ddqn", "gadt"])
def test_duel_checkpoint_plays_on_smaller_map(name):
    scenario = load_scenario("duel", Map.from_text("S....\n.....\n....S"))
    result = play_match([name, "idle"], scenario, games=4, in_process=True)
    assert result.steps.min() > 1
    assert result.forfeited.sum() == 0


def test_bundled_checkpoints_fit_in_20_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED_DIRECTORY.iterdir()) < 20e6
