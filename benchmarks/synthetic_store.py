"""A store of agents with random strengths, and of simulated games between random pairs."""

import numpy as np

from rts_arena.agents.base import Ending
from rts_arena.arena import LocalArena, Plan
from rts_arena.game import Outcome, load_scenario
from rts_arena.league.store.agents import ADMIN_OWNER, AgentIdentity, register_agent
from rts_arena.league.store.games import insert_rounds
from rts_arena.league.store.records import GameRecord, SeatRecord
from rts_arena.league.store.scenarios import get_or_create_scenario
from rts_arena.league.store.tournaments import close_tournament, create_tournament, open_tournament

TOURNAMENT_NAME = "synthetic"

_ROUNDS_PER_TRANSACTION = 50_000
_STEPS_PER_GAME = 50


class SyntheticStore:
    """Fills the data directory `home` with one finished tournament."""

    def __init__(self, home: str, agent_count: int, game_count: int) -> None:
        self.home = home
        self.arena = LocalArena(home)
        self._rng = np.random.default_rng(0)
        self._round_count = 0
        store = self.arena.store
        identity = AgentIdentity("built-in", fingerprint="1", source="idle", interface=None)
        names = ["random", *(f"agent{index}" for index in range(1, agent_count))]
        with store.begin_write():
            self._agent_ids = [
                register_agent(store, name, identity, ADMIN_OWNER).id for name in names
            ]
        self._strengths = self._rng.normal(0, 2, agent_count)  # Bradley-Terry logits.
        scenario_id = get_or_create_scenario(store, load_scenario("duel"))
        self._tournament = create_tournament(
            store, TOURNAMENT_NAME, ADMIN_OWNER, scenario_id, self._agent_ids
        )
        plan_json = Plan(name=TOURNAMENT_NAME, agents=names, seats=2, games=2).model_dump_json()
        open_tournament(store, self._tournament.id, plan_json, game_count, served=False)
        round_count = game_count // 2
        for start in range(0, round_count, _ROUNDS_PER_TRANSACTION):
            self.add_rounds(min(round_count - start, _ROUNDS_PER_TRANSACTION))
        close_tournament(store, self._tournament.id, "finished")

    def add_rounds(self, round_count: int) -> None:
        rounds = [self._simulate_round() for _ in range(round_count)]
        insert_rounds(self.arena.store, self._tournament, rounds)

    def _simulate_round(self) -> list[GameRecord]:
        self._round_count += 1
        agent_indices = self._rng.choice(len(self._agent_ids), 2, replace=False)
        return [self._simulate_game(agent_indices, rotation) for rotation in range(2)]

    def _simulate_game(self, agent_indices: np.ndarray, rotation: int) -> GameRecord:
        first_strength, second_strength = self._strengths[agent_indices]
        first_won = second_strength - first_strength < self._rng.logistic()
        outcomes = [Outcome.WON, Outcome.LOST] if first_won else [Outcome.LOST, Outcome.WON]
        seats = [
            SeatRecord(
                agent_id=self._agent_ids[agent_index],
                outcome=outcome,
                rank=1 if outcome == Outcome.WON else 2,
                forfeit=0,
                connection_failed=False,
                step_count=_STEPS_PER_GAME,
                decision_time_s=0.0,
            )
            for agent_index, outcome in zip(agent_indices, outcomes, strict=True)
        ]
        return GameRecord(
            pairing_index=0,
            game_number=2 * self._round_count + rotation,
            seed=self._round_count,
            ending=Ending.DEFEAT.value,
            step_count=_STEPS_PER_GAME,
            duration_s=0.1,
            final_state=self._rng.bytes(12),
            moves=self._rng.bytes(100),
            seats=seats[::-1] if rotation else seats,
        )
