"""Synthetic agents and games, for tests that need a store with contents but play nothing."""

from rts_arena.agents.base import Ending
from rts_arena.game import Outcome, load_scenario
from rts_arena.league.leaderboard import compute_leaderboard
from rts_arena.league.store.agents import ADMIN_OWNER, AgentIdentity, register_agent
from rts_arena.league.store.games import insert_rounds
from rts_arena.league.store.records import GameRecord, SeatRecord
from rts_arena.league.store.scenarios import get_or_create_scenario
from rts_arena.league.store.tournaments import create_tournament


def register_fake_agent(store, name, fingerprint="1", owner=ADMIN_OWNER, size_bytes=0, parent=""):
    identity = AgentIdentity(
        "built-in", fingerprint, source="idle", interface=None, size_bytes=size_bytes
    )
    return register_agent(store, name, identity, owner, parent)


def _build_seat_record(agent_id, has_won):
    return SeatRecord(
        agent_id=agent_id,
        outcome=Outcome.WON if has_won else Outcome.LOST,
        rank=1 if has_won else 2,
        forfeit=0,
        connection_failed=False,
        step_count=5,
        decision_time_s=0.25 if has_won else 0.5,
    )


class SyntheticMatch:
    """A stored duel between `agent` and the rating anchor, `random`."""

    def __init__(self, store, name="match", agent_name="agent", owner=ADMIN_OWNER):
        self.store = store
        self.anchor = register_fake_agent(store, "random")
        self.agent = register_fake_agent(store, agent_name)
        self.scenario_id = get_or_create_scenario(store, load_scenario("duel"))
        agent_ids = [self.anchor.id, self.agent.id]
        self.tournament = create_tournament(store, name, owner, self.scenario_id, agent_ids)
        self._round_count = 0

    def build_round(self, seed=1, moves=b"", agent_wins=True):
        """Return the next round of two games. The same agent wins both, from either seat."""
        seats = [
            _build_seat_record(self.anchor.id, has_won=not agent_wins),
            _build_seat_record(self.agent.id, has_won=agent_wins),
        ]
        first_game_number = 2 * self._round_count
        self._round_count += 1
        return [
            GameRecord(
                pairing_index=0,
                game_number=game_number,
                seed=seed,
                ending=Ending.DEFEAT,
                step_count=5,
                duration_s=1.5,
                final_state=bytes([agent_wins]),
                moves=moves,
                seats=game_seats,
            )
            for game_number, game_seats in enumerate([seats, seats[::-1]], first_game_number)
        ]

    def insert_rounds(self, rounds):
        return insert_rounds(self.store, self.tournament, list(rounds))

    def get_rating(self):
        """Return the rating of `agent` in the scenario, or None."""
        ratings = compute_leaderboard(self.store, self.scenario_id, "duel").ratings
        return next((rating for rating in ratings if rating.id == self.agent.id), None)
