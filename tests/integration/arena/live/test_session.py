import json

import pytest

from rts_arena.arena import Clock
from rts_arena.arena.live.commands import ControlCommand, SetSpeedCommand
from rts_arena.arena.live.config import LiveGameConfig, SeatConfig
from rts_arena.arena.live.session import LiveSession
from rts_arena.league.store.agents import ADMIN_OWNER

JOIN_TIMEOUT_S = 120
SPECTATOR_SEAT = None


def create_session(arena, is_owner_revoked=lambda: False):
    """Return a session for a duel between two bots, without starting it."""
    names = "hunter", "idle"
    config = LiveGameConfig(scenario="duel", seats=[SeatConfig(agent=name) for name in names])
    scenario, manager = config.load_scenario(arena.store, len(names)), arena.agent_manager
    agents = [manager.resolve_agent(name, scenario, Clock(), trusted=False) for name in names]
    return LiveSession(manager, config, scenario, agents, ADMIN_OWNER, is_owner_revoked)


def run_session(session):
    session.start()
    session.join(JOIN_TIMEOUT_S)


@pytest.mark.slow
def test_finished_session_stores_game_with_valid_replay(arena):
    session = create_session(arena)
    session.timer.enable_fast_forward()
    run_session(session)
    (game,) = arena.games()
    assert session.state == "over"
    assert json.loads(session.broadcaster.get_message(SPECTATOR_SEAT))["result"]["id"] == game.id
    assert len(list(arena.replay(game.id).scenes())) == game.steps + 1


def test_session_is_cancelled_when_owner_token_is_revoked(arena):
    session = create_session(arena, is_owner_revoked=lambda: True)
    run_session(session)
    assert session.state == "failed"
    assert arena.games() == []


def test_resign_before_resume_cancels_session(arena):
    session = create_session(arena)
    session.handle_command(SPECTATOR_SEAT, ControlCommand(type="resign"))
    run_session(session)
    assert session.state == "failed"
    assert arena.games() == []


def test_handle_command_notifies_subscriber_of_new_speed(arena):
    session, speeds = create_session(arena), []

    def record_speed():
        speeds.append(json.loads(session.broadcaster.get_message(SPECTATOR_SEAT))["speed"])

    with session.subscribe(SPECTATOR_SEAT, record_speed):
        session.handle_command(SPECTATOR_SEAT, SetSpeedCommand(speed=4))
    assert speeds == [1, 4]
