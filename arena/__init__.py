"""Matches, tournaments, live games and the arena server. This package never imports torch."""

from rts_arena.agents.time_control import Clock
from rts_arena.arena.grpc.client import ArenaClient
from rts_arena.arena.interface import Arena
from rts_arena.arena.local import LocalArena
from rts_arena.arena.match import evaluate_agent, play_match
from rts_arena.arena.replay import Replay
from rts_arena.arena.results import Evaluation, MatchResult, Standing
from rts_arena.arena.sprt import Sprt
from rts_arena.arena.tournaments.plan import Plan

__all__ = [
    "Arena",
    "ArenaClient",
    "Clock",
    "Evaluation",
    "LocalArena",
    "MatchResult",
    "Plan",
    "Replay",
    "Sprt",
    "Standing",
    "evaluate_agent",
    "open_arena",
    "play_match",
]


def open_arena(address: str | None = None, token: str | None = None) -> Arena:
    """Return a client of the server at `address` (host:port), or by default the local arena."""
    return ArenaClient(address, token) if address else LocalArena()
