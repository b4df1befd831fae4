"""Matches against bot processes and services that are slow, crash or violate the protocol."""

import contextlib
import functools
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from rts_arena.agents import Bot, BotAgent, Ending
from rts_arena.arena import Clock, play_match
from rts_arena.game import Outcome, UserError, load_scenario
from rts_arena.proto import agent_pb2 as pb
from tests.support.fake_agent_service import (
    DISCRETE_WELCOME,
    FULL_NOOP_ACTION,
    ORDERS_WELCOME,
    make_noop_replies,
    make_reply,
    serve_fake_agent,
)
from tests.support.files import write_bot_file
from tests.support.processes import RTS_EXECUTABLE, is_process_alive, wait_until

NO_BANK_CLOCK = Clock(deadline_ms=1500, bank_ms=0)
SHORT_CLOCK = Clock(deadline_ms=500, bank_ms=0)


def list_process_ids(directory):
    """Return the ids that the bots in `directory` have recorded as PID.pid files."""
    return [int(path.stem) for path in directory.glob("*.pid")]


@pytest.fixture
def write_bot(tmp_path):
    """Yield a function that writes a bot file, then check that the bot's processes have exited."""
    yield functools.partial(write_bot_file, tmp_path / "faulty.py")
    process_ids = list_process_ids(tmp_path)
    assert process_ids
    wait_until(lambda: not any(map(is_process_alive, process_ids)))


@pytest.fixture
def unresponsive_address():
    """A service that completes the handshake, and then never replies."""
    test_finished = threading.Event()
    with serve_fake_agent(
        lambda count: [make_reply()] if test_finished.wait(60) else []
    ) as address:
        yield address
        test_finished.set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("if view.step == 3: time.sleep(1000)", "timeout"),
        ("while True: pass", "timeout"),
        ("if view.step == 3: os._exit(1)", "disconnect"),
    ],
)
def test_two_consecutive_failures_withdraw_bot(write_bot, tmp_path, statement, cause):
    agents = ["idle", write_bot(statement)]
    winner, loser = play_match(agents, games=1000, concurrent=8, clock=NO_BANK_CLOCK).standings
    assert loser.forfeits_by_cause == {cause: 1000}
    assert loser.withdrawn
    assert winner.wins == 1000
    assert winner.forfeits == 0
    assert len(list_process_ids(tmp_path)) == 2


@pytest.mark.slow
def test_crash_is_detected_before_deadline(write_bot):
    clock = Clock(deadline_ms=86_400_000, bank_ms=0)
    result = play_match([write_bot("os._exit(1)"), "idle"], games=2, clock=clock)
    assert result.standings[0].forfeits_by_cause == {"disconnect": 2}


@pytest.mark.slow
def test_bot_is_restarted_after_one_crash(write_bot):
    bot = write_bot("if launch_count == 1: os._exit(1)")
    standing = play_match([bot, "idle"], games=10, concurrent=4).standings[0]
    assert standing.forfeits == 4
    assert standing.draws == 6
    assert not standing.withdrawn


@pytest.mark.slow
def test_start_up_time_is_not_charged_to_first_step(write_bot):
    bot = write_bot("print('output must not disturb the protocol')", "time.sleep(2)")
    standing = play_match([bot, "hunter"], games=2, clock=NO_BANK_CLOCK).standings[0]
    assert standing.losses == 2
    assert standing.forfeits == 0


@pytest.mark.slow
def test_start_up_timeout_raises(write_bot):
    bot = write_bot("pass", "time.sleep(1000)")
    with pytest.raises(UserError, match=r"faulty\.py: .* 5 s"):
        play_match([bot, "idle"], clock=Clock(start_up_ms=5000))


@pytest.mark.slow
def test_bot_deadline_applies_per_decision(write_bot):
    bot = write_bot("if view.step == 4: time.sleep(0.05)")
    result = play_match([bot, "hunter"], games=64, clock=NO_BANK_CLOCK)
    assert result.decision_times_s[:, 0].sum() > 3
    assert result.standings[0].forfeits == 0


@pytest.mark.slow
def test_exhausted_time_bank_forfeits_game(write_bot):
    bot = write_bot("if view.step < (1, 5)[view.seat]: time.sleep(0.6)")
    clock = Clock(deadline_ms=200, bank_ms=1500)
    result = play_match([bot, "hunter"], games=2, concurrent=1, clock=clock)
    assert result.forfeited[:, 0].tolist() == [False, True]
    assert result.standings[0].forfeits_by_cause == {"timeout": 1}
    assert "1,500 ms" in result.standings[0].fault
    assert result.decision_times_s[0, 0] > 0.4


@pytest.mark.slow
def test_batch_deadline_is_sum_of_game_deadlines():
    step_counter = itertools.count()

    def make_delayed_replies(game_count):
        if next(step_counter) == 3:
            time.sleep(0.1 * game_count)
        return make_noop_replies(game_count)

    with serve_fake_agent(make_delayed_replies) as address:
        result = play_match([address, "hunter"], games=32, clock=SHORT_CLOCK)
    assert result.decision_times_s[:, 0].sum() > 1.6
    assert not result.forfeited.any()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_arena_suspension_is_not_charged_to_bot(write_bot, tmp_path):
    bot = write_bot("if view.step == 2: (directory / 'acting').touch(); time.sleep(0.3)")
    command = [RTS_EXECUTABLE, "match", bot, "hunter", "--games", "1", "--bank-ms", "500", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as arena:
        wait_until((tmp_path / "acting").exists, timeout_s=120)
        arena.send_signal(signal.SIGSTOP)
        time.sleep(3)  # Longer than the deadline plus the time bank.
        arena.send_signal(signal.SIGCONT)
        assert json.loads(arena.communicate(timeout=60)[0])["agents"][0]["forfeits"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_arena_exit_removes_bot_processes_and_socket(write_bot, tmp_path, signal_number):
    start_child = '(directory / f\'{subprocess.Popen(["sleep", "1000"]).pid}.pid\').touch()'
    bot = write_bot(f"{start_child}; time.sleep(1000)")
    command = [RTS_EXECUTABLE, "match", bot, "idle", "--deadline-ms", "999999"]
    with tempfile.TemporaryDirectory() as socket_root:
        environment = os.environ | {"TMPDIR": socket_root}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as arena:
            try:
                wait_until(lambda: len(list_process_ids(tmp_path)) == 2, timeout_s=120)
                arena.send_signal(signal_number)
                assert "Traceback" not in arena.communicate(timeout=60)[1]
            finally:
                arena.kill()
        assert list(Path(socket_root).glob("rts-*")) == []


@pytest.mark.parametrize(
    "make_responses",
    [make_noop_replies, lambda count: make_noop_replies(1) * max(count, 1)],
    ids=["one_reply", "reply_per_game"],
)
def test_minimal_service_completes_match(make_responses):
    with serve_fake_agent(make_responses) as address:
        assert play_match([address, "idle"], games=6).standings[0].draws == 6


@pytest.mark.parametrize(
    ("make_response", "welcome"),
    [
        (lambda count: make_reply(actions=[FULL_NOOP_ACTION] * (count + 1)), DISCRETE_WELCOME),
        (lambda count: make_reply(), DISCRETE_WELCOME),
        (lambda count: make_reply(actions=[99] * count), DISCRETE_WELCOME),
        (lambda count: DISCRETE_WELCOME, DISCRETE_WELCOME),
        (lambda count: b"\xff\xff not protobuf", DISCRETE_WELCOME),
        (lambda count: make_reply(actions=[FULL_NOOP_ACTION] * count), make_reply()),
        (
            lambda count: make_reply(actions=[FULL_NOOP_ACTION] * count),
            pb.AgentMessage(welcome=pb.Welcome(observation=42)),
        ),
        (lambda count: make_reply(order_counts=[1] * count), ORDERS_WELCOME),
        (lambda count: make_reply(order_counts=[2**31] * count), ORDERS_WELCOME),
        (
            lambda count: make_reply(order_counts=[1] * count, orders=[7, 0, 0, 0] * count),
            ORDERS_WELCOME,
        ),
    ],
    ids=[
        "too many actions",
        "no actions",
        "action out of range",
        "welcome instead of reply",
        "not protobuf",
        "reply instead of welcome",
        "unknown observation",
        "missing orders",
        "order count overflow",
        "unknown verb",
    ],
)
def test_invalid_message_forfeits_all_games(make_response, welcome):
    with serve_fake_agent(lambda count: [make_response(count)], welcome) as address:
        result = play_match([address, "idle"], games=12, concurrent=4)
    assert result.standings[0].forfeits_by_cause == {"illegal reply": 12}


@pytest.mark.slow
def test_stopped_service_forfeits_remaining_games():
    with contextlib.ExitStack() as service_stack:
        address = service_stack.enter_context(serve_fake_agent(make_noop_replies))
        result = play_match(
            [address, "hunter"],
            games=50,
            concurrent=1,
            clock=Clock(start_up_ms=1500),
            on_progress=lambda finished_count: finished_count and service_stack.close(),
        )
    assert result.standings[0].forfeits_by_cause == {"disconnect": 49}
    assert result.standings[0].withdrawn


@pytest.mark.slow
def test_three_player_game_continues_after_forfeit(unresponsive_address):
    agents, scenario = [unresponsive_address, "idle", "hunter"], load_scenario("duel", "oasis")
    standings = play_match(agents, scenario, games=3, clock=SHORT_CLOCK).standings
    assert [standing.wins for standing in standings] == [0, 0, 3]
    assert [standing.forfeits for standing in standings] == [3, 0, 0]


@pytest.mark.slow
def test_winner_receives_opponent_fault_as_ending(unresponsive_address):
    results = []

    class RecordingBot(Bot):
        def act(self, view):
            return None

        def finish(self, result):
            results.append(result)

    play_match([unresponsive_address, BotAgent(RecordingBot)], games=1, clock=SHORT_CLOCK)
    (result,) = results
    assert result.outcome == Outcome.WON
    assert result.ending == Ending.TIMEOUT


def test_simultaneous_faults_forfeit_both_seats():
    with serve_fake_agent(lambda count: [make_reply()]) as address:
        standings = play_match([address, address], games=2).standings
    assert [standing.losses for standing in standings] == [2, 2]
    assert [standing.forfeits for standing in standings] == [2, 2]


def test_address_without_service_raises():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{unused_socket.getsockname()[1]}"
        with pytest.raises(UserError, match=f"{target}.*rts agent serve"):
            play_match([f"grpc://{target}", "idle"])
