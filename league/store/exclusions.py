"""Excluding games from the leaderboards (`rts strike`). Excluded games remain stored.

The exclusion flag of a tournament or an agent is its `struck` column.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter

from rts_arena.league.store import aggregates, games, tournaments
from rts_arena.league.store.agents import list_versions
from rts_arena.league.store.database import Store
from rts_arena.league.store.records import Round

_ROUNDS_PER_BATCH = 10_000


def exclude_tournament(store: Store, name: str, excluded: bool = True) -> None:
    """Exclude a tournament's games, or include them again if `excluded` is False."""
    with store.begin_write() as connection:
        tournament = tournaments.get_tournament(store, name)
        agent_ids = [entry.agent_id for entry in tournaments.list_entries(store, tournament.id)]
        with _rebuild_statistics(store, agent_ids, [tournament.scenario_id]):
            connection.execute(
                "UPDATE tournaments SET struck = ? WHERE id = ?", [excluded, tournament.id]
            )


def exclude_agent(store: Store, reference: str, excluded: bool = True) -> None:
    """Exclude the games of `NAME@3` or of all versions of `NAME`, or include them again."""
    with store.begin_write() as connection:
        agent_ids = [agent.id for agent in list_versions(store, reference)]
        scenario_ids = {
            scenario_id
            for agent_id in agent_ids
            for scenario_id in tournaments.list_entered_scenario_ids(store, agent_id)
        }
        with _rebuild_statistics(store, agent_ids, scenario_ids):
            connection.executemany(
                "UPDATE agents SET struck = ? WHERE id = ?",
                [(excluded, agent_id) for agent_id in agent_ids],
            )


@contextmanager
def _rebuild_statistics(
    store: Store, agent_ids: Sequence[int], scenario_ids: Collection[int]
) -> Iterator[None]:
    """Keep the scenarios' statistics correct while the `with` body changes exclusion flags.

    On entry, remove the rated rounds of `agent_ids` from the statistics. On exit, add the rounds
    of `agent_ids` that are rated under the new flags.
    """

    def update_boards(update: Callable[[Store, int, int, Sequence[Round]], None]) -> None:
        for scenario_id in scenario_ids:
            agent_rounds = games.iterate_agent_rounds(store, agent_ids, scenario_id)
            for tournament_id, group in itertools.groupby(agent_rounds, itemgetter(0)):
                rounds = map(itemgetter(1), group)
                for batch in itertools.batched(rounds, _ROUNDS_PER_BATCH, strict=False):
                    rated_rounds = games.filter_rated_rounds(store, tournament_id, batch)
                    update(store, scenario_id, tournament_id, rated_rounds)

    update_boards(aggregates.remove_rounds)
    yield
    update_boards(aggregates.add_rounds)
