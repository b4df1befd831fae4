"""Replays as JSON for the browser client, and as a self-contained offline HTML page."""

import base64
import html
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from rts_arena.agents.spec import BUILT_IN_NAMES, AgentSpec, CheckpointSpec, parse_agent_spec
from rts_arena.arena.live import frames
from rts_arena.arena.policy_analysis import analyze_policies
from rts_arena.arena.replay import Replay
from rts_arena.common.errors import UserError
from rts_arena.common.files import write_atomically
from rts_arena.game.layouts import Macro
from rts_arena.game.rendering.sprite_sheet import get_sheet_layout, render_sheet_png
from rts_arena.game.rendering.unit_sprites import SEAT_COLORS
from rts_arena.game.rules import MOVE_DELAY_TICKS, STATS, Action, Kind, Terrain
from rts_arena.game.scenarios import TICKS_PER_SECOND, TICKS_PER_STEP, build_scenario
from rts_arena.league.agent_resolution import find_registered_spec

STATIC_DIRECTORY = Path(__file__).with_name("static")
MAX_FRAMES = 3000

_OFFLINE_STYLESHEETS = "style.css", "panels.css", "game.css"
_OFFLINE_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:"
)


def _format_enum_name(name: str) -> str:
    return name.lower().replace("_", " ")


def get_client_rules() -> dict[str, Any]:
    """Return the game constants that the client needs: the `Rules` type in `static/types.js`."""
    return {
        "kinds": {
            kind: {"name": _format_enum_name(kind.name)}
            | dict(zip(STATS.dtype.names or (), STATS[kind].item(), strict=True))
            for kind in Kind
        },
        "terrain": {
            terrain: {
                "name": _format_enum_name(terrain.name),
                "walkable": bool(MOVE_DELAY_TICKS[terrain]),
            }
            for terrain in Terrain
        },
        "actions": {
            "macro": list(map(_format_enum_name, Macro.__members__)),
            "full": list(map(_format_enum_name, Action.__members__)),
        },
        "colors": SEAT_COLORS,
        "ticksPerSecond": TICKS_PER_SECOND,
        "ticksPerStep": TICKS_PER_STEP,
        "sheet": get_sheet_layout(),
    }


def _get_frame_stride(replay: Replay) -> int:
    """Return the number of steps per frame that keeps a replay within `MAX_FRAMES`."""
    return replay.steps // MAX_FRAMES + 1


def encode_replay(replay: Replay) -> dict[str, Any]:
    """Resimulate `replay` into frames. A frame omits `terrain` if it has not changed."""
    encoded_frames, previous_terrain, stride = [], None, _get_frame_stride(replay)
    for step_index, batch in enumerate(replay.resimulate()):
        if step_index % stride == 0 or step_index == replay.steps:
            _, frame = frames.capture_frame(batch)
            if frame["terrain"] == previous_terrain:
                del frame["terrain"]
            else:
                previous_terrain = frame["terrain"]
            encoded_frames.append(frame)
    game_info = frames.build_game_info(build_scenario(replay.scenario), replay.players)
    return {"game_info": game_info, "result": replay.result, "frames": encoded_frames}


def compute_replay_policy_outputs(
    replay: Replay, checkpoint_specs: dict[int, AgentSpec]
) -> dict[str, Any]:
    """Return each checkpoint's outputs at the frames of `encode_replay`, keyed by seat."""
    outputs = analyze_policies(replay, checkpoint_specs, _get_frame_stride(replay))
    return {str(seat): seat_outputs for seat, seat_outputs in outputs.items()}


def find_checkpoint_specs(replay: Replay) -> dict[int, AgentSpec]:
    """Return the bundled and registered checkpoints among the players of `replay`, by seat.

    A replay file is untrusted, so a player's name is never interpreted as a path or an address.
    """
    scenario = build_scenario(replay.scenario)
    specs: dict[int, AgentSpec] = {}
    for seat, name in enumerate(replay.players[: scenario.seats]):
        with suppress(UserError):
            find_spec = parse_agent_spec if name in BUILT_IN_NAMES else find_registered_spec
            spec = find_spec(name, scenario)
            if isinstance(spec, CheckpointSpec):
                spec.check_compatibility(scenario)
                specs[seat] = spec
    return specs


def _encode_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _encode_inline_json(value: object) -> str:
    """Return JSON in which `<` is escaped, so that it cannot close its `<script>` element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def save_replay_page(path: Path, replay: Replay, checkpoint_specs: dict[int, AgentSpec]) -> None:
    """Write a self-contained HTML page that plays `replay`.

    The page shows the policy outputs of `checkpoint_specs`, which maps seats to checkpoints.
    """
    # An import map of data URLs embeds the client's modules without a bundler.
    import_map = {
        module.name: _encode_data_url(
            "text/javascript", re.sub(rb'from "\./', b'from "', module.read_bytes())
        )
        for module in sorted(STATIC_DIRECTORY.glob("*.js"))
    }
    data = {
        "rules": get_client_rules(),
        "sprite_sheet_url": _encode_data_url("image/png", render_sheet_png()),
        "replay": encode_replay(replay),
        "policy_outputs": compute_replay_policy_outputs(replay, checkpoint_specs),
    }
    icon_url = _encode_data_url("image/svg+xml", (STATIC_DIRECTORY / "icon.svg").read_bytes())
    css = "".join((STATIC_DIRECTORY / name).read_text("utf-8") for name in _OFFLINE_STYLESHEETS)
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_OFFLINE_CONTENT_SECURITY_POLICY}">
<title>{html.escape(" vs ".join(replay.players))}</title>
<link rel="icon" href="{icon_url}">
<style>{css}</style>
<script type="importmap">{_encode_inline_json({"imports": import_map})}</script>
<script type="application/json" id="data">{_encode_inline_json(data)}</script>
<script type="module">import "offline.js";</script>
<body class="in-game"><main></main></body>
</html>
"""
    write_atomically(path, page.encode(errors="xmlcharrefreplace"), backup=True)
