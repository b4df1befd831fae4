"""The HTTP API."""

import pytest

from rts_arena.arena import Plan
from tests.support.files import save_noisy_checkpoint, write_bot_file
from tests.support.processes import wait_until
from tests.support.web import call_api

HUMAN, BOT = {"human": "ada"}, {"agent": "idle"}
SEATS = [HUMAN, BOT]
TOURNAMENT_REQUEST = {"agents": ["hunter", "idle", "random"], "scenario": "duel", "games": 4}


@pytest.mark.parametrize(
    ("body", "expected_text"),
    [
        ({"seats": [HUMAN, {"agent": "bot.py"}]}, "unknown agent 'bot.py'"),
        ({"seats": SEATS, "scenario": "a.yaml"}, "unknown scenario 'a.yaml'"),
        ({"seats": SEATS, "map": "a.txt"}, "unknown map 'a.txt'"),
        ({"seats": SEATS * 4}, "same name"),
        ({"seats": [{"human": "<b>"}, BOT]}, "'<b>'"),
        ({"seats": [{"human": "hunter"}, BOT]}, "built-in"),
        ({"seats": SEATS, "scenario": "cartpole"}, "one seat"),
        ({"seats": SEATS, "speed": 0}, "speed"),
        pytest.param(b"[" * 10_000, "JSON", id="deep-nesting"),
        pytest.param(b" " * 20_000, "16,384", id="oversized"),
    ],
)
def test_create_game_rejects_invalid_config(server, body, expected_text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bot_file(tmp_path / "bot.py")
    response = call_api(server, "create-game", body)
    assert response.status == 400
    assert expected_text in response.body["error"]
    assert list(tmp_path.glob("*.pid")) == []  # The bot writes this file if it is ever run.


@pytest.mark.slow
def test_started_tournament_appears_in_leaderboard_and_game_search(server):
    name = call_api(server, "start-tournament", TOURNAMENT_REQUEST).body["name"]
    wait_until(lambda: call_api(server, "tournament", name=name).body["state"] == "finished")
    assert len(call_api(server, "leaderboard").body["payoff"]) == 3
    response = call_api(server, "games", agent="idle", opponent="hunter", scenario="duel")
    games = response.body["games"]
    assert [{seat["agent"] for seat in game["seats"]} for game in games] == [{"idle", "hunter"}] * 4
    assert call_api(server, "games", agent="idle", scenario="skirmish").body["games"] == []


@pytest.mark.slow
def test_start_tournament_rejects_existing_name(server):
    assert call_api(server, "start-tournament", TOURNAMENT_REQUEST | {"name": "cup"}).status == 200
    response = call_api(server, "start-tournament", TOURNAMENT_REQUEST | {"name": "cup"})
    assert response.status == 403
    assert "cup is taken" in response.body["error"]


def test_get_agent_lists_ancestors_and_children(server, tmp_path):
    for seed in range(3):
        server.arena.register("mine", save_noisy_checkpoint(tmp_path / f"{seed}.safetensors", seed))
    profile = call_api(server, "agent", name="mine@2").body
    assert [agent["label"] for agent in profile["ancestors"]] == ["mine@1"]
    assert [agent["label"] for agent in profile["children"]] == ["mine@3"]


@pytest.mark.slow
def test_get_agent_history_ends_at_current_rating(server, tmp_path):
    server.arena.register("mine", save_noisy_checkpoint(tmp_path / "a.safetensors", 1))
    server.arena.play(Plan(agents=["mine", "random", "hunter"], games=60))
    profile = call_api(server, "agent", name="mine").body
    assert profile["history"][-1]["game_count"] == 2 * 60  # 60 against each opponent.
    assert profile["history"][-1]["elo"] == pytest.approx(profile["agent"]["rating"]["elo"], abs=40)


@pytest.mark.slow
def test_fault_is_listed_for_agent_and_for_tournament(server, tmp_path):
    bot = write_bot_file(tmp_path / "broken.py", "1 / 0")
    server.arena.play(Plan(agents=[bot, "idle"], games=2, name="cup"))
    (fault,) = call_api(server, "agent", name=bot).body["faults"]
    assert fault["tournament_name"] == "cup"
    assert fault["forfeit_count"] == 2
    assert call_api(server, "tournament", name="cup").body["faults"] == [f"{bot}: {fault['fault']}"]


@pytest.mark.slow
def test_policy_outputs_cover_every_replay_step(server):
    server.arena.play(Plan(agents=["ddqn", "gadt"], games=2))
    replay = call_api(server, "replay", id=1).body
    outputs = {
        replay["game_info"]["names"][int(seat)].split("@")[0]: seat_outputs
        for seat, seat_outputs in call_api(server, "policy-outputs", id=1).body.items()
    }
    assert outputs["ddqn"]["kind"] == "Q-values"
    assert outputs["gadt"]["kind"] == "probabilities"
    assert len(outputs["ddqn"]["steps"]) == len(replay["frames"]) - 1
    for _, probabilities in outputs["gadt"]["steps"]:
        assert sum(filter(None, probabilities)) == pytest.approx(1, abs=0.01)
    is_greedy = [
        q_values[action] == max(value for value in q_values if value is not None)
        for action, q_values in outputs["ddqn"]["steps"]
    ]
    assert sum(is_greedy) > 0.9 * len(is_greedy)
