"""An agent's interface to a game: its observation, its action set and its reward.

To add an observation, add it to `ObservationName`, `OBSERVATION_VERSIONS` and
`get_observation_layout` here, write its kernel in `observations/`, register it in
`observations/builders.py`, and give its arrays bounds in `envs/spaces.py`. Remote agents also need
an `Observation` value in proto/agent.proto, and a field of `Step` with the observation's name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from rts_arena.common.errors import UserError, make_unknown_name_error
from rts_arena.game.layouts import (
    CLASSIC_CHANNEL_COUNT,
    ORDER_COLUMN_COUNT,
    OVERVIEW_SCALES,
    PLAYER_COLUMN_COUNT,
    UNIT_COLUMN_COUNT,
    Event,
    Macro,
    Plane,
    Scalar,
    Status,
)
from rts_arena.game.rules import Action, Verb

type ObservationName = Literal["planes", "units", "classic", "overview", "pole"]
type ActionSetName = Literal["basic", "full", "macro", "orders", "push"]

type Observation = Mapping[str, NDArray[Any]]
"""Arrays by name. In a batch, the first axis of each array is the game."""

type ObservationLayout = dict[str, tuple[Any, tuple[Any, ...]]]
"""The dtype and shape of each array of one game's observation. None is a variable length."""

OBSERVATION_VERSIONS = {"planes": 1, "units": 1, "classic": 1, "overview": 1, "pole": 1}
ACTION_SET_VERSIONS = {"basic": 1, "full": 1, "macro": 1, "orders": 1, "push": 1}

DISCRETE_ACTIONS: dict[str, tuple[Action, ...]] = {
    "basic": (
        Action.MOVE_LEFT,
        Action.MOVE_RIGHT,
        Action.MOVE_UP,
        Action.MOVE_DOWN,
        Action.ATTACK,
        Action.NO_ACTION,
    ),
    "full": tuple(Action),
}
"""The engine `Action` for each index, in the action sets that consist of engine actions."""

MAX_ORDERS = 4096  # Per seat and step. Equal to the number of tiles of the largest map.
MAX_WEIGHT = 1e9

_MAX_VERB = max(Verb).value
_INT32_LIMITS = np.iinfo(np.int32)
_DEFAULT_OBSERVATIONS = {"orders": "units", "macro": "overview", "push": "pole"}

Weight = Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT, allow_inf_nan=False)]


@dataclass(frozen=True)
class ActionSpec:
    """The size, the no-op and the validation of an action set.

    A batch of actions is an integer array: indices [games] for a discrete set, or else orders
    [games, max_orders, order_fields], padded with zeros.
    """

    size: int
    """The number of discrete actions, which is the width of the action mask. 0 for `orders`."""

    @property
    def is_discrete(self) -> bool:
        return self.size > 0

    @property
    def noop_action(self) -> int:
        """The fill value of a no-op: the last action index, or 0 for the fields of an order."""
        return self.size - 1 if self.size else Verb.NOTHING.value

    def create_noop_actions(self, game_count: int) -> NDArray[np.int64]:
        """Return a no-op for each game: the no-op index, or an empty table of orders."""
        shape = (game_count,) if self.size else (game_count, 0, ORDER_COLUMN_COUNT)
        return np.full(shape, self.noop_action, np.int64)

    def find_illegal_actions(self, actions: NDArray[Any], game_count: int) -> NDArray[np.bool_]:
        """Return [game_count] booleans, true where the action is not in the set.

        A masked action, or an order that cannot be executed, is legal and has no effect.

        Raises:
            UserError: If `actions` has the wrong shape or dtype.
        """
        if actions.dtype.kind not in "iu":
            raise UserError(f"actions must be integers, got dtype {actions.dtype}")
        if not self.size:
            return _find_illegal_orders(actions, game_count)
        if actions.shape != (game_count,):
            raise UserError(f"actions must have shape [{game_count}], got {list(actions.shape)}")
        return actions.astype(np.uint64) >= self.size  # Negative values wrap around.

    def check_actions(self, actions: NDArray[Any], game_count: int) -> None:
        """Raise `UserError` unless `actions` holds `game_count` legal actions."""
        is_illegal = self.find_illegal_actions(actions, game_count)
        if not np.count_nonzero(is_illegal):
            return
        action = actions[is_illegal][0]
        if self.size:
            raise UserError(
                f"an action must be from 0 to {self.size - 1}, got {action}", value=int(action)
            )
        order = action[_find_illegal_orders(action[:, None], len(action))][0].tolist()
        raise UserError(
            f"an order must be four int32 values, the first from 0 to {_MAX_VERB}, got {order}",
            value=order,
        )


def _find_illegal_orders(orders: NDArray[Any], game_count: int) -> NDArray[np.bool_]:
    if orders.shape[:1] + orders.shape[2:] != (game_count, ORDER_COLUMN_COUNT):
        raise UserError(
            f"orders must have shape [{game_count}, max_orders, 4], got {list(orders.shape)}"
        )
    if orders.shape[1] > MAX_ORDERS:
        raise UserError(
            f"a seat may give at most {MAX_ORDERS} orders per step, got {orders.shape[1]}"
        )
    verbs = orders[..., 0]
    is_illegal = (verbs < 0) | (verbs > _MAX_VERB)
    if not np.can_cast(orders.dtype, np.int32):
        is_illegal |= ((orders < _INT32_LIMITS.min) | (orders > _INT32_LIMITS.max)).any(axis=2)
    return np.asarray(is_illegal.any(axis=1))


ACTION_SPECS: dict[str, ActionSpec] = {
    **{name: ActionSpec(len(actions)) for name, actions in DISCRETE_ACTIONS.items()},
    "macro": ActionSpec(len(Macro)),
    "orders": ActionSpec(0),
    "push": ActionSpec(2),
}
"""The specification of each action set, by name. `push` is CartPole's."""


class Reward(BaseModel):
    """A reward function: a weighted sum of the events of a step."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    weights: dict[str, Weight]
    """Weights by the lowercase name of an `Event`. Other events have weight 0."""
    first_only: bool = False
    """Whether the reward is only the first nonzero term, in the order of `Event`'s members."""

    @field_validator("weights")
    @classmethod
    def check_events(cls, weights: dict[str, float]) -> dict[str, float]:
        """Return `weights`, or raise `UnknownNameError` for a key that is not an event."""
        event_names = [event.name.lower() for event in Event]
        for name in weights:
            if name not in event_names:
                raise make_unknown_name_error("event", name, event_names)
        return weights

    def to_weight_vector(self) -> NDArray[np.float64]:
        """Return the weights as an array that is indexed by `Event`."""
        return np.array([self.weights.get(event.name.lower(), 0.0) for event in Event])


class Interface(BaseModel):
    """The observation, action set and reward that an agent requests."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    observation: ObservationName | None = "planes"
    """None for an agent that needs no observation."""
    actions: ActionSetName | None = None
    """None selects the scenario's action set."""
    reward: Reward | None = None
    """None selects the scenario's reward."""
    later_reward: Reward | None = None
    """Replaces `reward` from step `later_step` on. Only `CombinedAgent` uses it."""
    later_step: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _check_orders_have_unit_ids(self) -> Self:
        if self.actions == "orders" and self.observation != "units":
            raise ValueError(
                "the 'orders' action set requires the 'units' observation, which has the unit "
                f"ids; got {self.observation!r}"
            )
        return self


def get_default_observation(actions: str | None) -> str:
    """Return the name of the default observation for the action set `actions`."""
    return _DEFAULT_OBSERVATIONS.get(str(actions), "planes")


def get_observation_layout(
    name: ObservationName | None, height: int, width: int, player_count: int
) -> ObservationLayout:
    """Return the layout of the observation `name` on a map of `height` by `width` tiles."""
    layouts: dict[str | None, ObservationLayout] = {
        None: {},
        "planes": {
            "planes": (np.uint8, (len(Plane), height, width)),
            "scalars": (np.uint8, (len(Scalar),)),
        },
        "units": {
            "units": (np.int32, (None, UNIT_COLUMN_COUNT)),
            "players": (np.int32, (player_count, PLAYER_COLUMN_COUNT)),
            "terrain": (np.uint8, (height, width)),
            "resources": (np.int16, (height, width)),
            "status": (np.int32, (len(Status),)),
        },
        "overview": {"overview": (np.uint8, OVERVIEW_SCALES.shape)},
        "pole": {"pole": (np.float32, (2,))},
        "classic": {"tiles": (np.float32, (width, height, CLASSIC_CHANNEL_COUNT))},
    }
    return layouts[name]


def get_game_observation(
    observation: Observation, index: int | tuple[int, int]
) -> dict[str, NDArray[Any]]:
    """Return views of a batched `observation` at `index`, without the unit table's padding."""
    arrays = {}
    for name in observation:  # Measurably faster than a comprehension in a single environment.
        arrays[name] = observation[name][index]
    if "units" in arrays:
        arrays["units"] = arrays["units"][: arrays["status"][Status.UNIT_COUNT]]
    return arrays


def concatenate_padded(arrays: Sequence[NDArray[Any]], padding: int) -> NDArray[Any]:
    """Concatenate `arrays` along axis 0, with `padding` as the fill value.

    Unit and order tables [games, rows, columns] are first padded to the same number of rows.
    """
    first = arrays[0]
    if first.ndim != 3 or all(array.shape[1] == first.shape[1] for array in arrays):
        return np.concatenate(arrays)
    shape = sum(map(len, arrays)), max(array.shape[1] for array in arrays), first.shape[2]
    result = np.full(shape, padding, np.result_type(*arrays))
    start = 0
    for array in arrays:
        result[start : start + len(array), : array.shape[1]] = array
        start += len(array)
    return result
