"""Live games, over real WebSockets."""

import json
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed

from rts_arena.arena import Plan
from rts_arena.arena.authorization import QuotaExceededError, Quotas
from rts_arena.arena.server import ArenaServer
from rts_arena.game import Action, Kind, Macro, UserError, load_scenario
from rts_arena.game.scenarios import TICKS_PER_STEP
from rts_arena.league.store.exclusions import exclude_tournament
from rts_arena.trainers.data.dataset import Dataset
from tests.support.files import write_bot_file
from tests.support.processes import read_json_in_process, run_rts_in_process, wait_until
from tests.support.web import LiveClient, connect_player, create_session

pytestmark = pytest.mark.slow

HUMAN, OTHER_HUMAN = {"human": "ada"}, {"human": "bob"}
ID_COLUMN, OWNER_COLUMN, POSITION_COLUMNS = 0, 1, slice(3, 5)
NO_NOTICE = [0, ""]


def list_units(message, seat):
    return [unit for unit in message["frame"]["units"] if unit[OWNER_COLUMN] == seat]


def list_positions(message, seat):
    return [unit[POSITION_COLUMNS] for unit in list_units(message, seat)]


def wait_for_tick(client, tick):
    """Return the first message after `tick`."""
    return client.receive_until(lambda message: message["tick"] > tick)


def test_game_starts_paused_before_last_tick_of_first_step(server):
    with connect_player(server, create_session(server, HUMAN, "rusher"), seat=0) as client:
        assert client.start_game()["tick"] == TICKS_PER_STEP - 1


def test_game_pauses_while_player_is_disconnected(server):
    session = create_session(server, HUMAN, "rusher")
    with connect_player(server, session, seat=0) as client:
        client.start_game()
        wait_for_tick(client, 100)
    wait_until(lambda: session.get_summary()["state"] == "paused")
    paused_tick = session.get_summary()["tick"]
    # Instead of sleeping, wait for a second game to advance. The paused game must not.
    other_session = create_session(server, OTHER_HUMAN, "rusher")
    with connect_player(server, other_session, seat=0) as other_client:
        other_client.start_game()
        wait_for_tick(other_client, 30)
        settled_tick = session.get_summary()["tick"]
        wait_for_tick(other_client, 100)
    assert settled_tick - paused_tick <= TICKS_PER_STEP  # The step that was running may complete.
    with connect_player(server, session, seat=0) as client:
        assert client.start_game()["tick"] == settled_tick
        assert client.resign_game()["text"] == "rusher won; ada resigned"


def test_rematches_are_stored_and_rated_individually(server):
    arena, session = server.arena, create_session(server, HUMAN, "random")
    for seat in (0, 1, 0):
        with connect_player(server, session, seat=seat) as client:
            client.start_game()
            wait_for_tick(client, 50)
            client.resign_game()
            client.send_command("rematch")
            session_id, _ = client.receive_until(lambda message: message["rematch"])["rematch"]
        session = server.service.session_manager.get_session(session_id)
    leaderboard = arena.leaderboard("skirmish", payoff=True)
    assert leaderboard.games == 3
    assert [rating.name for rating in leaderboard.ratings] == ["random", "ada"]
    assert [rating.games for rating in leaderboard.ratings] == [3, 3]
    assert [rating.score for rating in leaderboard.ratings] == [1, 0]
    assert leaderboard.ratings[1].anchored
    assert leaderboard.payoff[0].games == [0, 3]
    for game_id in (1, 2, 3):
        first_and_last_states = list(arena.replay(game_id).scenes(every=10**6))
        assert len(first_and_last_states) == 2
    exclude_tournament(arena.store, arena.games()[0].tournament)
    assert arena.leaderboard("skirmish").ratings[1].games == 2


def test_human_name_cannot_be_used_as_agent(server):
    create_session(server, HUMAN, "idle")
    with pytest.raises(UserError, match="ada is a human"):
        server.arena.play(Plan(agents=["ada", "random"]))
    with pytest.raises(UserError, match="ada is a human"):
        server.arena.register("ada", "ddqn")


def test_game_with_duplicate_agent_is_stored_but_not_rated(server):
    session = create_session(server, HUMAN, "rusher", "rusher")
    with connect_player(server, session, seat=0) as client:
        client.start_game()
        result = client.resign_game()  # The bots then finish the game at full speed.
    assert result["seats"][0]["place"] == 3  # The human ranks last.
    assert server.arena.leaderboard("skirmish-3p").games == 0
    assert len(server.arena.games()) == 1
    assert server.arena.get_report(result["tournament"]).games == 1


def test_resume_waits_for_all_players(server):
    with connect_player(server, create_session(server, HUMAN, OTHER_HUMAN), seat=0) as client:
        client.send_command("resume")
        message = client.receive_until(lambda message: message["state"] == "paused")
    assert message["disconnected_seats"] == [1]


def test_only_host_receives_seat_keys(server):
    session = create_session(server, HUMAN, OTHER_HUMAN, host_seat=0)
    with (
        connect_player(server, session, seat=0) as host,
        connect_player(server, session, seat=1) as guest,
    ):
        assert host.first_message["hello"]["seat_keys"]["1"] == session.seat_keys[1]
        assert guest.first_message["hello"]["seat_keys"] == {}


def test_player_neither_sees_nor_commands_fogged_units(server):
    session = create_session(server, HUMAN, OTHER_HUMAN, fog=True)
    with (
        connect_player(server, session, seat=0) as player,
        connect_player(server, session, seat=1) as enemy,
        LiveClient(server, session) as spectator,
    ):
        first_enemy_message = enemy.start_game()
        enemy_unit_ids = [unit[ID_COLUMN] for unit in list_units(first_enemy_message, seat=1)]
        player.send_command("move", units=enemy_unit_ids, x=12, y=12)
        player_message, enemy_message = wait_for_tick(player, 200), wait_for_tick(enemy, 200)
        assert list_units(spectator.receive_until(lambda message: True), seat=1)
    assert list_positions(enemy_message, seat=1) == list_positions(first_enemy_message, seat=1)
    assert list_units(player_message, seat=1) == []
    assert list(player_message["frame"]["visibility"]) == ["0"]
    assert player_message["frame"]["players"][1]["gold"] == 0
    assert enemy_message["frame"]["players"][1]["gold"] == 800


def test_slow_bot_misses_steps_and_forfeits_when_it_exits(server, tmp_path):
    bot = write_bot_file(tmp_path / "slow.py", "time.sleep(0.5); view.step > 30 and os._exit(1)")
    session = create_session(server, HUMAN, bot, local_scenario=load_scenario("duel"))
    with connect_player(server, session, seat=0) as client:
        client.start_game()
        assert wait_for_tick(client, 25 * TICKS_PER_STEP)["missed_steps"]["1"] > 20
        result = client.receive_until(lambda message: message["result"])["result"]
    assert result["text"].startswith("ada won")


def test_stalled_spectator_does_not_block_game(server):
    session = create_session(server, "archer", "greedy", scenario="duel")
    with LiveClient(server, session, max_queue=1), LiveClient(server, session) as client:
        client.start_game()
        assert client.receive_until(lambda message: message["result"])["result"]["steps"] > 10


@pytest.mark.parametrize(
    ("texts", "expected_reason"),
    [
        (["nonsense"], "invalid message"),
        (['{"type":"move","units":[1],"x":-1,"y":0}'], "invalid message: move.x"),
        (['{"type":"set_speed","speed":NaN}'], "invalid message: set_speed.speed"),
        (['{"type":"pause"}'] * 1000, "50 messages per second"),
    ],
)
def test_invalid_messages_close_socket_but_not_game(server, texts, expected_reason):
    session = create_session(server, HUMAN, "idle")
    with connect_player(server, session, seat=0) as client:
        with suppress(ConnectionClosed):
            for text in texts:
                client.socket.send(text)
        assert expected_reason in client.receive_close_reason()
    with connect_player(server, session, seat=0) as client:
        assert client.start_game()["error"] == ""


def test_oversized_message_closes_socket(server):
    with connect_player(server, create_session(server, HUMAN, "idle"), seat=0) as client:
        client.socket.send("x" * 20_000)
        with pytest.raises(ConnectionClosed, match="1009"):  # The close code "message too big".
            client.receive_until(lambda message: False)


def test_wrong_seat_key_is_rejected(server):
    with LiveClient(server, create_session(server, HUMAN, "idle"), seat_key="guess") as client:
        assert list(client.first_message) == ["close_reason"]
        assert "not for a seat" in client.first_message["close_reason"]


def test_spectator_cannot_send_commands(server):
    with LiveClient(server, create_session(server, HUMAN, "idle")) as client:
        client.send_command("resume")
        assert "spectator" in client.receive_close_reason()


def test_connection_beyond_seat_limit_is_rejected():
    with ArenaServer(port=None, web_port=0, quotas=Quotas(max_connections_per_seat=1)) as server:
        session = create_session(server, HUMAN, "idle")
        with (
            connect_player(server, session, seat=0) as first,
            connect_player(server, session, seat=0) as second,
        ):
            assert "hello" in first.first_message
            assert "already open" in second.first_message["close_reason"]


def test_session_limit_evicts_only_idle_session():
    with ArenaServer(port=None, web_port=0, quotas=Quotas(max_live_sessions=1)) as server:
        first, second = (create_session(server, HUMAN, "idle") for _ in range(2))
        wait_until(lambda: first.state == "failed")
        with connect_player(server, second, seat=0), pytest.raises(QuotaExceededError):
            create_session(server, HUMAN, "idle")
        assert server.arena.games() == []


def test_idle_timeout_resigns_started_game_and_discards_unstarted_game():
    with ArenaServer(port=None, web_port=0, quotas=Quotas(session_idle_timeout_s=0)) as server:
        started = create_session(server, HUMAN, "idle", fog=True)
        with connect_player(server, started, seat=0) as client:
            client.start_game()
            unstarted = create_session(server, HUMAN, "idle", fog=True)
        wait_until(lambda: not server.service.session_manager.list_sessions())
        wait_until(lambda: started.is_over and unstarted.is_over)
        (game,) = server.arena.games()
    assert game.result == "idle won; ada resigned"
    assert game.scenario == "skirmish-fog"


def test_closing_server_tells_player_why_game_ended():
    with (
        ArenaServer(port=None, web_port=0) as server,
        connect_player(
            server, create_session(server, HUMAN, "idle"), seat=0, max_queue=None
        ) as client,
    ):
        client.start_game()
        server.close()
        message = client.receive_until(lambda message: message["state"] == "failed")
    assert "stopped" in message["error"]


def test_record_exports_actions_that_human_played(server, tmp_path):
    # `Action` values start at 1, and action indices at 0.
    played_actions = {
        "full": [Action.NEXT_UNIT - 1, Action.PREVIOUS_UNIT - 1],
        "macro": [Macro.GOLD, Macro.ATTACK],
    }
    for action_set, actions in played_actions.items():
        session = create_session(server, "idle", HUMAN | {"actions": action_set})
        with connect_player(server, session, seat=1) as client:
            client.start_game()
            for action in actions:
                client.send_command("action", action=action)
            client.receive_until(lambda message: message["player_state"]["queued_actions"])
            client.receive_until(lambda message: not message["player_state"]["queued_actions"])
            client.resign_game()
    # Without --actions, the action set of the latest game is exported.
    for flags, action_set in (([], "macro"), (["--actions", "full"], "full")):
        output = read_json_in_process(
            "record", "ada", "--out", tmp_path / f"{action_set}.npz", *flags
        )
        with Dataset(output["dataset"]) as dataset:
            (episode,) = dataset
        is_not_noop = episode.actions != episode.masks.shape[1] - 1
        assert output["actions"] == action_set
        assert episode.actions[is_not_noop].tolist() == played_actions[action_set]
        assert episode.seat == 1
        assert episode.rewards[-1] == -1
        if action_set == "macro":
            assert episode.masks[:-1][is_not_noop, played_actions[action_set]].all()
    process = run_rts_in_process("record", "ada", "--scenario", "duel", cwd=tmp_path)
    assert process.returncode == 2
    assert "rts games" in process.stderr


def test_unaffordable_build_command_sends_shortage_notice(server):
    with connect_player(server, create_session(server, HUMAN, "idle"), seat=0) as client:
        message = client.start_game()
        shortage = message["player_state"]["unaffordable_reasons"][json.dumps(Kind.BARRACKS)]
        peasant = list_units(message, seat=0)[-1]
        x, y = peasant[POSITION_COLUMNS]
        client.send_command("build", unit=peasant[ID_COLUMN], kind=Kind.BARRACKS, x=x, y=y)
        message = client.receive_until(
            lambda message: message["player_state"]["notice"] != NO_NOTICE
        )
    _, notice_text = message["player_state"]["notice"]
    assert shortage == "Needs 50 more lumber"
    assert notice_text == shortage
