"""Export of a game as an animated GIF, with each player's name and resources above the map."""

import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from rts_arena.common.files import write_atomically
from rts_arena.game.interface import Observation
from rts_arena.game.layouts import PLAYER_ROW_DTYPE, view_as_records
from rts_arena.game.rendering.canvas import OUTLINE_COLOR
from rts_arena.game.rendering.frame import draw_frame, get_default_tile_px
from rts_arena.game.rendering.unit_sprites import SEAT_COLORS

MAX_FRAMES = 450
_STEP_DURATION_MS = 180  # Twice normal speed.
_FINAL_FRAME_DURATION_MS = 2000
_MAX_FRAMES_PER_STEP = 3
_PALETTE_SAMPLE_COUNT = 6
_LINE_HEIGHT_PX = 24
_MIN_HEADER_WIDTH_PX = 400


def save_gif(path: Path, observations: Sequence[Observation], player_names: Sequence[str]) -> None:
    """Write an animation of about `MAX_FRAMES` frames or fewer to `path`.

    A short game gets interpolated frames between its steps, and a long game is subsampled.

    Args:
        path: The output file.
        observations: One game's `units` observation at each step.
        player_names: The name of each seat.
    """
    stride = -(-len(observations) // MAX_FRAMES)
    observations = observations[::-stride][::-1]  # Subsampled from the end, to keep the last step.
    frames_per_step = min(MAX_FRAMES // len(observations), _MAX_FRAMES_PER_STEP)
    renderer = _GifFrameRenderer(observations[0], player_names)
    # One palette and no dithering keep static pixels identical, so only changes are encoded.
    palette = _build_palette(renderer, observations)

    def render_frames() -> Iterator[Image.Image]:
        yield renderer.render_frame(observations[0])
        for previous, observation in itertools.pairwise(observations):
            for frame_number in range(1, frames_per_step + 1):
                yield renderer.render_frame(observation, previous, frame_number / frames_per_step)
        yield renderer.render_frame(observations[-1], is_final=True)

    first_frame, *other_frames = (
        frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in render_frames()
    )
    durations_ms = [
        _FINAL_FRAME_DURATION_MS // 4,
        *[_STEP_DURATION_MS // frames_per_step] * (len(other_frames) - 1),
        _FINAL_FRAME_DURATION_MS,
    ]
    buffer = io.BytesIO()
    first_frame.save(
        buffer, "GIF", append_images=other_frames, duration=durations_ms, loop=0, optimize=True
    )
    write_atomically(path, buffer.getvalue())


def _build_palette(renderer: _GifFrameRenderer, observations: Sequence[Observation]) -> Image.Image:
    """Return a paletted image with the colors of frames sampled from the whole game."""
    stride = -(-len(observations) // _PALETTE_SAMPLE_COUNT)
    samples = [renderer.render_frame(observation) for observation in observations[::stride]]
    # A frame interpolated between the last steps adds the colors of the hit effect.
    previous = observations[max(len(observations) - 3, 0)]
    samples.append(renderer.render_frame(observations[-1], previous, progress=0.5, is_final=True))
    stacked_samples = Image.new("RGB", (samples[0].width, samples[0].height * len(samples)))
    for index, sample in enumerate(samples):
        stacked_samples.paste(sample, (0, index * sample.height))
    return stacked_samples.quantize(255, Image.Quantize.FASTOCTREE)


class _GifFrameRenderer:
    """Renders the map below a header that has one line for each player."""

    def __init__(self, observation: Observation, player_names: Sequence[str]) -> None:
        self._tile_px, self._font = get_default_tile_px(observation), ImageFont.load_default(14)
        self._names = [name if len(name) <= 22 else "..." + name[-19:] for name in player_names]
        self._header_cache: dict[tuple[str, ...], Image.Image] = {}  # Only the latest header.

    def render_frame(
        self,
        observation: Observation,
        previous: Observation | None = None,
        progress: float = 1.0,
        is_final: bool = False,
    ) -> Image.Image:
        map_image = draw_frame(observation, self._tile_px, previous, progress)
        width = max(map_image.width, _MIN_HEADER_WIDTH_PX)
        header = self._render_header(_format_captions(observation, is_final), width)
        frame = Image.new("RGB", (width, header.height + map_image.height), OUTLINE_COLOR)
        frame.paste(header)
        frame.paste(map_image, ((width - map_image.width) // 2, header.height))
        return frame

    def _render_header(self, captions: tuple[str, ...], width: int) -> Image.Image:
        if captions not in self._header_cache:
            header = Image.new("RGB", (width, _LINE_HEIGHT_PX * len(captions) + 8), OUTLINE_COLOR)
            draw = ImageDraw.Draw(header)
            for seat, (name, caption) in enumerate(zip(self._names, captions, strict=True)):
                y = _LINE_HEIGHT_PX * seat + 16
                draw.rounded_rectangle((10, y - 7, 24, y + 7), 3, SEAT_COLORS[seat], "white")
                draw.text((32, y), name, "white", self._font, "lm")
                draw.text((width - 10, y), caption, "#ffe28a", self._font, "rm")
            self._header_cache = {captions: header}
        return self._header_cache[captions]


def _format_captions(observation: Observation, is_final: bool) -> tuple[str, ...]:
    """Return each player's resources or, after a defeat or in the final frame, the result."""
    players = view_as_records(observation["players"], PLAYER_ROW_DTYPE)
    has_winner = len(players) > 1 and (players.defeated == 0).sum() == 1
    captions = []
    for player in players:
        if player.defeated:
            captions.append("defeated")
        elif is_final:
            captions.append("wins" if has_winner else "out of time")
        else:
            captions.append(f"gold {player.gold}   lumber {player.lumber}")
    return tuple(captions)
