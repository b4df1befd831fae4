"""Seed derivation, and counter-based random numbers, which do not depend on batching."""

import hashlib
import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rts_arena.common.errors import UserError

type Seeds = NDArray[np.uint64]

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The increment of SplitMix64's state."""


def mix_bits(state: Any) -> Any:
    """Return SplitMix64's output for `state`, a uint64 or an array of them."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def to_seed_array(seeds: ArrayLike) -> Seeds:
    """Convert one seed or a sequence of seeds to a contiguous one-dimensional uint64 array.

    Raises:
        UserError: If a seed is not an integer in the range of uint64.
    """
    if isinstance(seeds, np.ndarray) and seeds.dtype == np.uint64 and seeds.ndim == 1:
        return np.ascontiguousarray(seeds)
    values = np.array(seeds, dtype=object, ndmin=1)
    for seed in values:
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
            message = f"seed must be an integer from 0 to 2**64 - 1, got {reprlib.repr(seed)}"
            raise UserError(message, value=seed)
    return values.astype(np.uint64)


def derive_seed(label: str, *values: int) -> int:
    """Hash `label` and `values` to a 64-bit seed, from which `values` cannot be recovered."""
    text = " ".join([label, *map(str, values)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def generate_uint64(seeds: Seeds, index: ArrayLike) -> Seeds:
    """Return SplitMix64's output number `index` (from 0), broadcasting `index` with `seeds`."""
    counters = np.atleast_1d(index).astype(np.uint64) + np.uint64(1)
    bits: Seeds = mix_bits(seeds + counters * GOLDEN_GAMMA)
    return bits


def uniform(seeds: Seeds, index: ArrayLike) -> NDArray[np.float64]:
    """Return sample number `index` for each of `seeds`, uniformly distributed in [0, 1)."""
    return (generate_uint64(seeds, index) >> np.uint64(11)) * 2.0**-53
