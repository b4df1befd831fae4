"""A spectator's stream of frames from one running tournament game, for gRPC and WebSockets."""

import queue

from rts_arena.arena.tournaments.report import build_summary_report
from rts_arena.arena.tournaments.spectators import Frame, Spectator, create_player_name_resolver
from rts_arena.common.errors import UserError
from rts_arena.game.scenarios import Scenario
from rts_arena.league.store.database import Store
from rts_arena.league.store.tournaments import Tournament, get_tournament


class GameFeed:
    """Follows one game of `tournament`, from its current step until its end."""

    def __init__(
        self, store: Store, tournament: Tournament, scenario: Scenario, spectator: Spectator
    ) -> None:
        self.scenario = scenario
        self.get_player_names = create_player_name_resolver(store, tournament)
        self.is_finished = False
        """Whether `read_frames` has returned the game's final frame."""
        self._store = store
        self._tournament_name = tournament.name
        self._frames = spectator.frames

    def read_frames(self, timeout_s: float) -> list[Frame]:
        """Return the queued frames, waiting at most `timeout_s` for the first.

        Raises:
            UserError: If there are no frames and the tournament has ended.
        """
        try:
            frames = [self._frames.get(timeout=timeout_s)]
        except queue.Empty:
            tournament = get_tournament(self._store, self._tournament_name)
            report = build_summary_report(self._store, tournament)
            if report.is_pending or not self._frames.empty():
                return []
            raise UserError(
                f"{report.name} is {report.state}; watch a replay", value=report.name
            ) from None
        for _ in range(self._frames.qsize()):
            if frames[-1].is_final:
                break
            frames.append(self._frames.get_nowait())
        self.is_finished = frames[-1].is_final
        return frames
