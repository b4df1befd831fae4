"""Exporting the stored games of human players as a dataset."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rts_arena.arena import LocalArena
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.league.agent_resolution import is_registered_name
from rts_arena.league.store.agents import find_agent, get_agent
from rts_arena.league.store.database import Store
from rts_arena.league.store.games import list_agent_seats
from rts_arena.league.store.scenarios import find_scenario_id, get_scenario
from rts_arena.trainers.data.dataset import write_dataset
from rts_arena.trainers.data.episode_recorder import EpisodeRecorder
from rts_arena.trainers.data.episodes import create_header

_logger = logging.getLogger(__name__)


class _HumanSeat(NamedTuple):
    """A human player's seat (player slot) in a stored game."""

    game_id: int
    seat: int
    scenario_id: int
    player_index: int
    """An index into the dataset's list of player names."""
    action_set: str


def are_human_players(names: Sequence[str]) -> bool:
    """Return whether all `names` are registered human players.

    Raises:
        UserError: If `names` has both human players and agents.
    """
    if not (any(map(is_registered_name, names)) and Store.exists()):
        return False
    with closing(Store()) as store:
        agents = [find_agent(store, name) if is_registered_name(name) else None for name in names]
    is_human = [agent is not None and agent.kind == "person" for agent in agents]
    if any(is_human) and not all(is_human):
        raise UserError("a dataset cannot mix human players and agents; record them separately")
    return all(is_human)


def export_human_games(
    names: Sequence[str],
    output_path: str | Path,
    scenario: Scenario | None = None,
    *,
    actions: str | None = None,
    observation: str | None = None,
) -> None:
    """Write the games of the players `names` in one scenario and action set, newest first.

    `scenario` and `actions` default to those of the newest matching game.
    """
    with LocalArena() as arena:
        seats = [
            seat
            for seat in _list_human_seats(arena, names, scenario)
            if actions is None or seat.action_set == actions
        ]
        if not seats:
            raise UserError(f"no stored games of {', '.join(names)} match; see `rts games`")
        scenario_id, action_set = seats[0].scenario_id, seats[0].action_set
        if action_set == "orders":
            _logger.info(
                "These games use mouse orders. To train on them, play with --actions macro."
            )
        scenario = get_scenario(arena.store, scenario_id)
        header = create_header(scenario, {names[0]: action_set}, names, observation)
        with write_dataset(Path(output_path).expanduser(), header) as writer:
            for seat in seats:
                if seat.scenario_id == scenario_id and seat.action_set == action_set:
                    recorder = partial(
                        EpisodeRecorder, header, seat.player_index, writer.add_episode
                    )
                    arena.replay(seat.game_id).run_observer(recorder, seat.seat)


def _list_human_seats(
    arena: LocalArena, names: Sequence[str], scenario: Scenario | None
) -> list[_HumanSeat]:
    """Return the players' seats in `scenario`, or in all scenarios, newest game first."""
    agents = [get_agent(arena.store, name, include_retired=True) for name in names]
    scenario_id = find_scenario_id(arena.store, scenario.ensure_two_seats()) if scenario else None
    if scenario and scenario_id is None:
        return []
    seats = (
        _HumanSeat(
            row.game_id,
            row.seat,
            row.scenario_id,
            player_index,
            arena.replay(row.game_id).infer_action_set(row.seat),
        )
        for player_index, agent in enumerate(agents)
        for row in list_agent_seats(arena.store, agent.id, scenario_id)
    )
    return sorted(seats, reverse=True)
