"""A league's agents in the store: creating the league, and registering its snapshots."""

import logging
import shlex
import time
from contextlib import suppress

from rts_arena.agents.checkpoint import Weights, encode_checkpoint
from rts_arena.agents.spec import AgentSpec, CheckpointSpec
from rts_arena.agents.time_control import Clock
from rts_arena.arena import LocalArena
from rts_arena.common.errors import UserError, attribute_errors_to
from rts_arena.game.scenarios import Scenario
from rts_arena.game.seeds import derive_seed
from rts_arena.league.agent_resolution import get_agent_spec
from rts_arena.league.store.agents import AgentVersion, get_agents_by_ids
from rts_arena.league.training.pfsp import Role
from rts_arena.league.training.state import BudgetUsage, LeagueState, Learner, Player
from rts_arena.trainers.core.checkpointer import build_header
from rts_arena.trainers.core.optimization import (
    configure_torch,
    export_weights,
    load_initial_weights,
)
from rts_arena.trainers.league.behavior_cloning import clone_behavior
from rts_arena.trainers.league.settings import LeagueSettings
from rts_arena.trainers.league.training_task import create_league_agent
from rts_arena.trainers.settings import split_names
from rts_arena.workers.pool import WorkerPool

INITIAL_POLICY = "start"
"""The suffix of the initial policy's agent name, and its key among the learners' weights."""
CHAMPION = "champion"

_logger = logging.getLogger(__name__)


def get_learner_roles(settings: LeagueSettings) -> dict[str, Role]:
    """Return each learner's role by its name suffix, such as `main` or `main-exploiter-2`."""
    role_counts: dict[Role, int] = {"main": 1}
    if settings.matchmaking == "league":
        role_counts = {
            "main": settings.mains,
            "main-exploiter": settings.mains * settings.main_exploiters,
            "league-exploiter": settings.league_exploiters,
        }
    return {
        f"{role}-{index + 1}" if count > 1 else role: role
        for role, count in role_counts.items()
        for index in range(count)
    }


class Population:
    """Registers and looks up the agents of the league `league_name`."""

    def __init__(
        self, arena: LocalArena, league_name: str, settings: LeagueSettings, scenario: Scenario
    ) -> None:
        self._arena, self._league_name = arena, league_name
        self._settings, self._scenario = settings, scenario
        configure_torch(derive_seed("league", settings.seed), thread_count=1)
        self._agent = create_league_agent(settings, scenario)

    def create_league(self, worker_pool: WorkerPool) -> tuple[LeagueState, dict[str, Weights]]:
        """Register the fixed players and the initial policy.

        Returns:
            The new state, and the weights of each learner and of `INITIAL_POLICY`.
        """
        settings, start_time_s = self._settings, time.monotonic()
        roles = get_learner_roles(settings)
        for suffix in (INITIAL_POLICY, CHAMPION, *roles):
            self._arena.check_name(self._get_agent_name(suffix))
        fixed_players = self._register_fixed_players()
        if initial_checkpoint := settings.start:
            load_initial_weights(initial_checkpoint, self._scenario, self._agent)
        else:
            _logger.info("Training the initial policy by behavior cloning.")
            clone_behavior(settings, self._scenario, self._agent, worker_pool)
        weights = export_weights(self._agent)
        initial_agent = self.register_snapshot(self._get_agent_name(INITIAL_POLICY), weights)
        usage = BudgetUsage(seconds=time.monotonic() - start_time_s)
        initial_player = Player(
            id=initial_agent.id, name=initial_agent.label, role="start", frozen_at=usage
        )
        learners = [
            Learner(
                name=self._get_agent_name(suffix),
                role=role,
                parent=initial_agent.label,
                last_snapshot_at=usage,
            )
            for suffix, role in roles.items()
        ]
        state = LeagueState(
            name=self._league_name,
            scenario=self._scenario.to_config(),
            settings=settings.get_resume_identity(),
            budget_usage=usage,
            players=[*fixed_players, initial_player],
            learners=learners,
        )
        learner_names = [learner.name for learner in learners]
        return state, dict.fromkeys([INITIAL_POLICY, *learner_names], weights)

    def refresh_fixed_players(self, state: LeagueState) -> None:
        """Replace each fixed player whose file or service has changed with its new version."""
        active_players = [player for player in state.players if not player.replaced]
        for player in active_players:
            if player.role != "fixed":
                continue
            agent = self._get_agent_version(player)
            with suppress(UserError):  # An unreachable player is suspended once it fails a task.
                agent = self._arena.agent_manager.refresh_version(agent, self._scenario, Clock())
            if agent.id == player.id:
                continue
            _logger.info("%s has changed; replacing it with %s.", player.name, agent.label)
            player.replaced = True
            # The change may have restored an earlier version, which is already a player.
            if reverted := next((other for other in state.players if other.id == agent.id), None):
                reverted.replaced = False
            else:
                state.players.append(Player(id=agent.id, name=agent.label, role="fixed"))

    def register_snapshot(
        self, name: str, weights: Weights, steps: int = 0, parent: str = ""
    ) -> AgentVersion:
        """Register `weights` as the next version of the agent `name`."""
        command = shlex.join(["rts", "league", "train", *self._settings.to_flags()])
        header = build_header(
            self._agent, learner="ppo", scenario=self._scenario, command=command, steps=steps
        )
        spec = CheckpointSpec(name=name, content=encode_checkpoint(header, weights))
        return self._arena.register(name, spec, parent=parent)

    def register_champion(self, player: Player) -> None:
        """Register the checkpoint of `player` again, as `LEAGUE-champion`."""
        self._arena.register(self._get_agent_name(CHAMPION), player.name, parent=player.name)

    def get_player_spec(self, player: Player) -> AgentSpec:
        """Return a spec that can be sent to a worker on another machine."""
        agent = self._get_agent_version(player)
        return get_agent_spec(self._arena.store, agent, self._scenario).embed_checkpoint()

    def _get_agent_name(self, suffix: str) -> str:
        return f"{self._league_name}-{suffix}"

    def _get_agent_version(self, player: Player) -> AgentVersion:
        [agent] = get_agents_by_ids(self._arena.store, [player.id])
        return agent

    def _register_fixed_players(self) -> list[Player]:
        players: dict[int, Player] = {}  # By id, because two names can refer to one agent.
        for name in split_names(self._settings.fixed):
            with attribute_errors_to("fixed", name):
                agent = self._arena.agent_manager.resolve_agent(
                    name, self._scenario, Clock(), trusted=True
                )
            players[agent.id] = Player(id=agent.id, name=agent.label, role="fixed")
        if self._settings.matchmaking == "fixed" and not players:
            raise UserError("--matchmaking fixed requires at least one player in --fixed")
        return list(players.values())
