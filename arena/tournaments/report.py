"""The progress and standings of a stored tournament."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from rts_arena.arena.results import Standing, compute_points, compute_standing
from rts_arena.arena.sprt import SequentialTest, SprtResult
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.league.leaderboard import Rating, compute_leaderboard
from rts_arena.league.store.agents import get_display_names
from rts_arena.league.store.database import Store
from rts_arena.league.store.games import get_seat_results
from rts_arena.league.store.scenarios import get_scenario_label
from rts_arena.league.store.tournaments import (
    Tournament,
    get_tournament,
    get_tournament_agents,
    is_tournament_running,
    list_entries,
)

type ReportState = Literal["waiting", "running", "stopped", "finished", "cancelled", "failed"]


class Report(BaseModel):
    """A tournament's progress. Only a full report has `agents`, `ratings` and `sprt`."""

    name: str
    owner: str
    scenario: str
    state: ReportState
    """A "waiting" tournament is queued on a server. A "stopped" tournament was interrupted, and
    resumes when its command is run again."""
    error: str
    games: int
    """The number of stored games."""
    planned: int
    """The number of games when the tournament is finished."""
    decisions_per_s: float
    created_at: float
    """Unix time in seconds."""
    struck: bool
    """Whether its games are excluded from the leaderboard."""
    agents: list[Standing] = []
    """The agents that have stored games, in the order of the plan."""
    ratings: list[Rating] = []
    """Fitted to this tournament's games only."""
    sprt: SprtResult | None = None

    @property
    def is_pending(self) -> bool:
        """Whether more games will be played without any further command."""
        return self.state in ("waiting", "running")


def build_summary_report(store: Store, tournament: Tournament) -> Report:
    """Return the progress of `tournament`, without reading its games."""
    is_running = tournament.state == "open" and is_tournament_running(store, tournament.id)
    if tournament.state == "open" and not is_running:
        tournament = get_tournament(store, tournament.name)  # It may have just ended.
    state: ReportState
    if tournament.state != "open":
        state = tournament.state
    elif is_running:
        state = "running"
    else:
        is_queued = tournament.served
        state = "waiting" if is_queued else "stopped"
    return Report(
        name=tournament.name,
        owner=tournament.owner,
        scenario=get_scenario_label(store, tournament.scenario_id),
        state=state,
        error=tournament.error,
        games=tournament.game_count,
        planned=tournament.game_count if state == "finished" else tournament.planned_game_count,
        decisions_per_s=tournament.decision_count / max(tournament.duration_s, 1e-9),
        created_at=tournament.created_at,
        struck=tournament.excluded,
    )


def build_full_report(store: Store, tournament: Tournament) -> Report:
    """Return the progress of `tournament`, with its standings, ratings and test result."""
    report, plan = build_summary_report(store, tournament), Plan.from_tournament(tournament)
    report.agents = _compute_standings(store, tournament, plan.seats or 2)
    leaderboard = compute_leaderboard(store, tournament.id, report.scenario, include_retired=True)
    report.ratings = leaderboard.ratings
    sprt = load_sequential_test(store, tournament, plan)
    report.sprt = sprt.result if sprt else None
    return report


def _compute_standings(store: Store, tournament: Tournament, seat_count: int) -> list[Standing]:
    names = get_display_names(get_tournament_agents(store, tournament.id))
    seat_results = get_seat_results(store, tournament)
    # A stable sort keeps each agent's games in schedule order, and so its rounds together.
    order_by_agent = seat_results[:, 0].argsort(kind="stable")
    agent_ids, *columns = seat_results[order_by_agent].T
    standings = []
    for name, entry in zip(names, list_entries(store, tournament.id), strict=True):
        start, end = agent_ids.searchsorted([entry.agent_id, entry.agent_id + 1])
        if start < end:
            standing = compute_standing(
                name, seat_count, *(column[start:end] for column in columns)
            )
            standings.append(replace(standing, fault=entry.fault, withdrawn=entry.withdrawn))
    return standings


def load_sequential_test(store: Store, tournament: Tournament, plan: Plan) -> SequentialTest | None:
    """Return the sequential test after the stored games, or None if `plan` has no `sprt`."""
    if not plan.sprt:
        return None
    agent_ids, _, outcomes, _, _ = get_seat_results(store, tournament).T
    first_agent_id = list_entries(store, tournament.id)[0].agent_id
    points = compute_points(outcomes[agent_ids == first_agent_id])
    sprt = SequentialTest(plan.sprt)
    # Only counted pairs are stored, so the game numbers have no gaps.
    sprt.add_results(np.arange(len(points)), points)
    return sprt
