import itertools
import os
import signal
import subprocess
from collections import Counter

import numpy as np
import pytest

from rts_arena.agents.checkpoint import read_checkpoint, save_checkpoint
from rts_arena.arena import Plan, Sprt, play_match
from rts_arena.game import UserError
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, view_as_records
from tests.support.files import get_stored_games, save_noisy_checkpoint, write_bot_file
from tests.support.processes import RTS_EXECUTABLE, read_json_forked, wait_until

SCRIPTED_NAMES = ["random", "hunter", "idle"]


def test_round_robin_plays_every_seat_order(arena):
    arena.play(Plan(agents=SCRIPTED_NAMES, games=20))
    seat_orders = Counter(
        tuple(seat.agent for seat in game.seats) for game in arena.games(limit=1000)
    )
    assert seat_orders == dict.fromkeys(itertools.permutations(SCRIPTED_NAMES, 2), 10)


def test_report_matches_stored_games(arena):
    report = arena.play(Plan(agents=SCRIPTED_NAMES, games=20))
    seats = [seat for game in arena.games(limit=1000) for seat in game.seats]
    for standing in report.agents:
        outcome_counts = Counter(seat.outcome for seat in seats if seat.agent == standing.name)
        assert standing.wins == outcome_counts["won"]
        assert standing.draws == outcome_counts["out of time"] + outcome_counts["drawn"]
        assert standing.losses == outcome_counts["lost"]
    assert report.ratings[0].name == "hunter"


def test_stored_match_equals_play_match(arena):
    report = arena.play(Plan(agents=["random", "hunter"], games=40, seed=5))
    assert report.agents == play_match(["random", "hunter"], games=40, seed=5).standings


@pytest.mark.slow
def test_three_seat_gauntlet_always_includes_first_agent(arena, tmp_path):
    agents = [write_bot_file(tmp_path / "bot.py"), *SCRIPTED_NAMES]
    report = arena.play(Plan(agents=agents, format="gauntlet", seats=3, map="oasis", games=6))
    game_counts = [standing.wins + standing.draws + standing.losses for standing in report.agents]
    assert game_counts == [18, 12, 12, 12]
    assert report.ratings[0].name == "hunter"
    won_games = [game for game in arena.games() if game.ending != "time limit"]
    ranks = {tuple(sorted(seat.place for seat in game.seats)) for game in won_games}
    assert ranks == {(1, 2, 3)}


@pytest.mark.slow
def test_three_seat_game_with_forfeit_has_valid_replay(arena, tmp_path):
    bot = write_bot_file(tmp_path / "bot.py", "if view.step == 4: raise ValueError")
    arena.play(Plan(agents=[bot, "hunter", "random"], seats=3, map="oasis", games=6))
    replays = [arena.replay(game.id) for game in arena.games()]
    assert len(replays) == 6
    for replay in replays:
        assert "forfeited by illegal reply" in replay.result
        players = view_as_records(list(replay.scenes())[5]["players"], PLAYER_ROW_DTYPE)
        assert players[replay.players.index(bot)].defeated


@pytest.mark.slow
def test_stored_games_are_independent_of_concurrency(arena):
    agents = [*SCRIPTED_NAMES, *(arena.register(name, "hunter").name for name in "ab")]
    arena.play(Plan(name="large-batches", agents=agents, games=6))
    arena.play(Plan(name="small-batches", agents=agents, games=6, concurrent=3))
    assert get_stored_games(arena, "small-batches") == get_stored_games(arena, "large-batches")


@pytest.mark.slow
def test_resume_after_sigkill_plays_same_games(arena):
    flags = ["--games", "600", "--concurrent", "32", "--name", "killed"]
    arguments = ["tournament", *SCRIPTED_NAMES, *flags]
    for _ in range(3):
        stored_count = len(get_stored_games(arena, "killed"))
        with subprocess.Popen([RTS_EXECUTABLE, *arguments]) as process:
            try:
                wait_until(
                    lambda count=stored_count: len(get_stored_games(arena, "killed")) > count,
                    timeout_s=120,
                )
            finally:
                process.kill()
        assert arena.get_report("killed").state == "stopped"
    assert read_json_forked(*arguments)["games"] == 1800
    arena.play(Plan(name="uninterrupted", agents=SCRIPTED_NAMES, games=600))
    assert get_stored_games(arena, "killed") == get_stored_games(arena, "uninterrupted")


@pytest.mark.slow
def test_resume_with_more_games_keeps_agent_version(arena, tmp_path):
    arena.register("versioned", "hunter")
    arena.play(Plan(name="cup", agents=["versioned", "random"], games=4))
    arena.register("versioned", write_bot_file(tmp_path / "newer.py"))
    report = arena.play(Plan(name="cup", agents=["versioned", "random"], games=10))
    assert report.games == 10
    assert report.agents[0].wins > 5
    assert report.ratings[0].version == 1


@pytest.mark.parametrize(
    ("changes", "setting_name"),
    [({"seed": 1}, "seed"), ({"games": 2}, "games"), ({"agents": ["idle", "random"]}, "agents")],
)
def test_resume_rejects_changed_setting(arena, changes, setting_name):
    plan = Plan(name="cup", agents=["hunter", "random"], games=4)
    arena.play(plan)
    with pytest.raises(UserError, match=setting_name):
        arena.play(plan.model_copy(update=changes))


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ({"agents": ["random"]}, "at least 2"),
        ({"agents": ["random", "RANDOM"]}, "random"),
        ({"games": 5}, "got 5"),
        ({"games": 5_000_000}, "15,000,000"),
        ({"agents": ["huntr", "idle"]}, "'hunter'"),
        ({"agents": ["ddqn", "idle"], "map": "oasis"}, "10x10"),
        ({"name": "../x"}, "../x"),
        ({"scenario": "cartpole"}, "cartpole"),
    ],
)
def test_invalid_plan_creates_no_tournament(arena, settings, expected_text):
    with pytest.raises(UserError) as error_info:
        arena.play(Plan(**{"agents": SCRIPTED_NAMES} | settings))
    assert expected_text in str(error_info.value)
    assert arena.tournaments() == []


@pytest.mark.slow
def test_stored_sprt_stops_at_same_pair_as_play_match(arena):
    match = play_match(["random", "idle"], games=5000, sprt=Sprt(elo1=30))
    report = arena.play(Plan(agents=["random", "idle"], games=5000, sprt=Sprt(elo1=30)))
    assert report.games == match.games
    assert report.sprt.verdict == "stronger"


@pytest.mark.slow
def test_blocked_agent_delays_only_its_own_games(arena, tmp_path):
    release_path = tmp_path / "release"
    statement = f"while not os.path.exists({str(release_path)!r}): time.sleep(0.05)"
    bot = write_bot_file(tmp_path / "bot.py", statement)

    def release_bot(report):
        if report.games == 3 * 200:  # all the games between the other three agents
            release_path.touch()

    plan = Plan(agents=[bot, *SCRIPTED_NAMES], games=200, concurrent=64, deadline_ms=60_000)
    assert [standing.forfeits for standing in arena.play(plan, release_bot).agents] == [0] * 4


@pytest.mark.slow
def test_repeatedly_crashing_bot_is_withdrawn(arena, tmp_path):
    bot = write_bot_file(tmp_path / "bot.py", "os._exit(1)")
    standings = arena.play(Plan(agents=[bot, *SCRIPTED_NAMES], games=400)).agents
    assert [standing.forfeits for standing in standings] == [1200, 0, 0, 0]
    assert [standing.withdrawn for standing in standings] == [True, False, False, False]
    assert [rating.withdrawn for rating in arena.leaderboard().ratings] == [False] * 3 + [True]


@pytest.mark.slow
def test_forfeits_from_one_fault_are_rated_as_one_round(arena, tmp_path):
    crash_path = tmp_path / "crash"
    statement = f"if os.path.exists({str(crash_path)!r}): os._exit(1)"
    bot = write_bot_file(tmp_path / "bot.py", statement)
    arena.play(Plan(agents=[bot, "random"], games=40))
    crash_path.touch()
    arena.play(Plan(agents=[bot, "random"], games=2000, seed=1))
    rating = arena.leaderboard().ratings[1]
    assert rating.games == 42
    assert rating.forfeits == 2000
    assert rating.withdrawn
    assert rating.elo > -150


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_checkpoint_server_failure_requeues_games(arena, tmp_path, signal_number):
    agents = [save_noisy_checkpoint(tmp_path / f"{seed}.safetensors", seed) for seed in (1, 2)]
    signaled_ids = []

    def signal_server_once(report):
        if 0 < report.games < 96 and not signaled_ids:
            signaled_ids.append(arena.agent_manager.checkpoint_server.process_id)
            os.kill(signaled_ids[0], signal_number)

    plan = Plan(agents=[*agents, "random"], games=32, concurrent=32, bank_ms=0)
    report = arena.play(plan, signal_server_once)
    assert len(signaled_ids) == 1
    assert report.games == 96
    assert [standing.forfeits for standing in report.agents] == [0, 0, 0]
    for game in arena.games(limit=100):
        assert len(list(arena.replay(game.id).scenes(every=1000))) == 2


@pytest.mark.slow
def test_unloadable_checkpoint_fails_tournament_without_forfeits(arena, tmp_path):
    path = tmp_path / "agent.safetensors"
    save_noisy_checkpoint(path, 1)
    header, weights = read_checkpoint(path)
    save_checkpoint(path, header, weights | {"head.bias": np.zeros(1, np.float32)})
    with pytest.raises(UserError, match="weights"):
        arena.play(Plan(name="cup", agents=[str(path), "idle"]))
    assert arena.get_report("cup").state == "failed"
    assert arena.leaderboard().games == 0
