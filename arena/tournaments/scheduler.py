"""A server's background jobs: queued tournaments, and placements (games that rate a new agent).

The queues are in the store, so unfinished jobs resume after a restart. To add a kind of job, write
a `JobSource` and add it to the list that `ArenaService` passes to `JobScheduler`.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from rts_arena.agents.time_control import Clock
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.authorization import Principal, Quotas
from rts_arena.arena.game_observer import ObserverFactory
from rts_arena.arena.tournaments.placement_games import run_placement
from rts_arena.arena.tournaments.runner import play_tournament
from rts_arena.arena.tournaments.spectators import SpectatorHub
from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import get_agents_by_ids
from rts_arena.league.store.placement_queue import list_queued_placements
from rts_arena.league.store.tournaments import list_queued_tournaments

POLL_INTERVAL_S = 0.5
SHUTDOWN_TIMEOUT_S = 3

_logger = logging.getLogger(__name__)


class JobFunction(Protocol):
    def __call__(self, *, should_stop: Callable[[], bool]) -> object:
        """Run the job until it is complete or `should_stop()` is true."""


class Job(NamedTuple):
    key: Hashable
    """Identifies the job across polls, so that it never runs twice at the same time."""
    group: Hashable
    """Jobs with the same value share `group_limit`, such as the tournaments of one entrant."""
    group_limit: int
    """The maximum number of running jobs in `group`."""
    function: JobFunction


type JobSource = Callable[[], Iterable[Job]]
"""Returns the unfinished jobs of one kind, in order of priority."""


class JobScheduler:
    """Polls `job_sources` in order, and runs at most `max_running` jobs, each in a thread."""

    def __init__(
        self,
        job_sources: Sequence[JobSource],
        max_running: int,
        poll_interval_s: float = POLL_INTERVAL_S,
    ) -> None:
        self._job_sources = job_sources
        self._max_running = max_running
        self._poll_interval_s = poll_interval_s
        self._running_jobs: dict[threading.Thread, Job] = {}
        # The keys of running jobs, and of jobs that raised an unexpected exception. The latter
        # are not retried until the next server start, so that a bug is logged only once.
        self._blocked_keys: set[Hashable] = set()
        self._stop_event, self._wake_event = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_loop, daemon=True, name="rts-scheduler")

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Poll the job sources without waiting for the end of the poll interval."""
        self._wake_event.set()

    def stop(self, timeout_s: float = SHUTDOWN_TIMEOUT_S) -> None:
        """Stop all jobs, waiting at most `timeout_s`. The next server plays unsaved games again."""
        self._stop_event.set()
        self._wake_event.set()
        self._thread.join()
        for thread in self._running_jobs:
            thread.join(timeout_s / len(self._running_jobs))

    def _run_loop(self) -> None:
        while not self._stop_event.is_set():
            self._wake_event.clear()
            try:
                self._start_jobs()
            except UserError as error:
                _logger.warning("%s", error)
            if not self._stop_event.is_set():
                self._wake_event.wait(self._poll_interval_s)

    def _start_jobs(self) -> None:
        self._running_jobs = {
            thread: job for thread, job in self._running_jobs.items() if thread.is_alive()
        }
        # A job that ends during the poll may still be listed, so copy the keys first.
        blocked_keys = self._blocked_keys.copy()
        group_counts = Counter(job.group for job in self._running_jobs.values())
        for list_jobs in self._job_sources:
            for job in list_jobs():
                if len(self._running_jobs) >= self._max_running:
                    return
                if job.key not in blocked_keys and group_counts[job.group] < job.group_limit:
                    group_counts[job.group] += 1
                    self._blocked_keys.add(job.key)
                    thread = threading.Thread(target=self._run_job, args=(job,), daemon=True)
                    self._running_jobs[thread] = job
                    thread.start()

    def _run_job(self, job: Job) -> None:
        try:
            job.function(should_stop=self._stop_event.is_set)
        except UserError as error:
            _logger.warning("%s", error)
        self._blocked_keys.remove(job.key)


def _create_observers(spectator_hub: SpectatorHub, tournament_name: str) -> list[ObserverFactory]:
    return [partial(spectator_hub.create_publisher, tournament_name)]


def list_tournament_jobs(
    agent_manager: AgentManager, spectator_hub: SpectatorHub, quotas: Quotas
) -> Iterator[Job]:
    """Yield a job for each queued tournament, oldest first."""
    for tournament in list_queued_tournaments(agent_manager.store):
        is_admin = Principal.from_owner(tournament.owner).is_admin
        observers = _create_observers(spectator_hub, tournament.name)
        yield Job(
            key=("tournament", tournament.id),
            group=("tournament", tournament.owner),
            group_limit=quotas.max_running_jobs
            if is_admin
            else quotas.max_running_tournaments_per_entrant,
            function=partial(play_tournament, agent_manager, tournament.name, observers=observers),
        )


def list_placement_jobs(
    agent_manager: AgentManager, spectator_hub: SpectatorHub, quotas: Quotas, clock: Clock
) -> Iterator[Job]:
    """Yield a job for each queued placement, newest first. Offline inbound agents are skipped."""
    placements = list_queued_placements(agent_manager.store)
    agents = get_agents_by_ids(agent_manager.store, (queued.agent_id for queued in placements))
    for placement, agent in zip(placements, agents, strict=True):
        if agent.kind != "connected" or agent_manager.is_online(agent):
            yield Job(
                key=("placement", placement),
                group=("placement", agent.owner),
                group_limit=quotas.max_running_placements_per_owner,
                function=partial(
                    run_placement,
                    agent_manager,
                    placement.agent_id,
                    placement.scenario_id,
                    clock,
                    get_observers=partial(_create_observers, spectator_hub),
                ),
            )
