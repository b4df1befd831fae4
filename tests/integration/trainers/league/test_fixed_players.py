import pytest

from rts_arena.agents.remote.service import serve_agent
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.arena import LocalArena
from rts_arena.common.errors import UserError
from rts_arena.trainers.learners import train
from tests.support.files import write_bot_file
from tests.support.league import train_small_league

pytestmark = pytest.mark.slow


def count_suspensions(caplog):
    return sum(record.name.endswith(".matchmaker") for record in caplog.records)


def test_failing_fixed_player_is_suspended_and_its_games_are_not_counted(tmp_path, caplog):
    failing_bot = write_bot_file(tmp_path / "failing.py", "raise ValueError")
    state = train_small_league(fixed=f"{failing_bot},idle", steps=60_000)
    assert count_suspensions(caplog) > 0
    assert state.players[0].game_count == 0
    assert state.players[1].game_count > 0
    assert state.champion


def test_stopped_agent_service_is_suspended_from_training_and_evaluation(caplog):
    service = serve_agent(IdleAgent())
    state = train_small_league(
        fixed=f"grpc://{service.address}", periods=4, on_start=lambda trainer: service.stop()
    )
    assert state.players[0].game_count == 0
    assert len(state.players) > 5
    assert count_suspensions(caplog) == 1


def test_edited_bot_is_replaced_on_resume(tmp_path):
    bot = write_bot_file(tmp_path / "bot.py")
    first_state = train_small_league(fixed=bot, steps=4000)
    write_bot_file(tmp_path / "bot.py", "return []")
    state = train_small_league(fixed=bot, steps=8000)
    old_player, new_player = (player for player in state.players if player.role == "fixed")
    assert old_player.replaced
    assert old_player.game_count == first_state.players[0].game_count
    assert new_player.name == f"{bot}@2"
    assert new_player.game_count > 0


def test_league_resumes_after_its_snapshots_are_removed_from_arena():
    first_state = train_small_league(steps=4000)
    with LocalArena() as arena:
        for name in {player.name.partition("@")[0] for player in first_state.players[1:]}:
            arena.retire(name)
    assert train_small_league(steps=8000).champion


@pytest.mark.parametrize(("learner", "flags"), [("ddqn", {"games": 16}), ("gadt", {"groups": 4})])
def test_train_plays_fixed_player_of_league(learner, flags, tmp_path):
    bot = write_bot_file(tmp_path / "bot.py", "(directory / 'played').touch()")
    train_small_league(fixed=bot, steps=1)
    (tmp_path / "played").unlink()
    train(learner, tmp_path / "agent.safetensors", league="duel", steps=3000, **flags)
    assert (tmp_path / "played").exists()


def test_train_rejects_edited_fixed_player_of_league(tmp_path):
    bot = write_bot_file(tmp_path / "bot.py")
    train_small_league(fixed=bot, steps=1, matchmaking="fixed")
    write_bot_file(tmp_path / "bot.py", "return None  # edited")
    with pytest.raises(UserError, match=r"bot\.py.*version"):
        train("ppo", tmp_path / "agent.safetensors", league="duel", scenario="duel", steps=300_000)
