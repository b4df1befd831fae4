"""One real-time game: it runs on its own thread, takes commands, and stores its result."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Literal

import numpy as np

from rts_arena.agents.base import Agent
from rts_arena.agents.time_control import Clock
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.arena.live.broadcaster import Broadcaster
from rts_arena.arena.live.commands import ClientCommand, ControlCommand, SetSpeedCommand
from rts_arena.arena.live.config import LiveGameConfig
from rts_arena.arena.live.deadline_agent import DeadlineAgent
from rts_arena.arena.live.frames import Json, capture_frame
from rts_arena.arena.live.human_agent import HumanAgent
from rts_arena.arena.live.step_timer import StepTimer
from rts_arena.arena.runner.loop import run_games
from rts_arena.arena.runner.participant import Participant
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.tournaments.plan import Plan
from rts_arena.common.errors import UserError
from rts_arena.game.engine.state import Indices
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.envs.observers import StepObserver
from rts_arena.game.interface import Interface
from rts_arena.game.layouts import Outcome
from rts_arena.game.scenarios import Scenario
from rts_arena.game.stepping import ScenarioBatch
from rts_arena.league.store.agents import AgentVersion, get_display_names
from rts_arena.league.store.games import get_game_summary, insert_single_game
from rts_arena.league.store.records import GameRecord

_logger = logging.getLogger(__name__)


class LiveSession:
    """A live game. It starts paused, and pauses while any playing human is disconnected.

    A `seat` argument is the seat of a human, or None for a spectator.
    """

    def __init__(
        self,
        agent_manager: AgentManager,
        config: LiveGameConfig,
        scenario: Scenario,
        agents: list[AgentVersion],
        owner: str,
        is_owner_revoked: Callable[[], bool],
    ) -> None:
        """`agents` are the players, by seat.

        `is_owner_revoked` is called in every step, and the game is cancelled if it returns True.
        """
        self.id = secrets.token_hex(6)
        self.config, self.scenario, self.owner = config, scenario, owner
        self.agents = agents
        self.names = [get_display_names([agent])[0] for agent in agents]
        self.timer = StepTimer(config.speed)
        self.humans = {
            seat: HumanAgent(seat, seat_config.actions, scenario.options, self.timer)
            for seat, seat_config in enumerate(config.seats)
            if seat_config.human
        }
        self.seat_keys = {seat: secrets.token_urlsafe(12) for seat in self.humans}
        """The secret in each human's link, by seat."""
        self.host_seat = config.host_seat if config.host_seat in self.humans else None
        self.state: Literal["starting", "playing", "over", "failed"] = "starting"
        self.error = ""
        self.rematch: LiveSession | None = None
        self._lock = threading.RLock()
        self.broadcaster = Broadcaster(self._build_message, self._lock)
        self._agent_manager, self._is_owner_revoked = agent_manager, is_owner_revoked
        self._seed = config.generate_seed()
        self._bots: dict[int, DeadlineAgent] = {}
        self._result: Json | None = None
        self._playing_human_seats = set(self.humans)
        self._was_resumed = False
        self._batch = ScenarioBatch(scenario, [self._seed])  # Shown until the agents are ready.
        self._publish_frames()
        self._thread = threading.Thread(target=self._run_thread, daemon=True, name="rts-live")

    @property
    def is_over(self) -> bool:
        return self.state in ("over", "failed")

    def start(self) -> None:
        self._thread.start()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def cancel(self, reason: str) -> None:
        """End the game without storing it, unless it is already over."""
        if not self.is_over:
            self.error = reason
        self.timer.enable_fast_forward()

    def abandon(self) -> None:
        """End a game that its players have left.

        In a game that has started, the players resign, so that leaving cannot avoid a loss.
        """
        if self._was_resumed and self.humans:
            for human in self.humans.values():
                human.has_resigned = True
            self.timer.enable_fast_forward()
        else:
            self.cancel("the game was abandoned")

    @contextmanager
    def subscribe(self, seat: int | None, notify: Callable[[], None]) -> Iterator[None]:
        """Call `notify`, which must not block, now and whenever the message for `seat` changes."""
        with self._lock:
            self.broadcaster.add_subscriber(seat, notify)
            if seat is None:
                notify()
            else:
                self.broadcaster.notify_subscribers()
        try:
            yield
        finally:
            with self._lock:
                self.broadcaster.remove_subscriber(notify)
                if self._list_disconnected_seats():
                    self.timer.pause()
                if seat is not None:
                    self.broadcaster.notify_subscribers()

    def handle_command(self, seat: int | None, command: ClientCommand) -> None:
        """Apply `command`. The caller checks that its sender may control the game."""
        with self._lock:
            match command:
                case SetSpeedCommand():
                    self.timer.set_speed(command.speed)
                case ControlCommand(type="resign"):
                    self._resign_seat(seat)
                case ControlCommand(type="resume") if not self._list_disconnected_seats():
                    self.timer.resume()
                    self._was_resumed = True
                case ControlCommand():
                    self.timer.pause()
                case _ if seat is not None:
                    self.humans[seat].handle_command(command)
            self.broadcaster.notify_subscribers()

    def _resign_seat(self, seat: int | None) -> None:
        if not self._was_resumed:
            self.cancel("the game was cancelled before it started")
        elif seat is not None:
            self.humans[seat].has_resigned = True
            self.timer.skip_wait()

    def _list_disconnected_seats(self) -> list[int]:
        return sorted(self._playing_human_seats.difference(self.broadcaster.subscriber_counts))

    def get_summary(self) -> Json:
        """Return the game's entry in the list of live games."""
        return {
            "id": self.id,
            "scenario": self.scenario.name,
            "names": self.names,
            "fog": self.scenario.options.fog,
            "state": "paused" if self.state == "playing" and self.timer.paused else self.state,
            "tick": self._frames[None]["tick"],
        }

    def _build_message(self, seat: int | None) -> Json:
        return self.get_summary() | {
            "frame": self._frames[None if self.state == "over" else seat],
            "speed": self.timer.speed,
            "disconnected_seats": self._list_disconnected_seats(),
            "missed_steps": {index: bot.missed_step_count for index, bot in self._bots.items()},
            "player_state": None if seat is None else self.humans[seat].get_player_state(),
            "result": self._result,
            "error": self.error,
            "rematch": self._get_rematch_link(seat),
        }

    def _get_rematch_link(self, seat: int | None) -> tuple[str, str] | None:
        """Return (rematch id, seat key) for the human in `seat`, who moves to the next seat."""
        if not self.rematch:
            return None
        key = "" if seat is None else self.rematch.seat_keys[(seat + 1) % len(self.agents)]
        return self.rematch.id, key

    def _publish_frames(self) -> None:
        """Capture the current state for the spectators and for each human."""
        batch = self._batch
        _, spectator_frame = capture_frame(batch)
        frames: dict[int | None, Json] = {None: spectator_frame}
        for seat, human in self.humans.items():
            observation, frames[seat] = capture_frame(batch, seat)
            controller = batch.create_controller(human.interface(self.scenario))
            masks = controller.get_action_masks(batch.game_indices, np.array([seat]))
            human.update_observation(observation, masks[0].tolist())
        with self._lock:
            self._frames = frames
            self.broadcaster.notify_subscribers()

    def _run_thread(self) -> None:
        try:
            with ExitStack() as stack:
                participants = [
                    Participant(name, self._create_agent(seat, stack))
                    for seat, name in enumerate(self.names)
                ]
                if game := self._play_game(participants):
                    self._save_game(game)
        except UserError as error:
            self.error = str(error)
            _logger.warning("%s", error)
        finally:
            if not self.is_over:
                self.error = self.error or "internal error; see the server's log"
                self.state = "failed"
                self.broadcaster.notify_subscribers()

    def _create_agent(self, seat: int, stack: ExitStack) -> Agent:
        if seat in self.humans:
            return self.humans[seat]
        agent = self._agent_manager.create_agent(self.agents[seat], self.scenario, Clock())
        self._bots[seat] = stack.enter_context(closing(DeadlineAgent(agent, self.timer)))
        return self._bots[seat]

    def _play_game(self, participants: list[Participant]) -> GameRecord | None:
        """Play the game to its end. Return None if it is cancelled."""
        pairing, game_count = range(len(participants)), 1
        schedule = Schedule([pairing], game_count, self._seed, use_seed_directly=True)
        batches = run_games(
            self.scenario,
            participants,
            schedule,
            observers=[self._create_observer],
            record_replays=True,
            synchronous=True,
        )
        with closing(batches):
            for results in batches:
                if self.error:
                    break
                if len(results):
                    return results.to_records(np.array([agent.id for agent in self.agents]))[0]
        return None

    def _create_observer(self, env: MultiAgentVectorEnv) -> StepObserver:
        self._batch = env.game_batch
        # Compiling the macro action kernels can take seconds. Submitting an empty batch compiles
        # them now, so that no step is delayed.
        controller = env.create_controller(Interface(observation="overview", actions="macro"))
        no_games = np.zeros(0, np.int64)
        controller.submit_actions(no_games, no_games, no_games)
        return _PacingObserver(env, self.timer, self._begin_step)

    def _begin_step(self, playing_seats: set[int]) -> None:
        """Start the step's timer, and publish the state of the tick on which actions apply."""
        self._playing_human_seats = playing_seats.intersection(self.humans)
        if self.humans and not self._playing_human_seats:
            self.timer.enable_fast_forward()
        if self._is_owner_revoked():
            self.cancel("the token of the game's owner was revoked")
        self.timer.begin_step()
        self.state = "playing"
        self._publish_frames()

    def _save_game(self, game: GameRecord) -> None:
        """Store `game` as a tournament of one game, and publish the result."""
        store, name = self._agent_manager.store, f"play.{self.id}"
        labels = [agent.label for agent in self.agents]
        # A resignation is raised as an `AgentFault`. Clear `connection_failed`, so that the ratings
        # count it as an ordinary loss and not as an outage.
        seats = [seat._replace(connection_failed=False) for seat in game.seats]
        game_id = insert_single_game(
            store,
            name=name,
            owner=self.owner,
            scenario=self.scenario,
            agent_ids=[agent.id for agent in self.agents],
            plan_json=Plan(name=name, agents=labels, seats=len(labels), games=1).model_dump_json(),
            game=game._replace(seats=seats),
        )
        summary = get_game_summary(store, game_id)
        with self._lock:
            self.state = "over"
            self._result = summary.model_dump() | {"text": summary.result}
            self._publish_frames()


class _PacingObserver(StepObserver):
    """Connects the steps of a one-game environment to its session."""

    def __init__(
        self, env: MultiAgentVectorEnv, timer: StepTimer, begin_step: Callable[[set[int]], None]
    ) -> None:
        """`begin_step` is called before the actions of each step, with the seats still playing."""
        self._env, self._timer, self._begin_step = env, timer, begin_step
        self._playing_seats = np.arange(env.scenario.seats)

    def before_actions(self, game_indices: Indices) -> None:
        self._begin_step(set(self._playing_seats.tolist()))

    def after_step(self, game_indices: Indices) -> None:
        self._timer.end_step()
        seats = self._playing_seats
        _, outcomes = self._env.controller.compute_step_results(np.zeros_like(seats), seats)
        self._playing_seats = seats[outcomes == Outcome.PLAYING]
