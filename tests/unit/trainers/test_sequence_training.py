import math

import pytest
from torch import tensor

from rts_arena.trainers.sequence_training import compute_action_loss


@pytest.mark.parametrize(("squared_error", "expected_loss"), [(False, math.log(2)), (True, 2 / 3)])
def test_compute_action_loss_applies_mask_only_to_cross_entropy(squared_error, expected_loss):
    logits, action_masks = tensor([[0.0, 0, 50]]), tensor([[True, True, False]])
    loss = compute_action_loss(logits, action_masks, tensor([0]), squared_error)
    assert loss.item() == pytest.approx(expected_loss)
