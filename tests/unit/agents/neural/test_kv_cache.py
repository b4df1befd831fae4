import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.agents.neural.kv_cache import KeyValueCache
from tests.support.networks import DEVICES, create_transformer, generate_transformer_inputs


def generate_steps(network, step_count):
    """Return each step of a random game as (*inputs, logits computed without a cache)."""
    inputs = generate_transformer_inputs(network, step_count)
    tensors = *inputs, network(*inputs)
    return list(zip(*(tensor.split(1, dim=1) for tensor in tensors), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@given(
    seed=st.integers(0, 2**32),
    context=st.sampled_from([1, 3, 50]),
    layer_count=st.integers(1, 3),
    head_count=st.sampled_from([1, 4]),
)
def test_cached_logits_match_recomputed_logits(device, seed, context, layer_count, head_count):
    """Each call has a random subset of games at different steps, and slots are reused."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    spec, network = create_transformer(context, layer_count, head_count)
    network.to(device)
    cache = KeyValueCache(spec, network.device)
    remaining_steps = {}
    for _ in range(40):
        slots = rng.choice([0, 1, 2, 19], rng.integers(1, 5), replace=False)
        for slot in slots:
            if not remaining_steps.get(slot):
                remaining_steps[slot] = generate_steps(network, int(rng.integers(1, 16)))
        steps = [remaining_steps[slot].pop(0) for slot in slots]
        *inputs, expected_logits = map(torch.cat, zip(*steps, strict=True))
        *_, step_indices = inputs
        attend = cache.create_attention(slots, step_indices[:, 0].cpu().numpy())
        torch.testing.assert_close(network(*inputs, attend), expected_logits, atol=1e-5, rtol=0)
