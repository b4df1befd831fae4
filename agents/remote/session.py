"""The agent's end of a `Play` stream, whichever side opened the connection."""

import itertools
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import grpc

from rts_arena.agents.base import Result, Start
from rts_arena.agents.remote import codec
from rts_arena.agents.remote.batching import AgentProvider, RequestBatcher
from rts_arena.common.errors import UserError
from rts_arena.proto import agent_pb2 as pb

MAX_GAMES_PER_STREAM = 16_384


class StreamAbortedError(Exception):
    """The stream must end with the status `code`."""

    def __init__(self, code: grpc.StatusCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason


class _ProtocolError(Exception):
    """The arena sent an invalid message."""


@contextmanager
def _convert_decode_errors() -> Iterator[None]:
    """Raise the codec's `UserError` as `_ProtocolError`, to distinguish it from agent errors."""
    try:
        yield
    except UserError as error:
        raise _ProtocolError(str(error)) from error


def handle_stream(
    provider: AgentProvider, messages: Iterable[pb.ArenaMessage]
) -> Iterator[pb.AgentMessage]:
    """Yield the responses to `messages`.

    Raises:
        StreamAbortedError: With INVALID_ARGUMENT if the arena violates the protocol,
            FAILED_PRECONDITION if the agent rejects the scenario, OUT_OF_RANGE if its actions are
            malformed, or INTERNAL if it raises an unexpected exception.
    """
    session = None
    with ExitStack() as stack:
        try:
            for message in messages:
                if message.WhichOneof("kind") != ("step" if session else "hello"):
                    raise _ProtocolError("a stream must consist of one Hello followed by Steps")
                if session is None:
                    batcher = stack.enter_context(provider.acquire_agent(message.hello.agent))
                    session = _Session(batcher, message.hello)
                    stack.callback(session.abandon_games)
                    welcome = codec.encode_welcome(session.interface, batcher.agent)
                    yield pb.AgentMessage(welcome=welcome)
                else:
                    for reply in session.handle_step(message.step):
                        yield pb.AgentMessage(reply=reply)
        except _ProtocolError as error:
            raise StreamAbortedError(grpc.StatusCode.INVALID_ARGUMENT, str(error)) from error
        except UserError as error:
            code = grpc.StatusCode.OUT_OF_RANGE if session else grpc.StatusCode.FAILED_PRECONDITION
            raise StreamAbortedError(code, str(error)) from error
        except grpc.RpcError:
            pass  # The arena disconnected.
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"[:500]
            raise StreamAbortedError(grpc.StatusCode.INTERNAL, reason) from error


class _Session:
    """The games of one stream.

    Ids from different arenas may collide, so the agent receives ids that are unique in the process.
    """

    _game_id_counter = itertools.count()

    def __init__(self, batcher: RequestBatcher, hello: pb.Hello) -> None:
        self._batcher = batcher
        self._agent = batcher.agent
        self._scenario = codec.decode_hello(hello)
        with batcher.lock:
            self.interface = self._agent.interface(self._scenario)
        self._games: dict[int, Start] = {}
        """The running games, by the arena's id."""

    def handle_step(self, message: pb.Step) -> Iterator[pb.Reply]:
        if message.results or message.starts:
            with self._batcher.lock:
                # Finish running games first, so that the agent can reuse their state. The other
                # results are for games that start in this same message.
                results = message.results
                new_game_results = [result for result in results if result.id not in self._games]
                self._finish_games([result for result in results if result.id in self._games])
                self._start_games(message.starts)
                self._finish_games(new_game_results)
        if not (starts := self._get_games(message.ids)):
            yield pb.Reply()
            return
        with _convert_decode_errors():
            step = codec.decode_step(message, starts, self._scenario, self.interface)
        yield from map(codec.encode_reply, self._batcher.iterate_actions(step, self._scenario))

    def abandon_games(self) -> None:
        """Finish all running games, so that the agent releases their state."""
        results = [Result.for_abandoned_game(start.id) for start in self._games.values()]
        self._games = {}
        if results:
            with self._batcher.lock:
                self._agent.finish(results)

    def _get_games(self, arena_ids: Sequence[int]) -> list[Start]:
        if len(set(arena_ids)) < len(arena_ids):
            raise _ProtocolError("a game id appears twice in one Step")
        try:
            return [self._games[arena_id] for arena_id in arena_ids]
        except KeyError as error:
            raise _ProtocolError(f"game {error} has not been started, or has ended") from error

    def _finish_games(self, messages: Sequence[pb.Result]) -> None:
        starts = self._get_games([message.id for message in messages])
        with _convert_decode_errors():
            game_ids = [start.id for start in starts]
            results = list(map(codec.decode_result, messages, game_ids, strict=True))
        for message in messages:
            del self._games[message.id]
        if results:
            self._agent.finish(results)

    def _start_games(self, messages: Sequence[pb.Start]) -> None:
        if len(self._games) + len(messages) > MAX_GAMES_PER_STREAM:
            raise _ProtocolError(f"a stream may have at most {MAX_GAMES_PER_STREAM} running games")
        scenario = self._scenario
        new_games = {
            message.id: Start(next(self._game_id_counter), message.seat, message.seed, scenario)
            for message in messages
        }
        if len(new_games) < len(messages) or not self._games.keys().isdisjoint(new_games):
            raise _ProtocolError("a game id is started twice")
        if not new_games:
            return
        if (seat := max(start.seat for start in new_games.values())) >= scenario.seats:
            raise _ProtocolError(f"Start.seat must be below {scenario.seats}, got {seat}")
        self._agent.start(list(new_games.values()))
        self._games |= new_games
