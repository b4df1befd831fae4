from types import SimpleNamespace

import pytest
import torch
from torch import tensor

from rts_arena.trainers import dqn, qlearning
from rts_arena.trainers.core.replay_buffer import TransitionBatch


def create_constant_network(q_values):
    return SimpleNamespace(compute_action_scores=lambda frame_stacks: tensor([q_values]))


@pytest.fixture
def batch():
    """Action 0, no reward and a discount of 1/2. In the next state, action 2 is masked."""
    return TransitionBatch(
        observations=None,
        actions=tensor([0]),
        returns=tensor([0.0]),
        discounts=tensor([0.5]),
        next_observations=None,
        next_action_masks=tensor([[True, True, False]]),
    )


def test_compute_bootstrap_values_evaluates_best_allowed_action():
    values = qlearning.compute_bootstrap_values(
        selection_q=tensor([[1.0, 5.0, 9.0]]),
        evaluation_q=tensor([[70.0, 3.0, 80.0]]),
        action_mask=tensor([[True, True, False]]),
    )
    assert values.item() == 3


@pytest.mark.parametrize(("preset", "expected_target"), [("tuned", 1), ("paper", 4)])
def test_compute_td_loss_uses_double_q_except_in_paper_preset(batch, preset, expected_target):
    settings = dqn.Settings(preset=preset, squash=False, huber=False)
    online_network, target_network = map(create_constant_network, ([0.0, 1, 9], [8.0, 2, 90]))
    loss = qlearning.compute_td_loss(settings, online_network, target_network, batch)
    assert loss.item() == expected_target**2


def test_compute_td_loss_discounts_on_original_scale(batch):
    settings = dqn.Settings(squash=True, huber=False)
    online_network, target_network = map(create_constant_network, ([0.0, 1, 9], [0.0, 6, 0]))
    # The target network's 6 is 48 on the original scale. Discounted it is 24, which rescales to 4.
    assert qlearning.compute_td_loss(settings, online_network, target_network, batch) == 4**2


def test_compute_distillation_loss_ignores_masked_actions(batch):
    online_network = create_constant_network([0, qlearning.DISTILLATION_TEMPERATURE, 9])
    teacher = create_constant_network([0.0, 0, 9])
    loss = qlearning.compute_distillation_loss(online_network, teacher, batch)
    assert loss.item() == pytest.approx((1.313262 + 0.313262) / 2)  # -log_softmax([0, 1])


def test_rescale_values_compresses_both_signs():
    assert qlearning.rescale_values(tensor([-8.0, 0, 3])).tolist() == [-2, 0, 1]


def test_invert_value_rescaling_restores_original_scale():
    assert qlearning.invert_value_rescaling(tensor([-2.0, 0, 1])).tolist() == [-8, 0, 3]


@pytest.mark.parametrize(
    ("epsilon_decay", "step_count", "progress", "expected_epsilon"),
    [(None, 2, 0.1, 0.8), (None, 2, 0.9, 0.1), (0.5, 2, 0.9, 0.25), (0.5, 10, 0, 0.1)],
)
def test_compute_epsilon_decays_to_final_rate(
    epsilon_decay, step_count, progress, expected_epsilon
):
    settings = dqn.Settings(epsilon=0.1, exploration=0.5, epsilon_decay=epsilon_decay)
    epsilon = qlearning.compute_epsilon(settings, step_count, progress)
    assert epsilon == pytest.approx(expected_epsilon)


def test_best_checkpoint_selector_restores_best_late_candidate():
    network, evaluated_percentages = torch.nn.Linear(1, 1).requires_grad_(False), []

    def evaluate():
        evaluated_percentages.append(network.bias.item())
        return [9.0 if len(evaluated_percentages) == 2 else 1.0]

    selector = qlearning.BestCheckpointSelector(network, candidate_count=3, evaluate=evaluate)
    for percentage in range(5, 100, 4):
        network.bias.fill_(percentage)
        selector.evaluate_if_due(percentage / 100)
    selector.restore_best_weights()
    assert evaluated_percentages == [73, 81, 93]
    assert network.bias.item() == 81
