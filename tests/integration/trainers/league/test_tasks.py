import pytest

from rts_arena.agents.spec import parse_agent_spec
from rts_arena.game import Kind, load_scenario
from rts_arena.league.agent_resolution import resolve_agent_spec
from rts_arena.trainers.core.optimization import export_weights
from rts_arena.trainers.league.evaluation_task import EvaluationTask, record_evaluation
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.league.training_task import (
    LearnerWorker,
    OpponentFailure,
    TrainingTask,
    create_league_agent,
)
from rts_arena.workers.cache import WorkerCache
from tests.support.files import SMALL_LEAGUE_SETTINGS, write_bot_file
from tests.support.league import read_registered_weights, train_small_league
from tests.support.league_states import build_league_state

pytestmark = pytest.mark.slow

SCENARIO = load_scenario("duel")
SETTINGS = LeagueSettings(**SMALL_LEAGUE_SETTINGS)


def create_training_task(weights, opponent_name, opponent_spec):
    return TrainingTask(
        learner_name="learner",
        reset_count=0,
        settings=SETTINGS,
        scenario=SCENARIO,
        seed=1,
        progress=0,
        opponent_names=[opponent_name],
        frozen_specs={opponent_name: opponent_spec},
        learner_weights={"learner": weights},
    )


def test_run_iteration_unloads_snapshots_without_games():
    train_small_league(steps=1)
    weights = read_registered_weights("duel-start")
    spec = resolve_agent_spec("duel-start", SCENARIO)
    tasks = [create_training_task(weights, f"snapshot-{index}", spec) for index in range(40)]
    with LearnerWorker(tasks[0]) as worker:
        for task in tasks:
            worker.run_iteration(task)
        assert 1 <= len(worker.env.loaded_opponent_names) <= 9


def test_training_task_returns_failure_of_opponent(tmp_path):
    spec = parse_agent_spec(write_bot_file(tmp_path / "bot.py", "raise ValueError"), SCENARIO)
    weights = export_weights(create_league_agent(SETTINGS, SCENARIO))
    with WorkerCache() as cache:
        result = cache.run_task(create_training_task(weights, "failing", spec))
    assert isinstance(result, OpponentFailure)
    assert result.opponent_name == "failing"


def test_record_evaluation_attributes_results_to_each_player():
    specs = {0: parse_agent_spec("idle", SCENARIO), 2: parse_agent_spec("rusher", SCENARIO)}
    task = EvaluationTask(SCENARIO, [(2, 0)], specs, games_per_pair=4, seed=0, new_player_index=2)
    state = build_league_state(["fixed", "start", "main"])
    record_evaluation(state, task, task())
    assert state.pair_results[0].round_counts == [0, 0, 0, 0, 2]  # Two rounds, both won 2-0.
    assert [player.game_count for player in state.players] == [4, 0, 4]
    assert [player.evaluated for player in state.players] == [False, False, True]
    assert sum(state.players[0].unit_counts) == 0
    assert state.players[2].unit_counts[Kind.PEASANT] > 0
