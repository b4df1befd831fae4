import pytest

from rts_arena.arena import Plan
from rts_arena.league.matchmaking import TARGET_MARGIN_ELO, select_opponents
from rts_arena.league.store.placement_queue import list_queued_placements
from tests.support.files import save_noisy_checkpoint, write_bot_file

pytestmark = pytest.mark.slow


def test_run_placement_stores_no_forfeit_after_disconnect(arena, tmp_path):
    bot = write_bot_file(tmp_path / "bot.py", "if view.step == 20: os._exit(1)")
    arena.run_placement(arena.register("crasher", bot))
    games = arena.games("crasher", limit=1000)
    assert [seat for game in games for seat in game.seats if seat.forfeit] == []
    (stage,) = (report for report in arena.tournaments() if report.state == "cancelled")
    assert "crasher" in stage.error


def test_run_placement_plays_nearest_opponents_until_converged(arena, tmp_path):
    for seed in range(4):
        arena.register(f"net{seed}", save_noisy_checkpoint(tmp_path / "net.safetensors", seed))
    arena.play(Plan(agents=["random", "hunter", "idle", "net0", "net1", "net2"], games=20))
    (new_agent,) = (agent for agent in arena.agents() if agent.name == "net3")
    rating = arena.run_placement(new_agent)
    assert rating.name == "net3"
    assert rating.anchored
    assert rating.margin <= TARGET_MARGIN_ELO
    assert len(list_queued_placements(arena.store)) == 3

    ratings = {other.id: other for other in arena.leaderboard().ratings}
    opponents = select_opponents(arena.store, ratings, rating.id, arena.agent_manager.is_available)
    distances = sorted((abs(other.elo - rating.elo), other.name) for other in ratings.values())
    assert [agent.name for agent in opponents] == [name for _, name in distances[1:5]]
