"""Conversion to and from the messages of `agent.proto`. An invalid message raises `UserError`."""

import math
from collections.abc import Sequence
from typing import Any, get_args

import grpc
import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Agent, Ending, Result, Start, Step
from rts_arena.agents.time_control import Clock
from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.interface import (
    ACTION_SET_VERSIONS,
    ACTION_SPECS,
    MAX_ORDERS,
    OBSERVATION_VERSIONS,
    Interface,
    Observation,
    Reward,
    get_observation_layout,
)
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, Outcome
from rts_arena.game.map_generator import MapPool
from rts_arena.game.maps import Map
from rts_arena.game.rules import RULES_VERSION, Options, Verb
from rts_arena.game.scenarios import Scenario
from rts_arena.proto import agent_pb2 as pb

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Agent"].full_name
MAX_VERSION_LENGTH = 100

FAREWELL_STATUS_CODES = {
    pb.Farewell.CAUSE_UNSPECIFIED: grpc.StatusCode.INTERNAL,
    pb.Farewell.CAUSE_REFUSED: grpc.StatusCode.FAILED_PRECONDITION,
    pb.Farewell.CAUSE_ILLEGAL_REPLY: grpc.StatusCode.OUT_OF_RANGE,
}
"""The gRPC status for each cause. A bot that connects to the arena is a gRPC client and cannot set
a status, so it ends its stream with a `Farewell` message instead."""

_MAP_POOLS: dict[str, MapPool] = {pool: pool for pool in get_args(MapPool)}

_ARRAY_TYPES: dict[np.dtype[Any], pb.Array.Type.ValueType] = {
    np.dtype("u1"): pb.Array.TYPE_UINT8,
    np.dtype("<i2"): pb.Array.TYPE_INT16,
    np.dtype("<i4"): pb.Array.TYPE_INT32,
    np.dtype("<f4"): pb.Array.TYPE_FLOAT32,
}


def _encode_enum(enum: Any, name: str | None) -> Any:
    """Return the value of `enum` that is called PREFIX_NAME, or 0 (UNSPECIFIED) for None."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return enum.Value(prefix + (name or "unspecified").upper())


def _decode_enum(enum: Any, value: int) -> Any:
    if value not in enum.values():
        raise UserError(f"{value} is not a known {enum.DESCRIPTOR.name}", value=value)
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return enum.Name(value).removeprefix(prefix).lower() if value else None


def _encode_reward(reward: Reward) -> pb.Reward:
    terms = [
        pb.Reward.Term(event=_encode_enum(pb.Event, name), weight=weight)
        for name, weight in reward.weights.items()
    ]
    return pb.Reward(terms=terms, first_only=reward.first_only)


def _decode_reward(message: pb.Reward) -> Reward:
    weights: dict[str, float] = {}
    for term in message.terms:
        name = _decode_enum(pb.Event, term.event) or "unspecified"
        weights[name] = weights.get(name, 0.0) + term.weight
    return Reward(weights=weights, first_only=message.first_only)


def encode_hello(scenario: Scenario, clock: Clock, agent_name: str = "") -> pb.Hello:
    return pb.Hello(
        agent=agent_name,
        deadline_ms=clock.deadline_ms,
        bank_ms=clock.bank_ms,
        scenario=scenario.name,
        rules_version=RULES_VERSION,
        map=scenario.map.rows,
        maps=scenario.maps or "",
        options=pb.Options(**scenario.options.model_dump()),
        seats=scenario.seats,
        opponents=[_encode_enum(pb.Opponent, opponent) for opponent in scenario.opponents],
        max_steps=scenario.max_steps,
        action_set=_encode_enum(pb.ActionSet, scenario.actions),
        reward=_encode_reward(scenario.reward),
    )


def decode_hello(hello: pb.Hello) -> Scenario:
    if hello.rules_version != RULES_VERSION:
        raise UserError(
            f"this agent supports rules_version {RULES_VERSION}, got {hello.rules_version}",
            value=hello.rules_version,
        )
    action_set = _decode_enum(pb.ActionSet, hello.action_set)
    if action_set is None or not ACTION_SPECS[action_set].is_discrete:
        raise UserError(f"Hello.action_set must be discrete, got {action_set}", value=action_set)
    with convert_validation_errors():
        return Scenario(
            hello.scenario,
            Map(tuple(hello.map)),
            Options(**{name: getattr(hello.options, name) for name in Options.model_fields}),
            hello.max_steps,
            action_set,
            _decode_reward(hello.reward),
            hello.seats,
            tuple(_decode_enum(pb.Opponent, opponent) or "idle" for opponent in hello.opponents),
            _MAP_POOLS.get(hello.maps),
        )


def encode_welcome(interface: Interface, agent: Agent) -> pb.Welcome:
    return pb.Welcome(
        version=agent.version,
        large_steps=agent.large_steps,
        observation=_encode_enum(pb.Observation, interface.observation),
        observation_version=OBSERVATION_VERSIONS.get(interface.observation or "", 0),
        action_set=_encode_enum(pb.ActionSet, interface.actions),
        action_set_version=ACTION_SET_VERSIONS.get(interface.actions or "", 0),
        reward=_encode_reward(interface.reward) if interface.reward else None,
        later_reward=_encode_reward(interface.later_reward) if interface.later_reward else None,
        later_step=interface.later_step,
    )


def decode_welcome(welcome: pb.Welcome) -> Interface:
    observation = _decode_enum(pb.Observation, welcome.observation)
    action_set = _decode_enum(pb.ActionSet, welcome.action_set)
    for field_name, name, supported_versions in (
        ("observation_version", observation, OBSERVATION_VERSIONS),
        ("action_set_version", action_set, ACTION_SET_VERSIONS),
    ):
        if name and (version := getattr(welcome, field_name)) != supported_versions[name]:
            raise UserError(
                f"Welcome.{field_name} must be {supported_versions[name]} for '{name}', "
                f"got {version}",
                value=version,
            )
    has_reward, has_later_reward = welcome.HasField("reward"), welcome.HasField("later_reward")
    with convert_validation_errors():
        return Interface(
            observation=observation,
            actions=action_set,
            reward=_decode_reward(welcome.reward) if has_reward else None,
            later_reward=_decode_reward(welcome.later_reward) if has_later_reward else None,
            later_step=welcome.later_step,
        )


def validate_version(version: str) -> str:
    """Return `version`, from a Welcome, or raise `UserError` if it is unsafe to store or print."""
    if len(version) > MAX_VERSION_LENGTH or not version.isprintable():
        raise UserError(
            f"Welcome.version must be at most {MAX_VERSION_LENGTH} printable characters",
            value=version,
        )
    return version


def _encode_array(message: pb.Array, array: NDArray[Any]) -> None:
    message.type = _ARRAY_TYPES[array.dtype]
    message.shape.extend(array.shape)
    message.data = array.tobytes()


def _decode_array(
    message: pb.Array, name: str, dtype: Any, expected_shape: tuple[int | None, ...]
) -> NDArray[Any]:
    """Return a read-only array. A None in `expected_shape` accepts any size on that axis."""
    dtype, shape, data = np.dtype(dtype), tuple(message.shape), message.data
    is_valid = (
        len(shape) == len(expected_shape)
        and all(
            expected in (None, size) for size, expected in zip(shape, expected_shape, strict=True)
        )
        and message.type == _ARRAY_TYPES[dtype]
        and len(data) == math.prod(shape) * dtype.itemsize
    )
    if not is_valid:
        raise UserError(f"{name} must be a {dtype} array of shape {list(expected_shape)}")
    return np.frombuffer(data, dtype).reshape(shape)


def encode_game_events(
    message: pb.Step, starts: Sequence[Start], results: Sequence[Result]
) -> None:
    """Append the games that have started and ended to `message`."""
    for start in starts:
        message.starts.add(id=start.id, seat=start.seat, seed=start.seed)
    for game_id, outcome, ending, reward in results:
        message.results.add(
            id=game_id,
            outcome=pb.Outcome.ValueType(outcome),
            ending=pb.Ending.ValueType(ending),
            reward=reward,
        )


def decode_result(message: pb.Result, game_id: int) -> Result:
    """Decode `message`, replacing its id with the agent's `game_id`."""
    try:
        return Result(game_id, Outcome(message.outcome), Ending(message.ending), message.reward)
    except ValueError as error:
        raise UserError(str(error)) from error


def encode_step(message: pb.Step, step: Step, observation_name: str | None) -> None:
    """Write `step` into `message`. Filling a message in place avoids copying its arrays."""
    message.ids.extend(step.ids.tolist())
    message.numbers.extend(step.numbers.tolist())
    message.rewards.extend(step.rewards.tolist())
    _encode_array(message.masks, step.masks.view(np.uint8))
    if observation_name:
        encode_observation(getattr(message, observation_name), step.observation)


def encode_observation(message: Any, observation: Observation) -> None:
    """Write each array of `observation` into the field of `message` with the same name."""
    for name, array in observation.items():
        _encode_array(getattr(message, name), array)


def decode_units(message: pb.Units) -> Observation:
    """Decode a `units` observation with any map size and any number of players."""
    return {
        name: _decode_array(getattr(message, name), name, dtype, (None,) * (1 + len(shape)))
        for name, (dtype, shape) in get_observation_layout("units", 0, 0, 0).items()
    }


def decode_step(
    message: pb.Step, starts: Sequence[Start], scenario: Scenario, interface: Interface
) -> Step:
    """Decode a non-empty Step. `starts` has the agent's id and seed for each of `message.ids`."""
    game_count = len(starts)
    step_indices = message.numbers
    if len(step_indices) != game_count or len(message.rewards) != game_count:
        raise UserError(
            "ids, numbers and rewards must have the same length, "
            f"got {game_count}, {len(step_indices)} and {len(message.rewards)}"
        )
    if (step_index := max(step_indices)) >= scenario.max_steps:
        raise UserError(f"numbers must be below max_steps {scenario.max_steps}, got {step_index}")
    layout = get_observation_layout(
        interface.observation, scenario.map.height, scenario.map.width, scenario.players
    )
    arrays: Any = interface.observation and getattr(message, interface.observation)
    observation: Observation = {
        name: _decode_array(getattr(arrays, name), name, dtype, (game_count, *shape))
        for name, (dtype, shape) in layout.items()
    }
    mask_shape = game_count, scenario.get_action_spec(interface).size
    return Step(
        np.array([start.id for start in starts], np.int64),
        np.array([start.seed for start in starts], np.uint64),
        np.array(step_indices, np.int32),
        np.array(message.rewards, np.float32),
        _decode_array(message.masks, "masks", np.uint8, mask_shape) != 0,
        observation,
    )


def encode_reply(actions: NDArray[Any]) -> pb.Reply:
    """Encode integer `actions` as returned by `Agent.act`, clipping the values to int32."""
    limits = np.iinfo(np.int32)
    if actions.ndim == 1:
        return pb.Reply(
            actions=[min(max(action, limits.min), limits.max) for action in actions.tolist()]
        )
    is_order = actions[..., 0] != Verb.NOTHING
    orders = actions[is_order].astype(np.int64).clip(limits.min, limits.max)
    return pb.Reply(order_counts=is_order.sum(axis=1).tolist(), orders=orders.ravel().tolist())


def count_answered_games(reply: pb.Reply, uses_orders: bool, pending_count: int) -> int:
    """Return the number of games in `reply`, which must be from 1 to `pending_count`."""
    game_count = len(reply.order_counts if uses_orders else reply.actions)
    if not 1 <= game_count <= pending_count:
        field_name = "order_counts" if uses_orders else "actions"
        raise UserError(
            f"Reply.{field_name} has {game_count} values for {pending_count} games",
            value=game_count,
        )
    return game_count


def decode_actions(replies: Sequence[pb.Reply]) -> NDArray[np.int32]:
    """Return the action indices [games] of all `replies`."""
    return np.concatenate([np.array(reply.actions, np.int32) for reply in replies])


def decode_orders(replies: Sequence[pb.Reply]) -> NDArray[np.int32]:
    """Return the orders [games, max_orders, order_fields] of all `replies`, padded with zeros."""
    order_counts = np.concatenate([np.array(reply.order_counts, np.int64) for reply in replies])
    max_order_count = order_counts.max()
    if max_order_count > MAX_ORDERS:
        raise UserError(f"{max_order_count} orders in one game; the limit is {MAX_ORDERS}")
    for reply in replies:
        if len(reply.orders) != (expected := sum(reply.order_counts) * ORDER_COLUMN_COUNT):
            raise UserError(
                f"Reply.orders has {len(reply.orders)} values; expected {expected}, 4 per order"
            )
    orders = np.concatenate([np.array(reply.orders, np.int32) for reply in replies])
    padded_orders = np.zeros((len(order_counts), max_order_count, ORDER_COLUMN_COUNT), np.int32)
    is_order = np.arange(max_order_count) < order_counts[:, None]
    padded_orders[is_order] = orders.reshape(-1, ORDER_COLUMN_COUNT)
    return padded_orders
