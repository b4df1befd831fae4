"""Helpers for tests of macros and fog on the `skirmish` scenario."""

from dataclasses import replace

from rts_arena.game import load_scenario


def load_skirmish(game_map=None, **option_values):
    """Return the `skirmish` scenario on `game_map`, with `option_values` overriding its options."""
    scenario = load_scenario("skirmish", game_map)
    return replace(scenario, options=scenario.options.model_copy(update=option_values))
