"""A summary of a league. The field names are the keys of `rts league status --json`."""

from typing import Self

from pydantic import BaseModel

from rts_arena.game.rules import Kind
from rts_arena.league.rating.bradley_terry import Z_95
from rts_arena.league.training.payoff import Payoff, compute_payoff
from rts_arena.league.training.state import LeagueState, Learner, Player


class LearnerStatus(BaseModel):
    name: str
    role: str
    steps: int
    snapshots: int
    """The number of its snapshots."""
    win_rates: dict[str, float]
    """The win rate in recent training games against each opponent since the last reset."""

    @classmethod
    def from_state(cls, state: LeagueState, learner: Learner) -> Self:
        opponents = [name for name in learner.win_rates.totals if name != learner.name]
        return cls(
            name=learner.name,
            role=learner.role,
            steps=learner.steps,
            snapshots=sum(player.learner == learner.name for player in state.players),
            win_rates={name: learner.win_rates.get_win_rate(name) for name in opponents},
        )


class PlayerStatus(BaseModel):
    name: str
    role: str
    learner: str
    minutes: float
    """The league's training time when this player was frozen."""
    games: int
    """The number of its evaluation games."""
    elo: float
    low: float
    """The lower bound of the 95% interval of `elo`."""
    high: float
    """The upper bound of that interval."""
    nash: float
    """Its probability in the Nash mixture."""
    against_nash: float
    """Its expected score against the Nash mixture."""
    builds: dict[str, float]
    """Mean units produced per game, by unit kind."""

    @classmethod
    def from_payoff(cls, player: Player, payoff: Payoff, index: int) -> Self:
        """Return the status of `player`, which is at `index` on the axes of `payoff`."""
        elo, margin = payoff.elo[index], Z_95 * payoff.elo_standard_errors[index]
        return cls(
            name=player.name,
            role=player.role,
            learner=player.learner,
            minutes=player.frozen_at.seconds / 60,
            games=player.game_count,
            elo=elo,
            low=elo - margin,
            high=elo + margin,
            nash=payoff.mixture[index],
            against_nash=payoff.scores_against_mixture[index],
            builds={
                kind.name.lower(): player.unit_counts[kind] / player.game_count
                for kind in Kind
                if player.game_count
            },
        )


class LeagueStatus(BaseModel):
    name: str
    scenario: str
    done: float
    """The fraction of the budget that is used, from 0 to 1."""
    minutes: float
    steps: int
    """The total training steps of the learners."""
    champion: str | None
    """The name of the best player: final if `finished`, and otherwise the current leader."""
    finished: bool
    learners: list[LearnerStatus]
    players: list[PlayerStatus]
    payoff: list[list[float | None]]
    """The row player's mean score against the column player, or None if they have no games."""

    @classmethod
    def from_state(cls, state: LeagueState) -> Self:
        payoff = compute_payoff(state)
        leader = state.players[payoff.ranking[0]].name if payoff.ranking else None
        return cls(
            name=state.name,
            scenario=state.scenario.name or "",
            done=state.progress,
            minutes=state.budget_usage.seconds / 60,
            steps=sum(learner.steps for learner in state.learners),
            champion=state.champion or leader,
            finished=bool(state.champion),
            learners=[LearnerStatus.from_state(state, learner) for learner in state.learners],
            players=[
                PlayerStatus.from_payoff(player, payoff, index)
                for index, player in enumerate(state.players)
            ],
            payoff=[
                [
                    points / game_count if game_count else None
                    for points, game_count in zip(points_row, game_count_row, strict=True)
                ]
                for points_row, game_count_row in zip(
                    payoff.points, payoff.game_counts, strict=True
                )
            ],
        )
