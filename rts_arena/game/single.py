"""`Game`: a single game, for scripts, tests and search bots."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rts_arena.game.batch import GameBatch
from rts_arena.game.interface import Observation, get_game_observation
from rts_arena.game.layouts import (
    ORDER_COLUMN_COUNT,
    PLAYER_ROW_DTYPE,
    UNIT_ROW_DTYPE,
    view_as_records,
)
from rts_arena.game.maps import Map
from rts_arena.game.observations.builders import (
    build_spectator_observation,
    build_units_observation,
)
from rts_arena.game.rules import Action, Options, Order
from rts_arena.game.seeds import to_seed_array
from rts_arena.game.state_reconstruction import reconstruct_states


class Game:
    """One game. Actions and orders take effect immediately, and only `advance` runs ticks.

    A `seat` argument is a player slot, from 0.
    """

    def __init__(
        self,
        map: Map | str = "thesis",
        *,
        players: int = 2,
        options: Options | dict[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self.batch = GameBatch(map, [seed], players=players, options=options)

    @classmethod
    def from_observation(cls, observation: Observation, options: Options, seed: int = 0) -> Self:
        """Reconstruct a game from one seat's `units` observation.

        The observation contains neither the random state nor the units' paths. Damage rolls come
        from `seed`, and each walking unit plans a new path to its goal.
        """
        batched = {name: np.asarray(array)[None] for name, array in observation.items()}
        states = reconstruct_states(batched, options, to_seed_array([seed]))
        game = cls.__new__(cls)
        game.batch = GameBatch.from_states(states)
        return game

    def act(self, seat: int, action: Action) -> None:
        """Apply `action` for `seat`."""
        self._check_seat(seat)
        actions = np.full((1, self.batch.players), Action.NO_ACTION)
        actions[0, seat] = action
        self.batch.step(actions, ticks=0)

    def order(self, seat: int, orders: Iterable[Order]) -> None:
        """Give `orders` to the units of `seat`."""
        self._check_seat(seat)
        seat_orders = np.array(list(orders), np.int32).reshape(-1, ORDER_COLUMN_COUNT)
        all_orders = np.zeros((1, self.batch.players, *seat_orders.shape), np.int32)
        all_orders[0, seat] = seat_orders
        self.batch.step(ticks=0, orders=all_orders)

    def select(self, seat: int, x: int, y: int) -> None:
        """Left-click the tile (x, y), which selects the seat's unit there."""
        self.batch.apply_click(0, seat, int(x), int(y), right=False)

    def command(self, seat: int, x: int, y: int) -> None:
        """Right-click the tile (x, y), which commands the selected unit."""
        self.batch.apply_click(0, seat, int(x), int(y), right=True)

    def advance(self, ticks: int = 1) -> None:
        """Run `ticks` ticks, or until the game is over."""
        self.batch.step(ticks=ticks)

    def observe(self, seat: int = 0) -> dict[str, NDArray[Any]]:
        """Return the `units` observation of `seat`."""
        seats = np.array([seat], np.int64)
        visible, indices = self.batch.get_visible_state(self.batch.game_indices, seats)
        return get_game_observation(build_units_observation(visible, indices, seats), 0)

    @property
    def units(self) -> np.recarray[Any, Any]:
        """A copy of the unit table, ignoring fog: `game.units[0].health`, `game.units.x`."""
        return view_as_records(self._observe_as_spectator()["units"], UNIT_ROW_DTYPE)

    @property
    def players(self) -> np.recarray[Any, Any]:
        """A copy of the player table, indexed by seat: `game.players[0].gold`."""
        return view_as_records(self._observe_as_spectator()["players"], PLAYER_ROW_DTYPE)

    @property
    def tick(self) -> int:
        """The number of ticks that have run."""
        return int(self.batch.ticks[0])

    @property
    def over(self) -> bool:
        """Whether the game has terminated."""
        return bool(self.batch.over[0])

    @property
    def winner(self) -> int | None:
        """The seat that won, or None if the game is in progress or was drawn."""
        undefeated_seats = np.flatnonzero(self.players.defeated == 0)
        return int(undefeated_seats[0]) if self.over and len(undefeated_seats) else None

    def copy(self) -> Self:
        """Return an independent copy of the game, including its random state."""
        clone = copy.copy(self)
        clone.batch = self.batch.copy()
        return clone

    def restore(self, saved: Self) -> None:
        """Restore the state from `saved`, a result of `copy()`. `saved` can be restored again."""
        self.batch = saved.batch.copy()

    def _observe_as_spectator(self) -> dict[str, NDArray[Any]]:
        observation = build_spectator_observation(self.batch, self.batch.game_indices)
        return get_game_observation(observation, 0)

    def _check_seat(self, seat: int) -> None:
        if not 0 <= seat < self.batch.players:
            raise IndexError(f"seat must be from 0 to {self.batch.players - 1}, got {seat}")
