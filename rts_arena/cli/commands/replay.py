"""`rts replay`."""

from pathlib import Path

import click

from rts_arena.agents.spec import AgentSpec
from rts_arena.arena import Replay, open_arena
from rts_arena.cli import options
from rts_arena.cli.output import print_result
from rts_arena.common.files import backup_file, check_writable
from rts_arena.game.rendering.gif import MAX_FRAMES, save_gif

_MAX_GAME_ID_DIGITS = 18  # A game id is a signed 64-bit integer.


@click.command()
@click.argument("source", metavar="FILE|GAME", help="A .replay file, or the id of a stored game.")
@options.gif_option(help="Save a GIF to this file. Default: a name derived from FILE or GAME.")
@click.option("--save", "replay_path", metavar="FILE", help="Save the .replay file.")
@click.option("--html", "save_html", is_flag=True, help="Save an HTML page for offline playback.")
@options.arena_options
def export_replay(
    source: str,
    gif_path: Path | None,
    replay_path: str | None,
    save_html: bool,
    arena_address: str | None,
    token: str | None,
) -> None:
    """Simulate a game from its recorded actions, verify its final state, and save it as a GIF.

    With `--save` or `--html`, a GIF is saved only if `--gif` is also passed.
    """
    checkpoint_specs: dict[int, AgentSpec] = {}
    if source.isascii() and source.isdigit() and len(source) <= _MAX_GAME_ID_DIGITS:
        output_stem = f"game-{source}"
        with open_arena(arena_address, token) as arena:
            replay = arena.replay(int(source))
            checkpoint_specs = arena.get_checkpoint_specs(int(source))
    else:
        output_stem, replay = Path(source).stem, Replay.read(source)
    uses_default_gif_path = not (gif_path or replay_path or save_html)
    if uses_default_gif_path:
        check_writable(gif_path := Path(f"{output_stem}.gif"))

    frames = list(replay.scenes(every=replay.steps // MAX_FRAMES + 1))
    print_result(f"{' v '.join(replay.players)}: {replay.result}, after {replay.steps:,} steps")
    if replay_path:
        replay.save(replay_path)
        print_result(f"Saved {replay_path}")
    if save_html:
        _save_page(Path(f"{output_stem}.html"), replay, checkpoint_specs)
    if gif_path:
        if uses_default_gif_path:  # Overwrite a file only if the user named it.
            backup_file(gif_path)
        save_gif(gif_path, frames, replay.players)
        print_result(f"Saved {gif_path}")


def _save_page(page_path: Path, replay: Replay, checkpoint_specs: dict[int, AgentSpec]) -> None:
    # Only --html needs the web package.
    from rts_arena.arena.web.replay_export import find_checkpoint_specs, save_replay_page

    save_replay_page(page_path, replay, checkpoint_specs or find_checkpoint_specs(replay))
    print_result(f"Saved {page_path}")
