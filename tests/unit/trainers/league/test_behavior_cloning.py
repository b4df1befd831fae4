import pytest
import torch

from rts_arena.trainers.league.behavior_cloning import LABEL_SMOOTHING, compute_cloning_loss


def test_compute_cloning_loss_smooths_over_legal_actions():
    log_probs = torch.tensor([[-1.0, -3.0, -1e9]])
    loss = compute_cloning_loss(log_probs, torch.tensor([[True, True, False]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(1 + LABEL_SMOOTHING)
