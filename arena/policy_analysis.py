"""Recomputes a checkpoint's action probabilities or Q-values at each step of a replay."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rts_arena.agents.seat_binding import AgentBinding, derive_seat_seeds
from rts_arena.agents.spec import AgentSpec, CheckpointSpec
from rts_arena.arena.game_observer import GameObserver, StartedGames
from rts_arena.arena.replay import Replay
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import TransitionObserver
from rts_arena.game.envs.types import DecisionInput, SeatGroup, StepResult
from rts_arena.game.layouts import Outcome
from rts_arena.workers.pool import WorkerPool

if TYPE_CHECKING:
    from rts_arena.agents.neural.agent import NeuralAgent

MIN_AGREEMENT = 0.9
"""The fraction of a seat's recorded actions that a checkpoint must reproduce to count as its
player."""


def analyze_policies(replay: Replay, specs: dict[int, AgentSpec], stride: int) -> dict[int, Any]:
    """Return the policy outputs of the checkpoints in `specs` that played `replay`, by seat.

    Each value is a dict: "kind" is "Q-values" or "probabilities", "labels" names the actions, and
    "steps" has one `PolicyStep` per `stride` steps. The networks run in a subprocess, so the caller
    never imports torch.
    """
    checkpoints = {seat: spec for seat, spec in specs.items() if isinstance(spec, CheckpointSpec)}
    if not checkpoints:
        return {}
    with WorkerPool(1, force_subprocess=True) as pool:
        return pool.run_task(partial(compute_policy_outputs, replay, checkpoints, stride))


def compute_policy_outputs(
    replay: Replay, checkpoints: dict[int, CheckpointSpec], stride: int
) -> dict[int, Any]:
    """Like `analyze_policies`, but in this process. It imports torch."""
    from rts_arena.agents.neural.loading import load_checkpoint

    outputs = {}
    for seat, spec in checkpoints.items():
        agent = load_checkpoint(spec.content, name=spec.name)
        recorder = PolicyOutputRecorder(agent)
        replay.run_observer(recorder.attach, seat)
        if recorder.matching_action_count >= MIN_AGREEMENT * len(recorder.steps):
            outputs[seat] = {
                "kind": "Q-values" if agent.spec.outputs_q_values else "probabilities",
                "labels": recorder.action_labels,
                "steps": recorder.steps[::stride],
            }
    return outputs


class PolicyStep(NamedTuple):
    action: int
    """The action in the replay."""
    scores: list[float | None]
    """The probability or the Q-value of each action; None for a masked action."""


class PolicyOutputRecorder(TransitionObserver, GameObserver):
    """Runs `agent` on one seat of a replayed game, and records its outputs without using them."""

    def __init__(self, agent: NeuralAgent) -> None:
        self._agent = agent
        self.action_labels: list[str] = []
        self.steps: list[PolicyStep] = []
        self.matching_action_count = 0

    def attach(self, env: MultiAgentVectorEnv) -> PolicyOutputRecorder:
        """Bind the agent to `env`; this method is the recorder's `ObserverFactory`."""
        self._binding = AgentBinding(self._agent, env)
        return self

    def on_games_started(self, games: StartedGames) -> None:
        seats = games.seats[:, 0]
        self._binding.assign_seats(games.game_indices, seats, derive_seat_seeds(games.seeds, seats))
        action_names = self._binding.controller.get_action_names(int(seats[0]))
        self.action_labels = [name.lower().replace("_", " ") for name in action_names]

    def select_seats(self, game_indices: Indices) -> SeatGroup:
        return self._binding.get_seat_group()

    def on_transition(
        self, group: SeatGroup, decision: DecisionInput, actions: NDArray[Any], result: StepResult
    ) -> None:
        if not len(group.seats):  # The seat was eliminated, but the game continues.
            return
        step = self._binding.build_step(group, decision)
        selection = self._agent.select_actions(step)
        action_mask = self._agent.io_spec.get_action_mask(step.masks)[0]
        scores = self._convert_scores(selection.distribution.logits[0].numpy(), action_mask)
        self.steps.append(PolicyStep(int(actions[0]), scores))
        self.matching_action_count += int(actions[0] == selection.actions[0])
        self._binding.record_result(group, result)
        if result.outcomes[0] != Outcome.PLAYING:
            self._binding.release_seats(group.game_indices, result.outcomes)

    def _convert_scores(
        self, logits: NDArray[np.float32], action_mask: NDArray[np.bool_]
    ) -> list[float | None]:
        spec = self._agent.spec
        scores = np.where(action_mask, logits.astype(np.float64), -np.inf)
        if not spec.outputs_q_values:
            scores = softmax(scores / (spec.sampling.temperature or 1))
        return [
            score if is_allowed else None
            for score, is_allowed in zip(scores.round(3).tolist(), action_mask, strict=True)
        ]
