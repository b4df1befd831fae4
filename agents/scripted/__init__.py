"""The built-in agents that have no learned weights. Add a new one to `SCRIPTED_AGENTS`."""

from collections.abc import Callable
from functools import partial

from rts_arena.agents.base import Agent
from rts_arena.agents.scripted.baselines import HunterAgent, IdleAgent, RandomAgent
from rts_arena.agents.scripted.macro_bots import MACRO_BOT_PARAMETERS, MacroBot
from rts_arena.agents.scripted.tactician import TacticianAgent

FULL_GAME_SCRIPTS: dict[str, Callable[[], Agent]] = {
    **{name: partial(MacroBot, parameters) for name, parameters in MACRO_BOT_PARAMETERS.items()},
    "tactician": TacticianAgent,
}
"""Constructors, by name, of the agents that are designed for the full game."""

SCRIPTED_AGENTS: dict[str, Callable[[], Agent]] = {
    "random": RandomAgent,
    "idle": IdleAgent,
    "hunter": HunterAgent,
    **FULL_GAME_SCRIPTS,
}
"""Constructors of all scripted agents, by name."""
