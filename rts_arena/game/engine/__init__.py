"""The game rules, compiled with Numba. `docs/rules.md` is their specification.

Conventions of the compiled code, here and in `macro/` and `observations/`:

- `game`, `player`, `tile` and `unit` are records that point into a game's state (see `state.py`).
- A `seat` is a player's index in the game.
- A `slot` is an index into a game's units, and changes when a unit is removed. An id is stable.
- A function that finds nothing returns `NONE`, or `(NONE, NONE)` for a position.
- `field + 0` widens a record's narrow integer to int64, so that a variable has a single type.
"""
