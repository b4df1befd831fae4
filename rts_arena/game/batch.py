"""`GameBatch`: many games of the same map size, advanced together by compiled kernels."""

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.engine import kernels
from rts_arena.game.engine.state import GAME_DTYPE, Indices, States, get_state_dtype
from rts_arena.game.layouts import ORDER_COLUMN_COUNT
from rts_arena.game.maps import Map, load_map
from rts_arena.game.observations.fog import apply_fog
from rts_arena.game.rules import (
    BUILD_MENUS,
    MAX_PLAYERS,
    MAX_TICKS,
    NONE,
    RESOURCE_PER_TILE,
    RESOURCE_TERRAINS,
    Action,
    Options,
)
from rts_arena.game.seeds import to_seed_array

_EMPTY_STATES: States = np.zeros((0, 0), np.uint8)
_INITIAL_SLOT_COUNT = 2 * MAX_PLAYERS
# Each random action can create a unit, so this bounds the slots that one kernel call needs.
_MAX_RANDOM_TICKS_PER_CALL = _INITIAL_SLOT_COUNT
_MIN_GAMES_PER_THREAD = 16  # With fewer, the dispatch to a thread costs more than it saves.


def create_blank_states(
    terrain: NDArray[np.uint8], player_count: int, options: Options, slot_count: int
) -> States:
    """Return states [games, bytes] for `terrain` [games, height, width], with no units yet."""
    game_count, height, width = terrain.shape
    dtype = get_state_dtype(width, height, slot_count)
    states = np.zeros((game_count, dtype.itemsize), np.uint8)
    records = states.view(dtype)[:, 0]
    game, players, tiles = records["game"], records["players"], records["tiles"]
    game["width"], game["height"], game["player_count"] = width, height, player_count
    game["slot_count"], game["slot_bytes"] = slot_count, records["units"].itemsize
    game["slots_offset"] = dtype.itemsize - slot_count * records["units"].itemsize
    game["tick_limit"] = MAX_TICKS
    for name in Options.model_fields.keys() & (GAME_DTYPE.names or ()):
        game[name] = getattr(options, name)
    for producer_kind in BUILD_MENUS:
        menu = options.get_build_menu(producer_kind)
        game["build_menus"][:, producer_kind, : len(menu)] = menu
    for name in ("gold", "lumber", "stone", "food"):
        players[name] = getattr(options, f"start_{name}")
    players["selected"] = NONE
    tiles["terrain"] = tiles["initial_terrain"] = terrain
    for resource in RESOURCE_TERRAINS:
        has_resource = (terrain == resource.value).reshape(game_count, -1)
        game["first_resource_rows"][:, resource] = np.where(
            has_resource.any(axis=1), has_resource.argmax(axis=1) // width, height
        )
    return states


def create_initial_state(
    game_map: Map, player_count: int, options: Options, tick_limit: int
) -> States:
    """Return the state [1, bytes] of a game on `game_map` at tick 0."""
    game_map.check_spawn_points(player_count, options)
    slot_count = _INITIAL_SLOT_COUNT + player_count * options.extra_peasants
    states = create_blank_states(game_map.terrain[None], player_count, options, slot_count)
    record = states.view(get_state_dtype(game_map.width, game_map.height, slot_count))[0, 0]
    record["tiles"]["resources"] = np.isin(game_map.terrain, RESOURCE_TERRAINS) * RESOURCE_PER_TILE
    record["game"]["spawns"][:player_count] = game_map.spawns[:player_count]
    record["game"]["tick_limit"] = tick_limit
    kernels.initialize_game(states, options.start_town_hall, options.extra_peasants)
    return states


@functools.cache
def _get_thread_pool(thread_count: int) -> ThreadPoolExecutor:
    """Return a shared pool of `thread_count - 1` threads. The calling thread also runs a chunk."""
    return ThreadPoolExecutor(thread_count - 1, thread_name_prefix="rts-games")


def _run_on_threads(
    kernel: Callable[..., Any], per_game: Sequence[Any], shared: Sequence[Any], thread_count: int
) -> int:
    game_count = len(per_game[0])
    if game_count < _MIN_GAMES_PER_THREAD * thread_count:
        return kernel(*per_game, *shared) or 0
    chunk_size = -(-game_count // thread_count)

    def run_chunk(start: int) -> int:
        return kernel(*(array[start : start + chunk_size] for array in per_game), *shared) or 0

    other_starts = range(chunk_size, game_count, chunk_size)
    other_results = _get_thread_pool(thread_count).map(run_chunk, other_starts)
    return max(run_chunk(0), *other_results)


class GameBatch:
    """One game for each of `seeds`. A game's result does not depend on the rest of the batch.

    The number of units is unlimited: unit slots are added to all games before any game runs out.

    Attributes:
        game_indices: [games]: the indices of all the games, from 0.
        states: [games, bytes]: the engine's state, reallocated when unit slots are added.
        actions: [games, players]: the `Action` that each seat takes in the next `advance_games`.
        max_unit_count: The largest number of units that any of the games has had.
    """

    def __init__(
        self,
        map: Map | str,
        seeds: ArrayLike,
        *,
        players: int = 2,
        options: Options | dict[str, Any] | None = None,
        tick_limit: int = MAX_TICKS,
        threads: int = 1,
    ) -> None:
        if not 1 <= tick_limit <= MAX_TICKS:
            raise UserError(f"tick_limit must be from 1 to {MAX_TICKS:,}, got {tick_limit}")
        seeds = to_seed_array(seeds)
        game_map = map if isinstance(map, Map) else load_map(map)
        if threads < 1:
            raise UserError(f"threads must be at least 1, got {threads}")
        with convert_validation_errors("options: "):
            options = Options.model_validate(options or {})
        initial_state = create_initial_state(game_map, players, options, tick_limit)
        self._initialize(np.repeat(initial_state, len(seeds), axis=0), initial_state, threads)
        self.reset_games(self.game_indices, seeds)

    @classmethod
    def from_states(cls, states: States) -> Self:
        """Return a batch that continues from `states` [games, bytes]."""
        batch = cls.__new__(cls)
        batch._initialize(states, initial_states=states, threads=1)
        return batch

    def _initialize(self, states: States, initial_states: States, threads: int) -> None:
        headers = initial_states[:, : GAME_DTYPE.itemsize].view(GAME_DTYPE)[:, 0]
        header, game_count = headers[0], len(states)
        self.height, self.width = int(header["height"]), int(header["width"])
        self.players = int(header["player_count"])
        self.fog = bool(header["fog"])
        self.threads = threads
        self.game_indices = np.arange(game_count, dtype=np.int64)
        self.states = states
        self.actions = np.full((game_count, self.players), Action.NO_ACTION, np.int8)
        self.max_unit_count = int(headers["unit_count"].max())
        self._initial_states = initial_states
        self._fog_buffer = _EMPTY_STATES
        self._slot_count = int(header["slot_count"])
        self._dtype = get_state_dtype(self.width, self.height, self._slot_count)
        self._empty_orders = np.zeros((game_count, self.players, 0, ORDER_COLUMN_COUNT), np.int32)
        self._random_actions = np.array([Action.NO_ACTION], np.int8)
        self._random_seat_bits = self._random_seat_count = 0

    def __len__(self) -> int:
        return len(self.game_indices)

    @property
    def records(self) -> NDArray[np.void]:
        """[games]: a writable view of `states`, with the dtype of `get_state_dtype`."""
        return self.states.view(self._dtype)[:, 0]

    @property
    def ticks(self) -> NDArray[np.int32]:
        """[games]: the number of ticks that each game has run."""
        return np.array(self.records["game"]["tick"])

    @property
    def over(self) -> NDArray[np.bool_]:
        """[games]: whether each game has terminated. Reaching `tick_limit` does not count."""
        return np.array(self.records["game"]["over"])

    def get_visible_state(self, game_indices: Indices, seats: Indices) -> tuple[GameBatch, Indices]:
        """Return a batch, and indices into it, whose states hold only what each seat can see.

        Without fog, the result is `self` and `game_indices`. With fog, the next call overwrites the
        returned states, because allocating a new buffer would cost more than filling it.
        """
        if not self.fog:
            return self, game_indices
        game_count, state_size = len(game_indices), self.states.shape[1]
        if len(self._fog_buffer) < game_count or self._fog_buffer.shape[1] != state_size:
            self._fog_buffer = np.empty((game_count, state_size), np.uint8)
        visible = copy.copy(self)
        visible.states = self._fog_buffer[:game_count]
        kernel = self.parallelize(apply_fog, 3)  # 3 per-game arrays.
        kernel(game_indices, seats, visible.states, self.states)
        return visible, np.arange(game_count)

    def get_gathered_resources(self, game_indices: Indices, seats: Indices) -> NDArray[np.int32]:
        """Return the total gold, lumber and stone that each of `seats` has harvested."""
        players = self.records["players"][game_indices, seats]
        return np.array(sum(players[f"gathered_{name}"] for name in ("gold", "lumber", "stone")))

    def set_random_seats(self, seats: Iterable[int], actions: Sequence[Action]) -> None:
        """Make `seats` take one of `actions` at random before every tick."""
        self._random_seat_bits = sum(1 << seat for seat in set(seats))
        self._random_seat_count = self._random_seat_bits.bit_count()
        self._random_actions = np.array([Action(action) for action in actions], np.int8)

    def reset_games(self, game_indices: ArrayLike, seeds: ArrayLike) -> None:
        """Start a new game at each of `game_indices`, with the corresponding seed."""
        game_indices, seeds = np.ascontiguousarray(game_indices, np.int64), to_seed_array(seeds)
        if game_indices.shape != seeds.shape:
            raise UserError(f"expected {len(game_indices)} seeds, one per game, got {len(seeds)}")
        kernels.reset_games(game_indices, seeds, self.states, self._initial_states)
        self.actions[game_indices] = Action.NO_ACTION

    def step(
        self, actions: ArrayLike | None = None, ticks: int = 1, orders: ArrayLike | None = None
    ) -> None:
        """Apply each seat's action and orders, then run `ticks` ticks.

        The seats are processed in a seeded random order.

        Args:
            actions: [games, players] of `Action`.
            ticks: The number of ticks to run afterwards.
            orders: [games, players, max_orders, order_fields] of `Order`, padded with zeros.
        """
        if not isinstance(ticks, int | np.integer) or not 0 <= ticks <= MAX_TICKS:
            raise UserError(f"ticks must be an integer from 0 to {MAX_TICKS:,}, got {ticks}")
        if orders is not None:
            orders = np.array(orders, np.int32, order="C")
            if orders.shape[:2] + orders.shape[3:] != (*self.actions.shape, ORDER_COLUMN_COUNT):
                raise UserError(
                    f"orders must have shape [{len(self)}, {self.players}, max_orders, 4], "
                    f"got {list(orders.shape)}"
                )
        if actions is not None:
            actions = np.asarray(actions)
            if actions.shape != self.actions.shape or actions.dtype.kind not in "iu":
                raise UserError(
                    f"actions must be integers of shape {list(self.actions.shape)}, "
                    f"got {actions.dtype} of shape {list(actions.shape)}"
                )
            if not kernels.copy_valid_actions(actions.astype(np.int64, "C"), self.actions):
                action = int(np.setdiff1d(actions, list(Action))[0])
                raise UserError(
                    f"an action must be from {min(Action):d} to {max(Action):d}, got {action}",
                    value=action,
                )
        self.advance_games(self.game_indices, int(ticks), orders)

    def advance_games(
        self,
        game_indices: Indices,
        tick_count: int,
        orders: NDArray[np.int32] | None = None,
        starts_step: bool = False,
    ) -> None:
        """Apply and clear `self.actions` and `orders`, then run ticks. Nothing is validated.

        Args:
            game_indices: The games to advance.
            tick_count: The number of ticks to run.
            orders: [games, players, max_orders, order_fields], for all the games of the batch.
            starts_step: Whether to save the players' records first. Rewards are computed from the
                changes since they were saved.
        """
        random_seat_count = self._random_seat_count
        if random_seat_count and tick_count > _MAX_RANDOM_TICKS_PER_CALL:
            for start in range(0, tick_count, _MAX_RANDOM_TICKS_PER_CALL):
                chunk_size = min(tick_count - start, _MAX_RANDOM_TICKS_PER_CALL)
                self.advance_games(game_indices, chunk_size, orders, starts_step and start == 0)
            return
        # Each action creates at most one unit, and orders create at most one per existing unit.
        required_slots = self.max_unit_count + self.players + random_seat_count * tick_count
        if orders is not None:
            required_slots += self.max_unit_count
        if required_slots > self._slot_count:
            self._resize_unit_slots(required_slots + required_slots // 2)
        kernel = self.parallelize(kernels.advance_games, 1)  # 1 per-game array.
        unit_count = kernel(
            game_indices,
            self.states,
            self.actions,
            self._empty_orders if orders is None else orders,
            self._random_actions,
            self._random_seat_bits,
            tick_count,
            starts_step,
        )
        if unit_count > self.max_unit_count:
            self.max_unit_count = unit_count

    def apply_click(self, game_index: int, seat: int, x: int, y: int, right: bool) -> None:
        """Select the tile (x, y), or if `right` is true, command the selected unit to it."""
        kernels.apply_click(self.states, game_index, seat, x, y, right)

    def resign_seats(self, game_indices: Indices, seats: Indices) -> None:
        """Defeat the seats. They lose even if no other player remains."""
        kernels.resign_seats(game_indices, seats, self.states)

    def parallelize(self, kernel: Callable[..., Any], per_game_count: int) -> Callable[..., Any]:
        """Return `kernel`, wrapped to run on `self.threads` threads if that is more than 1.

        The kernel's first `per_game_count` arguments are arrays that are split along axis 0, and
        its other arguments are shared. Integer results are reduced to their maximum. Callers pass
        `per_game_count` by position, because a keyword measurably slows a single environment.
        """
        if self.threads == 1:
            return kernel
        return lambda *arguments: _run_on_threads(
            kernel, arguments[:per_game_count], arguments[per_game_count:], self.threads
        )

    def _resize_unit_slots(self, slot_count: int) -> None:
        self._slot_count = slot_count
        self._dtype = get_state_dtype(self.width, self.height, slot_count)
        states = np.zeros((len(self), self._dtype.itemsize), np.uint8)
        states[:, : self.states.shape[1]] = self.states
        self.states = states
        self.records["game"]["slot_count"] = slot_count

    def copy(self) -> Self:
        """Return an independent copy of the batch, including its random state."""
        clone = copy.copy(self)
        clone.states, clone.actions = self.states.copy(), self.actions.copy()
        clone._fog_buffer = _EMPTY_STATES
        return clone

    def restore(self, saved: Self) -> None:
        """Restore the state from `saved`, a result of `copy()`. `saved` can be restored again."""
        vars(self).update(vars(saved.copy()))
