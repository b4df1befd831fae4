"""Replays: the scenario, seed and moves from which the engine simulates a game again.

`moves` is the zlib compression of two arrays:

1. int8 [steps, players]: an `Action`, `RESIGN`, or `MACRO_OFFSET` plus a `Macro`.
2. little-endian int32 [order_fields, orders]. The 6 fields are the step index, the seat, and the
   order's verb and three arguments. Orders are sorted by step and seat, and include those that
   macros generated. They are stored by field because that compresses better.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from rts_arena.arena.game_observer import ObserverFactory, StartedGames, attach_observers
from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.common.files import read_text_file, write_atomically
from rts_arena.game.backends.protocols import Controller
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import StepObserver
from rts_arena.game.envs.types import SeatGroup
from rts_arena.game.interface import (
    MAX_ORDERS,
    ActionSetName,
    Interface,
    Observation,
    get_game_observation,
)
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, Macro, Status
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.rules import MAX_PLAYERS, RULES_VERSION, Action, Verb
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import build_scenario
from rts_arena.game.stepping import MACRO_ACTION_COLUMN, MACRO_ENABLED_COLUMN, ScenarioBatch
from rts_arena.game.versions import VersionHeader

FORMAT_VERSION = 1
SUFFIX = ".replay"
MAX_STEPS = 100_000
MAX_FILE_BYTES = 60 * 10**6
RESIGN = 0
MACRO_OFFSET = Action.NO_ACTION.value + 1

_MACRO_INTERFACE = Interface(observation=None, actions="macro")
_MAX_MOVES_BYTES = 256 * 10**6
_INITIAL_STEP_CAPACITY = 256
_ORDER_DTYPE: np.dtype[Any] = np.dtype(("<i4", 2 + ORDER_COLUMN_COUNT))


class CorruptReplayError(UserError):
    """The moves of a replay are invalid, or do not lead to its final state."""


class ReplayData(NamedTuple):
    """The parts of a `Replay` that are recorded during the game."""

    final_state: bytes
    moves: bytes


def validate_step_limit(max_steps: int) -> None:
    """Raise `UserError` if games of up to `max_steps` steps are too long to store as replays."""
    if max_steps > MAX_STEPS:
        raise UserError(
            f"max_steps must be at most {MAX_STEPS:,} for stored games, got {max_steps:,}",
            value=max_steps,
        )


def hash_final_states(batch: ScenarioBatch, game_indices: Indices) -> list[bytes]:
    """Hash each game's `units` observation, whose layout is stable across engine versions."""
    observation = build_spectator_observation(batch, game_indices)
    unit_counts = observation["status"][:, Status.UNIT_COUNT].tolist()
    fixed_size_bytes = np.hstack(
        [
            observation[name].reshape(len(game_indices), -1).view(np.uint8)
            for name in ("players", "terrain", "resources", "status")
        ]
    )
    games = zip(observation["units"], unit_counts, fixed_size_bytes, strict=True)
    return [
        hashlib.blake2b(units[:unit_count].tobytes() + suffix.tobytes(), digest_size=12).digest()
        for units, unit_count, suffix in games
    ]


class ReplayRecorder(StepObserver):
    """Records the moves of all the games in an environment."""

    def __init__(self, env: MultiAgentVectorEnv) -> None:
        self._env, self._batch = env, env.game_batch
        player_count = self._batch.players
        self._actions = np.zeros((env.num_envs, _INITIAL_STEP_CAPACITY, player_count), np.int8)
        self._is_resigning = np.zeros((env.num_envs, player_count), np.bool_)
        self._orders: dict[int, bytearray] = defaultdict(bytearray)
        """By game index, rows of `_ORDER_DTYPE`."""

    def on_reset(self, game_indices: Indices) -> None:
        self._is_resigning[game_indices] = False
        for game_index in game_indices.tolist():
            self._orders.pop(game_index, None)

    def on_resign(self, game_indices: Indices, seats: Indices) -> None:
        self._is_resigning[game_indices, seats] = True

    def after_actions(self, game_indices: Indices) -> None:
        step_indices = self._env.step_counts[game_indices]
        if step_indices.max(initial=0) >= self._actions.shape[1]:
            self._actions = np.concatenate([self._actions, self._actions], axis=1)
        actions = self._batch.actions[game_indices]
        uses_macros = self._batch.macro_states[game_indices, :, MACRO_ENABLED_COLUMN]
        if uses_macros.any():
            macros = self._batch.macro_states[game_indices, :, MACRO_ACTION_COLUMN]
            actions = np.where(uses_macros, MACRO_OFFSET + macros, actions)
        if self._is_resigning.any():
            actions[self._is_resigning[game_indices]] = RESIGN
            self._is_resigning[game_indices] = False
        self._actions[game_indices, step_indices] = actions
        if self._batch.orders.size:
            self._record_orders(game_indices, step_indices)

    def _record_orders(self, game_indices: Indices, step_indices: Indices) -> None:
        orders = self._batch.orders[game_indices]
        verbs = orders[..., 0]  # Padding has the verb 0.
        rows, seats, order_indices = np.nonzero(verbs)
        table = np.column_stack([step_indices[rows], seats, orders[rows, seats, order_indices]])
        data = table.astype("<i4").tobytes()
        offsets = (rows.searchsorted(np.arange(len(orders) + 1)) * _ORDER_DTYPE.itemsize).tolist()
        for game_index, start, end in zip(
            game_indices.tolist(), offsets, offsets[1:], strict=False
        ):
            if start < end:
                self._orders[game_index] += data[start:end]

    def pop_replays(self, game_indices: Indices) -> tuple[ReplayData, ...]:
        """Return the recordings of the finished games at `game_indices`, and free their orders."""
        final_states = hash_final_states(self._batch, game_indices)
        moves = map(self._pop_moves, game_indices.tolist())
        return tuple(map(ReplayData, final_states, moves, strict=True))

    def _pop_moves(self, game_index: int) -> bytes:
        actions = self._actions[game_index, : self._env.step_counts[game_index]]
        orders = np.frombuffer(self._orders.pop(game_index, b""), _ORDER_DTYPE)
        return zlib.compress(actions.tobytes() + orders.T.tobytes())


class Replay(BaseModel):
    """A recorded game. A replay file is this model as JSON."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="base64", val_json_bytes="base64"
    )

    format_version: int = FORMAT_VERSION
    rules_version: int = RULES_VERSION
    scenario: ScenarioConfig
    players: list[Annotated[str, Field(max_length=5000)]] = Field(max_length=MAX_PLAYERS)
    """Names, by seat."""
    result: str = Field(max_length=50_000)
    """A description of the result, for display only."""
    seed: int = Field(ge=0, lt=2**64)
    steps: int = Field(ge=1, le=MAX_STEPS)
    """The number of steps."""
    final_state: bytes
    """See `hash_final_states`."""
    moves: bytes
    """See the module docstring."""

    @classmethod
    def parse(cls, text: str | bytes, source: object = "the replay") -> Self:
        """Parse the contents of a replay file. `source` names the file in error messages."""
        with convert_validation_errors(f"{source} is corrupt or is not a replay: "):
            VersionHeader.check_supported(text, FORMAT_VERSION, str(source))
            return cls.model_validate_json(text)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read the replay file at `path`."""
        return cls.parse(read_text_file(Path(path).expanduser(), MAX_FILE_BYTES), path)

    def save(self, path: str | Path) -> None:
        """Write the replay to `path`, keeping a backup of any existing file."""
        text = self.model_dump_json() + "\n"
        write_atomically(Path(path).expanduser(), text.encode(), backup=True)

    def scenes(self, every: int = 1) -> Iterator[Observation]:
        """Yield the `units` observation once per `every` steps, and at the end of the game.

        Raises:
            CorruptReplayError: If the moves are invalid, or do not lead to `final_state`.
        """
        for step_index, batch in enumerate(self.resimulate()):
            if step_index % every == 0 or step_index == self.steps:
                observation = build_spectator_observation(batch, batch.game_indices)
                yield get_game_observation(observation, 0)

    def resimulate(
        self, observer: ObserverFactory | None = None, seat: int = 0
    ) -> Iterator[ScenarioBatch]:
        """Yield the same one-game batch before each step, and at the end.

        Args:
            observer: Creates an observer of the simulated game.
            seat: The only seat that is passed to the observer's `on_games_started`.

        Raises:
            CorruptReplayError: If the moves are invalid, or do not lead to `final_state`. The
                final state is checked before the last batch is yielded.
        """
        env = MultiAgentVectorEnv(build_scenario(self.scenario), 1)
        batch, game_indices = env.game_batch, env.game_indices
        actions, orders = self._decode_moves(batch.players)
        macro_controller = env.create_controller(_MACRO_INTERFACE)
        seeds = np.array([self.seed], np.uint64)
        game_observers = attach_observers(env, [observer] if observer else [])
        env.reset_games(game_indices, seeds)
        for game_observer in game_observers:
            game_observer.on_games_started(
                StartedGames(
                    game_indices,
                    pairing_indices=np.zeros(1, np.int64),
                    game_numbers=np.zeros(1, np.int64),
                    seeds=seeds,
                    seats=np.array([[seat]]),
                )
            )
        offsets = orders[:, 0].searchsorted(np.arange(self.steps + 1)).tolist()
        for step_index, step_actions in enumerate(actions.astype(np.int64)):
            yield batch
            env.begin_step(game_indices)
            step_orders = orders[offsets[step_index] : offsets[step_index + 1]]
            _submit_moves(env, macro_controller, step_actions, step_orders)
            env.finish_step(game_indices)
        if hash_final_states(batch, game_indices) != [self.final_state]:
            raise CorruptReplayError("the replay is corrupt: its moves do not reach final_state")
        yield batch

    def run_observer(self, observer: ObserverFactory, seat: int = 0) -> None:
        """Simulate the whole game for `observer`; see `resimulate`."""
        for _ in self.resimulate(observer, seat):
            pass

    def infer_action_set(self, seat: int) -> ActionSetName:
        """Return the action set that `seat` used, as inferred from its moves."""
        actions, _ = self._decode_moves(len(self.players))
        if (actions[:, seat] >= MACRO_OFFSET).any():
            return "macro"
        return "orders" if np.isin(actions[:, seat], (RESIGN, Action.NO_ACTION)).all() else "full"

    def _decode_moves(self, player_count: int) -> tuple[NDArray[np.int8], NDArray[Any]]:
        """Return actions [steps, players] and orders [orders, order_fields].

        The engine does not check its input, so every value that it indexes with is validated here.
        """
        if len(self.players) != player_count:
            raise CorruptReplayError(
                f"the replay is corrupt: expected {player_count} players, got {len(self.players)}"
            )
        try:
            data = zlib.decompressobj().decompress(self.moves, _MAX_MOVES_BYTES)
            actions = np.frombuffer(data, np.int8, self.steps * player_count)
            orders = np.frombuffer(data[actions.size :], "<i4").reshape(*_ORDER_DTYPE.shape, -1).T
        except (zlib.error, ValueError) as error:
            raise CorruptReplayError("the replay is corrupt: moves cannot be decoded") from error
        index_fields = orders[:, :3]  # The step index, the seat and the verb.
        max_values = self.steps - 1, player_count - 1, max(Verb)
        sort_keys = orders[:, 0].astype(np.int64) * player_count + orders[:, 1]
        if not (
            actions.min() >= RESIGN
            and actions.max() < MACRO_OFFSET + len(Macro)
            and ((index_fields >= 0) & (index_fields <= max_values)).all()
            and (np.diff(sort_keys) >= 0).all()
            and np.bincount(sort_keys).max(initial=0) <= MAX_ORDERS
        ):
            raise CorruptReplayError("the replay is corrupt: moves has an invalid action or order")
        return actions.reshape(-1, player_count), orders


def _submit_moves(
    env: MultiAgentVectorEnv,
    macro_controller: Controller,
    actions: NDArray[np.int64],
    orders: NDArray[Any],
) -> None:
    """Submit one step's `actions` [players] and `orders` [orders, order_fields] to game 0."""
    batch = env.game_batch
    # A seat that resigns submits no macro.
    batch.macro_states[0, :, MACRO_ACTION_COLUMN] = Macro.NO_ACTION
    if len(macro_seats := np.flatnonzero(actions >= MACRO_OFFSET)):
        # This only updates the macro state. The recorded orders replace the generated ones.
        group = SeatGroup(macro_controller, np.zeros_like(macro_seats), macro_seats)
        env.submit_actions(group, actions[macro_seats] - MACRO_OFFSET)
        batch.orders[:] = 0
    if len(resigning_seats := np.flatnonzero(actions == RESIGN)):
        env.resign_seats(np.zeros_like(resigning_seats), resigning_seats)
    is_primitive = (actions != RESIGN) & (actions < MACRO_OFFSET)
    batch.actions[0] = np.where(is_primitive, actions, Action.NO_ACTION)
    order_seats = orders[:, 1]
    for seat in set(order_seats.tolist()):
        seat_orders = orders[None, order_seats == seat, 2:]
        batch.queue_orders(env.game_indices, np.array([seat]), seat_orders)
