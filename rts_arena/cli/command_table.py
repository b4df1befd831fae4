"""The table of all `rts` commands. It imports none of them, so that `rts --help` is fast.

To add a command, define it with Click in a module of `commands/`, and add a `LazyCommand` here.
"""

import importlib
from typing import Any, override

import click

import rts_arena
from rts_arena.trainers.learner_registry import LEARNERS


class LazyCommand(click.Command):
    """A table entry that imports its implementation when the command is invoked.

    Args:
        name: The command's name.
        target: `MODULE:ATTRIBUTE`, relative to `rts_arena.cli.commands`. The attribute is a
            `click.Command`, or a function that creates one from `name`.
        summary: One line for the list of commands.
    """

    def __init__(self, name: str, target: str, summary: str) -> None:
        super().__init__(name, short_help=summary)
        self._target = target

    def load_command(self) -> click.Command:
        """Import and return the implementation."""
        module_name, _, attribute_name = self._target.partition(":")
        module = importlib.import_module(f"rts_arena.cli.commands.{module_name}")
        target = getattr(module, attribute_name)
        return target if isinstance(target, click.Command) else target(self.name)

    @override
    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        return self.load_command().make_context(info_name, args, parent, **extra)


class CommandGroup(click.Group):
    """A group that lists its commands in table order. A missing command is a usage error."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__(name, no_args_is_help=False, **kwargs)

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


_DATASET_COMMANDS = [
    LazyCommand("info", "dataset.info:show_dataset", "Show the contents of a dataset."),
    LazyCommand("export", "dataset.minari:export_dataset", "Export a dataset to Minari."),
    LazyCommand("import", "dataset.minari:import_dataset", "Import a dataset from Minari."),
]
_TRAIN_COMMANDS = [
    LazyCommand(name, "train:create_train_command", summary) for name, summary in LEARNERS.items()
]
_LEAGUE_COMMANDS = [
    LazyCommand("train", "league.train:run_league", "Train a league, or resume its training."),
    LazyCommand("status", "league.status:show_status", "Show a league's players and champion."),
]
_AGENT_COMMANDS = [
    LazyCommand("new", "agent.new:create_bot_file", "Create a bot file from a template."),
    LazyCommand("check", "agent.check:check_conformance", "Test an agent's protocol conformance."),
    LazyCommand("serve", "agent.serve:serve_agents", "Run an agent as a gRPC service."),
    LazyCommand("connect", "agent.connect:connect_agent", "Connect an agent to an arena server."),
    LazyCommand("add", "agent.registry:add_agent", "Register an agent or a new version of one."),
    LazyCommand("list", "agent.registry:list_agents", "List the registered agent versions."),
    LazyCommand("remove", "agent.registry:remove_agent", "Retire a registered agent."),
]
_TOKEN_COMMANDS = [
    LazyCommand("issue", "token:issue_token", "Print a new access token for an entrant."),
    LazyCommand("revoke", "token:revoke_token", "Revoke an entrant's access token."),
    LazyCommand("list", "token:list_entrants", "List the entrants that were issued a token."),
]
_COMMANDS = [
    LazyCommand("play", "play:play_in_browser", "Play against agents in the browser."),
    LazyCommand("match", "match:run_match", "Play a match between agents."),
    LazyCommand("eval", "evaluate:run_evaluation", "Evaluate one agent's return and win rate."),
    LazyCommand("tournament", "tournament:run_tournament", "Play or resume a rated tournament."),
    LazyCommand("tournaments", "tournament:list_tournaments", "List stored tournaments."),
    LazyCommand("follow", "tournament:follow_tournament", "Show a tournament's progress."),
    LazyCommand("cancel", "tournament:cancel_tournament", "Cancel a tournament."),
    LazyCommand("leaderboard", "results:show_leaderboard", "Show the Elo ratings of a scenario."),
    LazyCommand("strike", "strike:exclude_games", "Exclude games from the leaderboards."),
    LazyCommand("games", "results:list_games", "List stored games."),
    LazyCommand("replay", "replay:export_replay", "Verify a replay, and save it as GIF or HTML."),
    LazyCommand("serve", "serve:serve_arena", "Run the arena server for gRPC and browsers."),
    LazyCommand("record", "dataset.record:record_games", "Record a dataset for offline learning."),
    LazyCommand("reproduce", "reproduce:run_experiments", "Reproduce the published experiments."),
    CommandGroup(
        "dataset", commands=_DATASET_COMMANDS, help="Inspect, export or import a dataset."
    ),
    CommandGroup(
        "train",
        commands=_TRAIN_COMMANDS,
        help="Train an agent, and save a checkpoint.",
        context_settings={"token_normalize_func": str.lower},  # Learner names ignore case.
    ),
    CommandGroup("league", commands=_LEAGUE_COMMANDS, help="Train a league, or show its status."),
    CommandGroup(
        "agent", commands=_AGENT_COMMANDS, help="Create, check, serve or register agents."
    ),
    CommandGroup("token", commands=_TOKEN_COMMANDS, help="Manage the arena's access tokens."),
]


@click.command(
    "rts",
    cls=CommandGroup,
    commands=_COMMANDS,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(rts_arena.__version__, message="%(version)s", help="Print the version.")
@click.pass_context
def root_command(context: click.Context) -> None:
    """Train, serve and rank agents for the real-time strategy game DeepRTS.

    \b
    Examples:
      rts play novice
      rts match gadt ddqn --gif game.gif
    """
    if not context.invoked_subcommand:
        click.echo(context.get_help())
