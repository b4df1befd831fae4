import numpy as np
import pytest

from rts_arena.agents import Bot, BotAgent, Ending
from rts_arena.arena import Sprt, evaluate_agent, play_match
from rts_arena.game import Outcome, UserError, load_scenario


def summarize_games(result):
    return {name: getattr(result, name).tolist() for name in ("outcomes", "steps", "gathered")}


@pytest.fixture(scope="module")
def reference_games():
    return summarize_games(play_match(["random", "hunter"], games=30))


@pytest.mark.parametrize("concurrent", [pytest.param(1, marks=pytest.mark.slow), 7])
def test_play_match_is_independent_of_concurrency(reference_games, concurrent):
    result = play_match(["random", "hunter"], games=30, concurrent=concurrent)
    assert summarize_games(result) == reference_games


def test_play_match_depends_on_seed(reference_games):
    assert summarize_games(play_match(["random", "hunter"], games=30, seed=1)) != reference_games


def test_play_match_rotates_seats():
    result = play_match(["random"] * 3, load_scenario("duel", "oasis"), games=6)
    assert result.seats.tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1]] * 2


def test_play_match_uses_one_seed_per_round():
    result = play_match(["random"] * 3, load_scenario("duel", "oasis"), games=6)
    by_seat = np.take_along_axis(result.gathered, result.seats.argsort(axis=1), axis=1).tolist()
    assert by_seat[:3] == [by_seat[0]] * 3
    assert by_seat[3] != by_seat[0]


def test_play_match_standings_are_consistent():
    first, second = play_match(["random", "idle"], games=301).standings
    assert min(first.wins, first.draws, first.losses) > 0
    assert first.wins == second.losses
    assert first.draws == second.draws
    assert first.losses == second.wins
    assert first.wins + first.draws + first.losses == 301
    assert first.score == pytest.approx((first.wins + first.draws / 2) / 301)


@pytest.fixture(scope="module")
def recorded_match():
    """A match of 40 games, the outcomes that its bots received, and their first random values."""
    outcomes, first_random_values = [], set()

    class RecordingBot(Bot):
        observation, actions = None, "full"

        def act(self, view):
            if view.step == 0:
                first_random_values.add(view.rng.integers(2**62))
            return view.rng.integers(16)

        def finish(self, result):
            outcomes.append(result.outcome)

    result = play_match([BotAgent(RecordingBot), BotAgent(RecordingBot)], games=40)
    return result, outcomes, first_random_values


@pytest.mark.slow
def test_play_match_reports_outcome_to_every_seat(recorded_match):
    result, outcomes, _ = recorded_match
    assert sorted(outcomes) == sorted(result.outcomes.ravel())
    assert Outcome.WON in outcomes


@pytest.mark.slow
def test_play_match_gives_each_seat_its_own_seed(recorded_match):
    _, _, first_random_values = recorded_match
    assert len(first_random_values) == 40  # 20 rounds of 2 seats


def test_play_match_reports_progress():
    finished_counts = []
    play_match(["random", "hunter"], games=6, on_progress=finished_counts.append)
    assert finished_counts == sorted(finished_counts)
    assert finished_counts[0] == 0
    assert finished_counts[-1] == 6


def test_play_match_calls_on_frame_for_first_game_only():
    frames = []
    result = play_match(["hunter", "random"], games=3, concurrent=1, on_frame=frames.append)
    assert len(frames) == result.steps[0].max() + 1


@pytest.mark.parametrize(("name", "value"), [("games", 0), ("games", 10**9), ("concurrent", 0)])
def test_play_match_rejects_count_out_of_range(name, value):
    with pytest.raises(UserError) as error_info:
        play_match(["idle", "idle"], **{name: value})
    assert error_info.value.value == value


def test_play_match_sprt_is_independent_of_concurrency():
    small_batch_result, large_batch_result = (
        play_match(["hunter", "random"], games=10_000, sprt=Sprt(elo1=100), concurrent=concurrent)
        for concurrent in (3, 200)
    )
    assert small_batch_result.test.llr == pytest.approx(large_batch_result.test.llr)
    assert small_batch_result.standings == large_batch_result.standings


def test_play_match_sprt_stops_at_deciding_pair():
    result = play_match(["hunter", "random"], games=10_000, sprt=Sprt(elo1=100), concurrent=200)
    assert result.test.verdict == "stronger"
    assert result.games == 2 * result.test.pair_count
    assert result.games < 100


def test_play_match_sprt_abandons_running_games():
    running_bots, endings = set(), set()

    class RecordingBot(Bot):
        def act(self, view):
            running_bots.add(self)

        def finish(self, result):
            running_bots.discard(self)
            endings.add(result.ending)

    agents = [BotAgent(RecordingBot), "hunter"]
    result = play_match(agents, games=999, sprt=Sprt(elo1=100), concurrent=7)
    assert result.test.verdict == "not stronger"
    assert running_bots == set()
    assert Ending.ABANDONED in endings


def test_play_match_sprt_can_end_undecided():
    result = play_match(["idle", "idle"], games=5, sprt=Sprt())
    assert result.test.verdict == "undecided"
    assert result.games == 5


def test_play_match_sprt_requires_two_agents():
    with pytest.raises(UserError) as error_info:
        play_match(["idle"], "harvest", sprt=Sprt())
    assert error_info.value.setting == "sprt"


def test_evaluate_agent_summarizes_equivalent_match():
    evaluation = evaluate_agent("hunter", "duel", episodes=10, seed=2, opponent="random")
    match = play_match(["hunter", "random"], "duel", games=10, seed=2)
    round_means = match.returns[:, 0].reshape(5, 2).mean(axis=1)
    assert evaluation.to_dict() == {
        "agent": "hunter",
        "scenario": "duel",
        "seed": 2,
        "episodes": 10,
        "mean_return": pytest.approx(round_means.mean()),
        "stderr": pytest.approx(round_means.std(ddof=1) / 5**0.5),
        "win_rate": (match.outcomes[:, 0] == Outcome.WON).mean(),
        "gathered": match.gathered[:, 0].mean(),
        "forfeits": 0,
        "fault": None,
    }


def test_evaluate_agent_has_no_stderr_for_one_episode():
    assert evaluate_agent("random", "harvest", episodes=1).stderr is None


def test_evaluate_agent_defaults_to_duel():
    assert evaluate_agent("random", episodes=1).scenario == "duel"
