"""The `macro` action set: one high-level action per step, expanded into ordinary unit orders."""
