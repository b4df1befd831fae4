"""The game loop: many games in one environment, each advancing when its own agents respond."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import numpy as np

from rts_arena.agents.base import Ending
from rts_arena.agents.seat_binding import derive_seat_seeds, get_default_ending
from rts_arena.arena.game_observer import ObserverFactory, StartedGames, attach_observers
from rts_arena.arena.replay import ReplayRecorder
from rts_arena.arena.runner.completion_queue import CompletionQueue
from rts_arena.arena.runner.dispatcher import MAX_OPEN_PARTICIPANTS, GameDispatcher
from rts_arena.arena.runner.participant import NO_FAULT, VOID, AgentResponse, Participant
from rts_arena.arena.runner.schedule import DEFAULT_CONCURRENT, MAX_CONCURRENT, Schedule
from rts_arena.arena.runner.state import GameResults, RunnerState, compute_ranks
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.types import SeatGroup
from rts_arena.game.layouts import Outcome
from rts_arena.game.rules import NONE
from rts_arena.game.scenarios import Scenario

_NO_GAMES = np.zeros(0, np.int64)


def run_games(
    scenario: Scenario,
    participants: Sequence[Participant],
    schedule: Schedule,
    *,
    max_concurrent: int = DEFAULT_CONCURRENT,
    max_open_participants: int = MAX_OPEN_PARTICIPANTS,
    observers: Sequence[ObserverFactory] = (),
    record_replays: bool = False,
    synchronous: bool = False,
) -> Generator[GameResults]:
    """Play the games of `schedule`, and yield their results as they finish.

    A batch is yielded on every iteration of the loop. It is empty if no game has finished, so the
    caller keeps control while agents are slow. Exhausting or closing the generator releases the
    participants; use `contextlib.closing` to leave early.

    Args:
        scenario: The scenario of every game.
        participants: The agents that `schedule.pairings` indexes.
        schedule: The games to play. Each game is removed from the schedule when it starts.
        max_concurrent: The maximum number of games that one participant is in at once.
        max_open_participants: The maximum number of agents that are running at once.
        observers: Observer factories. Each is called once with the environment.
        record_replays: Whether to fill `GameResults.replays`.
        synchronous: Whether every game waits for every agent in each step. This uses no threads,
            and is faster for a single pairing. Closing the generator early then also reports the
            running games to their agents as abandoned.
    """
    parallel_pairing_count = max(min(len(participants), max_open_participants) // scenario.seats, 1)
    remaining_count = int(schedule.remaining_counts.sum())
    num_envs = min(max_concurrent * parallel_pairing_count, remaining_count, MAX_CONCURRENT)
    env = MultiAgentVectorEnv(scenario, max(num_envs, 1))
    # Each open participant may have one call in progress, and as many others may be closing.
    completion_queue = CompletionQueue(0 if synchronous else 2 * max_open_participants)
    dispatcher = GameDispatcher(
        env,
        participants,
        schedule,
        completion_queue,
        max_concurrent=max_concurrent,
        max_open_participants=max_open_participants,
    )
    runner = GameRunner(env, schedule, dispatcher, completion_queue, observers, record_replays)
    with closing(runner):
        try:
            yield from runner.run_loop()
        except GeneratorExit:
            # In asynchronous mode an agent may be in the middle of a call on another thread.
            if synchronous:
                runner.abandon_games(env.game_indices)
            raise


class GameRunner:
    """The implementation of `run_games`.

    Each iteration starts games at free indices, begins a step in every game that is between steps,
    sends the requests, and finishes the step of every game whose agents have all responded.
    """

    def __init__(
        self,
        env: MultiAgentVectorEnv,
        schedule: Schedule,
        dispatcher: GameDispatcher,
        completion_queue: CompletionQueue,
        observers: Sequence[ObserverFactory],
        record_replays: bool,
    ) -> None:
        self._env = env
        self._schedule = schedule
        self._dispatcher = dispatcher
        self._completion_queue = completion_queue
        self._participants = dispatcher.open_participants
        self._state = RunnerState(schedule, env.num_envs)
        self._no_results = self._state.pop_results(_NO_GAMES, _NO_GAMES, ())
        self._recorder = ReplayRecorder(env) if record_replays else None
        if self._recorder:
            env.add_observer(self._recorder)
        self._game_observers = attach_observers(env, observers)
        env.load_kernels()  # Loading compiled code must not count toward any game's duration.

    def run_loop(self) -> Iterator[GameResults]:
        """Yield the results of each iteration until all scheduled games have finished."""
        state, remaining_counts = self._state, self._schedule.remaining_counts
        participants, completion_queue = self._participants.values(), self._completion_queue
        needs_dispatch = True
        while remaining_counts.any() or (state.pairings != NONE).any():
            if needs_dispatch and remaining_counts.any():
                for pairing, game_indices in self._dispatcher.dispatch_games(state.pairings):
                    self._start_games(pairing, game_indices)
            needs_dispatch = not all(participant.is_ready for participant in participants)

            is_between_steps = (state.pairings != NONE) & (state.pending_response_counts == NONE)
            self._begin_steps(np.flatnonzero(is_between_steps))
            for participant in participants:
                participant.send_requests(completion_queue)
            completion_queue.process_completed(wait=True)
            for participant in participants:
                if response := participant.pop_response():
                    self._record_response(participant, response)

            answered_indices = np.flatnonzero(state.pending_response_counts == 0)
            state.pending_response_counts[answered_indices] = NONE
            state.deciding_faults[answered_indices] = NO_FAULT
            if state.faults[answered_indices].any():
                answered_indices = self._apply_faults(answered_indices)
                needs_dispatch = True
            finished_indices = self._finish_steps(answered_indices)
            if len(finished_indices):
                needs_dispatch = True
                yield self._pop_results(finished_indices)
            else:
                yield self._no_results

    def _start_games(self, pairing: int, game_indices: Indices) -> None:
        schedule = self._schedule
        game_numbers = schedule.take_games(pairing, len(game_indices))
        seeds = schedule.derive_seeds(pairing, game_numbers)
        seats = self._state.start_games(game_indices, pairing, game_numbers, seeds)
        self._env.reset_games(game_indices, seeds)
        for position, participant_index in enumerate(schedule.pairings[pairing].tolist()):
            agent_seats = seats[:, position].copy()
            seat_seeds = derive_seat_seeds(seeds, agent_seats)
            participant = self._participants[participant_index]
            participant.assign_seats(game_indices, agent_seats, seat_seeds)
        for observer in self._game_observers:
            pairing_indices = np.full(len(game_indices), schedule.pairing_indices[pairing])
            observer.on_games_started(
                StartedGames(game_indices, pairing_indices, game_numbers, seeds, seats)
            )

    def _get_playing_seats(self, game_indices: Indices) -> SeatGroup:
        """Return the seats that are still playing, with the scenario's own controller."""
        rows, seats = self._state.is_playing[game_indices].nonzero()
        # `nonzero` returns strided views, for which Numba would compile each kernel again.
        return SeatGroup(self._env.controller, game_indices[rows], np.ascontiguousarray(seats))

    def _group_by_participant(
        self, playing: SeatGroup
    ) -> tuple[list[Participant], list[SeatGroup]]:
        """Split `playing` into one group per participant, each with that agent's controller."""
        participant_indices = self._state.participant_indices[playing.game_indices, playing.seats]
        participants, groups = [], []
        for index in set(participant_indices.tolist()):
            participant = self._participants[index]
            participants.append(participant)
            game_indices = playing.game_indices[participant_indices == index]
            groups.append(participant.binding.get_seat_group(game_indices))
        return participants, groups

    def _begin_steps(self, game_indices: Indices) -> None:
        if not len(game_indices):
            return
        participants, groups = self._group_by_participant(self._get_playing_seats(game_indices))
        decisions = self._env.begin_step(game_indices, groups)
        for participant, group, decision in zip(participants, groups, decisions, strict=True):
            participant.enqueue_request(group, decision)
        state = self._state
        state.pending_response_counts[game_indices] = state.is_playing[game_indices].sum(axis=1)

    def _record_response(self, participant: Participant, response: AgentResponse) -> None:
        state, game_indices = self._state, response.game_indices
        selection = game_indices, participant.binding.seats[game_indices]
        state.faults[selection] = response.faults
        state.seat_results["decision_times_s"][selection] += response.decision_time_s
        if response.connection_failed:
            state.seat_results["connection_failed"][selection] = True
        state.pending_response_counts[game_indices] -= 1

    def _apply_faults(self, game_indices: Indices) -> Indices:
        """Discard the games with a `VOID` fault, and forfeit the seats with any other fault.

        Returns the indices of the games that were not discarded.
        """
        is_void = (self._state.faults[game_indices] == VOID).any(axis=1)
        valid_indices: Indices = game_indices[~is_void]
        self._void_games(game_indices[is_void])
        self._forfeit_seats(valid_indices)
        self._state.faults[game_indices] = NO_FAULT
        return valid_indices

    def _void_games(self, game_indices: Indices) -> None:
        """Discard games in which the arena's own process failed, and schedule them again."""
        state = self._state
        self._env.cancel_step(game_indices)
        self.abandon_games(game_indices)
        for game_index in game_indices.tolist():
            self._schedule.requeue_game(state.pairings[game_index], state.game_numbers[game_index])
        state.pairings[game_indices] = NONE

    def _forfeit_seats(self, game_indices: Indices) -> None:
        env, state = self._env, self._state
        rows, seats = state.faults[game_indices].nonzero()
        game_indices, seats = game_indices[rows], np.ascontiguousarray(seats)
        # The ticks that ran before the agents acted may have decided an outcome, which then stands.
        _, outcomes = env.controller.compute_step_results(game_indices, seats)
        is_undecided = outcomes == Outcome.PLAYING
        game_indices, seats = game_indices[is_undecided], seats[is_undecided]
        # One call for all seats, so that seats which fail in the same step all lose.
        env.resign_seats(game_indices, seats)
        faults = state.faults[game_indices, seats]
        state.seat_results["forfeited"][game_indices, seats] = True
        state.seat_results["endings"][game_indices, seats] = faults
        state.deciding_faults[game_indices] = faults * env.backend.over[game_indices]

    def _finish_steps(self, game_indices: Indices) -> Indices:
        """Finish the step of `game_indices`, and return the games that have ended for all seats."""
        if not len(game_indices):
            return game_indices
        playing = self._get_playing_seats(game_indices)
        participants, groups = self._group_by_participant(playing)
        scenario_result, *results = self._env.finish_step(game_indices, [playing, *groups])
        seat_results, selection = self._state.seat_results, (playing.game_indices, playing.seats)
        seat_results["outcomes"][selection] = scenario_result.outcomes
        seat_results["returns"][selection] += scenario_result.rewards
        seat_results["seat_step_counts"][selection] += 1
        for participant, group, result in zip(participants, groups, results, strict=True):
            participant.binding.record_result(group, result)
            if result.outcomes.any():
                has_ended = result.outcomes != Outcome.PLAYING
                self._finalize_seats(
                    participant, group.game_indices[has_ended], group.seats[has_ended]
                )
        return game_indices[~self._state.is_playing[game_indices].any(axis=1)]

    def _finalize_seats(
        self, participant: Participant, game_indices: Indices, seats: Indices
    ) -> None:
        """Complete the results of `seats`, which have stopped playing, and notify their agent."""
        state, selection = self._state, (game_indices, seats)
        results = state.seat_results
        outcomes, forfeit_causes = results["outcomes"][selection], results["endings"][selection]
        # If a forfeit ended the game, its cause is the ending of the other seats too.
        faults = np.where(forfeit_causes, forfeit_causes, state.deciding_faults[game_indices])
        endings = [
            Ending(fault) if fault else get_default_ending(outcome)
            for fault, outcome in zip(faults.tolist(), outcomes.tolist(), strict=True)
        ]
        results["endings"][selection] = endings
        results["ranks"][selection] = compute_ranks(results["outcomes"][game_indices], seats)
        results["connection_failed"][selection] &= results["forfeited"][selection]
        results["gathered"][selection] = self._env.backend.get_gathered_resources(*selection)
        state.is_playing[selection] = False
        participant.binding.release_seats(game_indices, outcomes, endings)
        participant.record_finished_game()

    def _pop_results(self, game_indices: Indices) -> GameResults:
        replays = self._recorder.pop_replays(game_indices) if self._recorder else ()
        return self._state.pop_results(game_indices, self._env.step_counts[game_indices], replays)

    def abandon_games(self, game_indices: Indices) -> None:
        """Report the running games among `game_indices` to their agents as abandoned."""
        participants, groups = self._group_by_participant(self._get_playing_seats(game_indices))
        for participant, group in zip(participants, groups, strict=True):
            outcomes = np.full(len(group.seats), Outcome.PLAYING, np.int8)
            participant.binding.release_seats(group.game_indices, outcomes)
        self._state.is_playing[game_indices] = False

    def close(self) -> None:
        """Release all open participants."""
        self._completion_queue.close(
            participant.release() for participant in self._participants.values()
        )
