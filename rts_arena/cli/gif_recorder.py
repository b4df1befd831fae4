"""The `--gif` option of `rts match` and `rts eval`."""

from collections.abc import Sequence
from pathlib import Path

from rts_arena.cli.output import print_notice
from rts_arena.game import Scenario
from rts_arena.game.interface import Observation
from rts_arena.rpc.address import redact_token


class GifRecorder:
    """Collects the frames of a match's first game.

    Call `save_gif` after printing the result, so that a failed write does not lose the result.
    """

    def __init__(self, output_path: Path) -> None:
        self._output_path = output_path
        self._frames: list[Observation] = []

    def add_frame(self, frame: Observation) -> None:
        """Append a `units` observation. Pass this method as the match's `on_frame`."""
        self._frames.append(frame)

    def save_gif(self, agent_names: Sequence[str], scenario: Scenario) -> None:
        """Write the GIF, labeled with `agent_names` and then the scenario's built-in opponents."""
        from rts_arena.game.rendering.gif import save_gif  # Only a run with --gif needs Pillow.

        player_names = [*map(redact_token, agent_names), *scenario.opponents]
        player_count = len(self._frames[0]["players"])
        save_gif(self._output_path, self._frames, player_names[:player_count])
        print_notice(f"Saved the first game to {self._output_path}")
