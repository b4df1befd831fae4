"""SplitMix64 (Steele, Lea and Flood, 2014), for damage rolls and for shuffling the seats."""

import numpy as np

from rts_arena.game.engine.state import GameState
from rts_arena.game.jit import jit_inline
from rts_arena.game.seeds import GOLDEN_GAMMA, mix_bits

mix_uint64 = jit_inline(mix_bits)


@jit_inline
def generate_damage_bits(game: GameState) -> np.uint64:
    """Advance the generator that only damage rolls use, and return its output."""
    game.damage_rng_state += GOLDEN_GAMMA
    bits: np.uint64 = mix_uint64(game.damage_rng_state)
    return bits


@jit_inline
def sample_tick_integer(game: GameState, sample_index: int, upper_bound: int) -> int:
    """Return sample `sample_index` of the current tick, an integer in [0, `upper_bound`).

    The generator is counter-based, so games with the same seed get the same samples regardless of
    the actions taken.
    """
    counter = np.uint64((game.tick << 8) + sample_index)
    bits = mix_uint64(game.order_seed + counter * GOLDEN_GAMMA) >> np.uint64(32)
    return int(np.int64(bits) * upper_bound >> 32)
