"""Observations, action masks and rewards.

Each observation has a Numba kernel in the module of its name, and a function in `builders.py` that
allocates its arrays. `layouts.py`, one level up, names the indices. In every kernel,
`game_indices` and `seats` have length `batch_size`, and each pair selects one seat of one game in
`states` [games, bytes].
"""
