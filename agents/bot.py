"""`Bot`, which plays a single game, and `BotAgent`, which runs one bot per game of a batch."""

import inspect
import operator
import sys
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Result, SequentialAgent, Start, Step
from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.interface import (
    ACTION_SPECS,
    DISCRETE_ACTIONS,
    MAX_ORDERS,
    ActionSetName,
    Interface,
    ObservationName,
    Reward,
    get_game_observation,
)
from rts_arena.game.layouts import (
    ORDER_COLUMN_COUNT,
    PLAYER_ROW_DTYPE,
    UNIT_ROW_DTYPE,
    view_as_records,
)
from rts_arena.game.rules import NONE, Action, Order
from rts_arena.game.scenarios import Scenario

if TYPE_CHECKING:
    from rts_arena.game.single import Game

BOT_FAILED = -(2**31)
"""The action of a bot that failed. It is illegal both as an action index and as an order verb."""


class Bot(ABC):
    """Base class for bots: subclass it and implement `act`. Each game gets a new instance."""

    observation: ClassVar[ObservationName | None] = "units"
    actions: ClassVar[ActionSetName | None] = "orders"
    reward: ClassVar[Reward | None] = None
    """`observation`, `actions` and `reward` are the fields of the bot's `Interface`."""
    version: ClassVar[str] = ""
    """Change this when the bot's behavior changes but its code does not, as with new weights."""

    @abstractmethod
    def act(self, view: View) -> Iterable[Order] | Action | int | None:
        """Return or yield orders; for a discrete action set, return an index or an `Action`.

        None is the no-op.
        """

    def finish(self, result: Result) -> None:
        """Receive the `result` when the game ends."""


class _BotGame:
    """The state of one running game. The bot is constructed at the first step."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.bot: Bot | None = None

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.start.seed)


class View:
    """A bot's input for one step. The unit and player tables need the `units` observation."""

    def __init__(self, game: _BotGame, step: Step, batch_index: int) -> None:
        self._game = game
        self._step = step
        self._batch_index = batch_index

    @property
    def seat(self) -> int:
        """The bot's player slot in this game, from 0."""
        return self._game.start.seat

    @property
    def scenario(self) -> Scenario:
        return self._game.start.scenario

    @property
    def rng(self) -> np.random.Generator:
        """This game's seeded generator. A bot with no other randomness is reproducible."""
        return self._game.rng

    @property
    def step(self) -> int:
        """The step index within this game, from 0."""
        return int(self._step.numbers[self._batch_index])

    @property
    def reward(self) -> float:
        """The reward for the previous step."""
        return float(self._step.rewards[self._batch_index])

    @property
    def mask(self) -> NDArray[np.bool_]:
        """The action mask [action_count] of a discrete set: True where an action has an effect."""
        mask: NDArray[np.bool_] = self._step.masks[self._batch_index]
        return mask

    @cached_property
    def observation(self) -> dict[str, NDArray[Any]]:
        """The observation arrays by name. They are copies, which the bot may store or modify."""
        arrays = get_game_observation(self._step.observation, self._batch_index)
        return {name: array.copy() for name, array in arrays.items()}

    @cached_property
    def units(self) -> np.recarray[Any, Any]:
        """All units, in id order: `for unit in view.units`, or `view.units.health`."""
        return view_as_records(self.observation["units"], UNIT_ROW_DTYPE)

    @cached_property
    def mine(self) -> np.recarray[Any, Any]:
        """This seat's units that are on the map."""
        return self._select_units_on_map(friendly=True)

    @cached_property
    def theirs(self) -> np.recarray[Any, Any]:
        """The enemy units that are on the map."""
        return self._select_units_on_map(friendly=False)

    def _select_units_on_map(self, friendly: bool) -> np.recarray[Any, Any]:
        table = self.observation["units"]
        units = table.view(UNIT_ROW_DTYPE)[:, 0]
        selected = ((units["owner"] == self.seat) == friendly) & (units["x"] != NONE)
        return view_as_records(table[selected], UNIT_ROW_DTYPE)

    @cached_property
    def players(self) -> np.recarray[Any, Any]:
        """Resources and statistics, indexed by seat."""
        return view_as_records(self.observation["players"], PLAYER_ROW_DTYPE)

    @property
    def me(self) -> Any:
        """This seat's row of `players`: `view.me.gold`."""
        return self.players[self.seat]

    @property
    def terrain(self) -> NDArray[np.uint8]:
        """`Terrain` codes, indexed by [y, x]."""
        return self.observation["terrain"]

    def simulate(self) -> Game:
        """Return an independent `Game` in the observed state, for lookahead search."""
        from rts_arena.game.single import Game  # Numba is slow to import, and few bots need it.

        seed = int(self.rng.integers(2**63))
        return Game.from_observation(self.observation, self.scenario.options, seed)


class BotAgent(SequentialAgent):
    """Runs one `Bot` instance per game. An exception in a bot forfeits only that game."""

    def __init__(self, bot: type[Bot]) -> None:
        self._bot_class = bot
        self._games: dict[int, _BotGame] = {}
        self._reported_locations: set[tuple[str, int | None]] = set()
        self.version = str(bot.version)
        with convert_validation_errors(f"{bot.__name__}: "):
            self._interface = Interface(
                observation=bot.observation, actions=bot.actions, reward=bot.reward
            )

    def interface(self, scenario: Scenario) -> Interface:
        return self._interface

    def start(self, starts: Sequence[Start]) -> None:
        self._games.update((start.id, _BotGame(start)) for start in starts)

    def act_within(self, step: Step, time_limit_s: float) -> NDArray[np.int32]:
        if self._interface.actions != "orders":
            actions = self._run_bots(step, time_limit_s, self._convert_action, BOT_FAILED)
            return np.array(actions, np.int32)
        failed_orders = np.full((1, ORDER_COLUMN_COUNT), BOT_FAILED)
        tables = self._run_bots(step, time_limit_s, _convert_orders, failed_orders)
        max_order_count = max(map(len, tables), default=0)
        orders = np.zeros((len(tables), max_order_count, ORDER_COLUMN_COUNT), np.int32)
        for batch_index, table in enumerate(tables):
            if len(table):
                orders[batch_index, : len(table)] = table
        return orders

    def _run_bots(
        self,
        step: Step,
        time_limit_s: float,
        convert_output: Callable[[Any, _BotGame], Any],
        failed_output: Any,
    ) -> list[Any]:
        """Return each bot's converted output, or `failed_output`, until `time_limit_s` passes."""
        outputs, deadline = [], time.monotonic() + time_limit_s
        for batch_index, game_id in enumerate(step.ids.tolist()):
            game = self._games[game_id]
            try:
                if game.bot is None:
                    game.bot = self._bot_class()
                outputs.append(convert_output(game.bot.act(View(game, step, batch_index)), game))
            except (Exception, SystemExit) as error:  # noqa: BLE001 - a bot's failure is a result
                self._report_error(error)
                outputs.append(failed_output)
            if time.monotonic() > deadline:
                break
        return outputs

    def finish(self, results: Sequence[Result]) -> None:
        for result in results:
            bot = self._games.pop(result.id).bot
            try:
                if bot is not None:
                    bot.finish(result)
            except Exception as error:  # noqa: BLE001 - the game is already decided
                self._report_error(error)

    def _convert_action(self, output: Any, game: _BotGame) -> int:
        """Convert the return value of `Bot.act` to an index of the discrete action set."""
        action_set = self._interface.actions or game.start.scenario.actions
        action_spec, named_actions = ACTION_SPECS[action_set], DISCRETE_ACTIONS.get(action_set, ())
        if output is None:
            return action_spec.noop_action
        if isinstance(output, Action) and output in named_actions:
            return named_actions.index(output)
        if inspect.isgenerator(output):
            raise UserError(f"with actions = '{action_set}', act must return one action, not yield")
        is_index = hasattr(output, "__index__") and not isinstance(output, Action)
        if is_index and 0 <= operator.index(output) < action_spec.size:
            return operator.index(output)
        raise UserError(
            f"act returned {output!r:.60}; action set '{action_set}' expects an index "
            f"from 0 to {action_spec.size - 1}"
        )

    def _report_error(self, error: BaseException) -> None:
        """Print the traceback to standard error, once per source location."""
        frames = traceback.extract_tb(error.__traceback__)
        location = frames[-1].filename, frames[-1].lineno
        if location in self._reported_locations:
            return
        self._reported_locations.add(location)
        bot_frames = [frame for frame in frames if frame.filename != __file__]
        lines = traceback.format_list(bot_frames) + traceback.format_exception_only(error)
        accessed_object = getattr(error, "obj", None)  # Set by an AttributeError.
        if isinstance(accessed_object, np.void | np.recarray):  # The bot misspelled a column name.
            lines.append(f"The columns are {' '.join(accessed_object.dtype.names or ())}\n")
        message = "".join(lines) if bot_frames else f"  {error}\n"
        print(f"{self._bot_class.__name__} failed:\n{message}", end="", file=sys.stderr)


def _convert_orders(output: Any, game: _BotGame) -> Any:
    """Convert the return value of `Bot.act` to [orders, order_fields], or () for no orders."""
    if output is None:
        return ()
    if not isinstance(output, Iterable):
        raise UserError(
            f"act returned {output!r:.60}, expected orders; for an index, set actions = 'full'"
        )
    orders = [output] if isinstance(output, Order) else list(islice(output, MAX_ORDERS + 1))
    if len(orders) > MAX_ORDERS:
        raise UserError(f"act returned more than {MAX_ORDERS} orders in one step")
    for order in orders:
        if isinstance(order, Order) and any(isinstance(field, np.void) for field in order):
            raise UserError("an Order takes a unit's id, not the unit; pass unit.id")
        if not isinstance(order, Order) or not all(hasattr(field, "__index__") for field in order):
            raise UserError(f"act returned {order!r:.80}, expected an Order of integers")
    return np.array(orders, np.int32) if orders else ()
