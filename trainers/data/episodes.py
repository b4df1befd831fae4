"""The contents of a dataset: a header, and episodes with the array layout that it defines."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.interface import (
    ACTION_SPECS,
    ActionSetName,
    ActionSpec,
    Interface,
    ObservationName,
    concatenate_padded,
    get_default_observation,
    get_observation_layout,
)
from rts_arena.game.layouts import ORDER_COLUMN_COUNT, Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import Scenario, build_scenario
from rts_arena.game.versions import VersionHeader

FORMAT_VERSION = 1
PER_STEP_ARRAYS = ("actions", "rewards")
"""These arrays have one row per step. The others have an additional row for the final state."""
_PADDING_VALUES = {"units": NONE, "actions": 0}

type Layout = dict[str, tuple[Any, tuple[int | None, ...]]]
"""The dtype and the shape of one row, by array name. None is an axis of variable length."""


class DatasetHeader(VersionHeader):
    format_version: int = FORMAT_VERSION
    scenario: ScenarioConfig
    observation: ObservationName
    actions: ActionSetName
    observation_version: int = 1
    action_set_version: int = 1
    agents: list[str]
    """The names of the recorded agents."""

    @property
    def interface(self) -> Interface:
        return Interface(observation=self.observation, actions=self.actions)

    @property
    def action_spec(self) -> ActionSpec:
        return ACTION_SPECS[self.actions]

    def get_layout(self) -> Layout:
        scenario, action_spec = build_scenario(self.scenario), self.action_spec
        height, width = scenario.map.terrain.shape
        return get_observation_layout(self.observation, height, width, scenario.players) | {
            "masks": (np.bool_, (action_spec.size,)),
            "actions": (np.int8, ())
            if action_spec.is_discrete
            else (np.int32, (None, ORDER_COLUMN_COUNT)),
            "rewards": (np.float64, ()),
        }


def create_header(
    scenario: Scenario,
    action_sets: Mapping[str, str],
    names: Sequence[str],
    observation: str | None,
) -> DatasetHeader:
    """Return the header of a dataset of the agents `names`.

    Args:
        action_sets: The action set of each agent, by name. Only `basic` and `full` can be mixed.
        observation: The observation to record, or None for the action set's default.
    """
    distinct_sets = set(action_sets.values())
    for name, action_set in action_sets.items():
        if action_set in ("orders", "macro") and len(distinct_sets) > 1:
            raise UserError(
                f"{name} uses the {action_set} action set, which cannot be mixed with another"
            )
    # `basic` is a subset of `full`. If any agent or the scenario uses `full`, record that set.
    if distinct_sets <= {"basic", "full"} and "full" in {*distinct_sets, scenario.actions}:
        distinct_sets = {"full"}
    action_set = distinct_sets.pop()
    observation = (observation or get_default_observation(action_set)).lower()
    with convert_validation_errors():
        interface = Interface.model_validate({"observation": observation, "actions": action_set})
    scenario.resolve_interface(interface)
    fields = interface.model_dump(include={"observation", "actions"})
    return DatasetHeader(scenario=scenario.to_config(), agents=list(names), **fields)


class Episode(NamedTuple):
    """One agent's trajectory in one game, with the scenario's own reward."""

    observations: dict[str, NDArray[Any]]
    """Each array is [steps + 1, ...]; the last row is the final observation."""
    masks: NDArray[np.bool_]
    """Action masks, [steps + 1, actions]."""
    actions: NDArray[Any]
    """Action indices [steps], or unit orders [steps, max_orders, order_fields]."""
    rewards: NDArray[np.float64]
    """[steps]."""
    outcome: Outcome
    seat: int
    """The agent's player slot in the game."""
    agent: int
    """An index into the header's `agents`."""

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], outcome: int, seat: int, agent_index: int
    ) -> Self:
        """The inverse of `to_arrays`."""
        observations = dict(arrays)
        masks, actions, rewards = (observations.pop(name) for name in ("masks", *PER_STEP_ARRAYS))
        return cls(observations, masks, actions, rewards, Outcome(outcome), seat, agent_index)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return all arrays by name, with the dtypes of the file format."""
        actions = self.actions.astype(np.int8 if self.actions.ndim == 1 else np.int32)
        return self.observations | {
            "masks": self.masks,
            "actions": actions,
            "rewards": self.rewards,
        }

    def get_effective_actions(self, action_masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return the actions [steps], with each masked action replaced by the no-op.

        `action_masks` is [steps, actions]. A masked action has no effect, like the no-op.
        """
        is_legal = action_masks[np.arange(len(action_masks)), self.actions]
        noop_action = ActionSpec(action_masks.shape[1]).noop_action
        return np.where(is_legal, self.actions, noop_action).astype(np.int64)


def concatenate_episode_arrays(
    name: str, arrays: Sequence[NDArray[Any]], min_row_count: int = 0
) -> NDArray[Any]:
    """Concatenate parts of the array `name` along the first axis.

    Tables of units or orders, [steps, rows, columns], are first padded to a common number of rows,
    which is at least `min_row_count`.
    """
    if arrays[0].ndim != 3 or name not in _PADDING_VALUES:
        return np.concatenate(arrays)
    empty_table = np.empty((0, min_row_count, arrays[0].shape[2]), arrays[0].dtype)
    return concatenate_padded([*arrays, empty_table], _PADDING_VALUES[name])


def validate_arrays(
    arrays: Mapping[str, NDArray[Any]], layout: Layout, step_count: int, episode_count: int
) -> None:
    """Check that `arrays` hold `episode_count` episodes with a total of `step_count` steps."""
    for name, (dtype, row_shape) in layout.items():
        array = arrays[name]
        row_count = step_count if name in PER_STEP_ARRAYS else step_count + episode_count
        expected_shape = row_count, *row_shape
        shape_matches = array.ndim == len(expected_shape) and all(
            expected in (None, actual)
            for expected, actual in zip(expected_shape, array.shape, strict=True)
        )
        if not shape_matches or array.dtype != dtype:
            raise UserError(
                f"{name} must be {np.dtype(dtype)} of shape {list(expected_shape)}, "
                f"got {array.dtype} of shape {list(array.shape)}"
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise UserError(f"{name} must be finite, got {array[~np.isfinite(array)][0]}")
    validate_actions(arrays["actions"], ActionSpec(arrays["masks"].shape[1]))


def validate_actions(actions: NDArray[Any], action_spec: ActionSpec) -> None:
    """Raise `UserError` if a discrete action is not a valid index."""
    if not action_spec.is_discrete:
        return
    if len(invalid_actions := actions[~np.isin(actions, range(action_spec.size))]):
        raise UserError(
            f"actions must be from 0 to {action_spec.size - 1}, got {invalid_actions[0]}"
        )
