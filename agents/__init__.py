"""Agents: the `Agent` interface, bots, checkpoints and the gRPC agent service."""

from rts_arena.agents.base import Agent, Ending, Result, Start, Step
from rts_arena.agents.bot import Bot, BotAgent, View
from rts_arena.agents.factory import launch_agent, load_agent

__all__ = [
    "Agent",
    "Bot",
    "BotAgent",
    "Ending",
    "Result",
    "Start",
    "Step",
    "View",
    "launch_agent",
    "load_agent",
]
