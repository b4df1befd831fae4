"""The SOAP optimizer (Vyas et al., 2024): Adam in the eigenbasis of a layer's gradient covariance.

League training uses it. After behavior cloning, the policy almost never takes some actions, and its
inputs are strongly correlated. Adam scales each weight separately, so it makes little progress
along the low-variance directions that matter.
"""

from typing import Any

import torch
from torch import Tensor, nn

FIRST_MOMENT_DECAY = 0.9
SECOND_MOMENT_DECAY = 0.99
COVARIANCE_DECAY = 0.98
EPSILON = 1e-7
WARMUP_STEPS = 20
"""During these steps the learning rate rises linearly, and every step recomputes the eigenbases."""
EIGENBASIS_INTERVAL_STEPS = 40

type _State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    """SOAP for the `nn.Linear` layers of `network`, and Adam for all its other parameters.

    A layer's bias is treated as one more column of its weight matrix. Parameters without a
    gradient are skipped. The learning rate is 0 until it is set in `param_groups`.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__(network.parameters(), {"lr": 0.0})
        self._step_count = 0
        self._linear_layers: list[list[nn.Parameter]] = []
        """Each layer's weight, followed by its bias if it has a bias."""
        unassigned_parameters = dict.fromkeys(network.parameters())
        for module in network.modules():
            parameters = list(module.parameters(recurse=False))
            is_trainable = all(
                tensor.requires_grad and tensor in unassigned_parameters for tensor in parameters
            )
            if type(module) is nn.Linear and is_trainable:
                self._linear_layers.append(parameters)
                for parameter in parameters:
                    del unassigned_parameters[parameter]
        self._other_parameters = list(unassigned_parameters)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        self._step_count += 1
        learning_rate = self.param_groups[0]["lr"] * min(self._step_count / WARMUP_STEPS, 1)
        for weight, *biases in self._linear_layers:
            if gradients := [part.grad for part in (weight, *biases) if part.grad is not None]:
                gradient = torch.column_stack(gradients)
                update = learning_rate * self._compute_soap_direction(self.state[weight], gradient)
                weight.sub_(update[:, : weight.shape[1]])
                for bias in biases:
                    bias.sub_(update[:, -1])
        for parameter in self._other_parameters:
            if parameter.grad is not None:
                state = self.state[parameter]
                momentum = _update_average(state, "momentum", parameter.grad, FIRST_MOMENT_DECAY)
                parameter.sub_(learning_rate * self._normalize(state, momentum, parameter.grad))

    def _compute_soap_direction(self, state: _State, gradient: Tensor) -> Tensor:
        for side, matrix in (("left", gradient), ("right", gradient.T)):
            covariance = _update_average(
                state, f"{side}_covariance", matrix @ matrix.T, COVARIANCE_DECAY
            )
            if (
                self._step_count < WARMUP_STEPS
                or self._step_count % EIGENBASIS_INTERVAL_STEPS == 0
                or f"{side}_basis" not in state
            ):
                # Dead units leave rows of zeros, on which single precision may not converge.
                state[f"{side}_basis"] = torch.linalg.eigh(covariance.double())[1].float()
        left, right = state["left_basis"], state["right_basis"]
        momentum = _update_average(state, "momentum", gradient, FIRST_MOMENT_DECAY)
        direction = self._normalize(state, left.T @ momentum @ right, left.T @ gradient @ right)
        return left @ direction @ right.T

    def _normalize(self, state: _State, momentum: Tensor, gradient: Tensor) -> Tensor:
        """Return Adam's direction: `momentum` over the running root mean square of `gradient`."""
        second_moment = _update_average(
            state, "second_moment", gradient.square(), SECOND_MOMENT_DECAY
        )
        bias_correction = 1 - SECOND_MOMENT_DECAY**self._step_count
        direction: Tensor = momentum / ((second_moment / bias_correction).sqrt() + EPSILON)
        return direction


def _update_average(state: _State, key: str, value: Tensor, decay: float) -> Tensor:
    """Add `value` to the exponential moving average `state[key]`, and return the average."""
    if key not in state:
        state[key] = torch.zeros_like(value)
    return state[key].lerp_(value, 1 - decay)
