import contextlib
import zlib
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena import LocalArena, Plan, Replay, play_match
from rts_arena.arena.game_observer import GameObserver
from rts_arena.arena.replay import CorruptReplayError
from rts_arena.game import UserError
from tests.support.arrays import assert_arrays_equal
from tests.support.files import STORED_DIRECTORY

STORED_REPLAY_PATH = STORED_DIRECTORY / "game.replay"


@pytest.fixture
def replay_path(tmp_path):
    """The first game of hunter against random with seed 3."""
    with LocalArena() as arena:
        arena.play(Plan(agents=["hunter", "random"], games=2, seed=3))
        arena.replay(1).save(tmp_path / "game.replay")
    return tmp_path / "game.replay"


def test_scenes_equal_frames_of_original_game(replay_path):
    frames = []
    play_match(["hunter", "random"], games=1, seed=3, on_frame=frames.append)
    for scene, frame in zip(Replay.read(replay_path).scenes(), frames, strict=True):
        assert_arrays_equal(scene, frame)


def test_save_writes_small_file(replay_path):
    assert replay_path.stat().st_size < 2500


@pytest.mark.parametrize(
    "changes",
    [
        {"seed": 1},
        {"moves": b"junk"},
        {"moves": zlib.compress(bytes([99]) * 4), "steps": 2},
        {"players": ["one"]},
    ],
    ids=["final state", "compression", "action range", "player count"],
)
def test_scenes_rejects_corrupt_replay(changes):
    replay = Replay.read(STORED_REPLAY_PATH).model_copy(update=changes)
    with pytest.raises(CorruptReplayError):
        list(replay.scenes())


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [({"format_version": 2}, "newer version"), ({"steps": 10**9}, "steps")],
)
def test_parse_rejects_invalid_field(changes, expected_message):
    text = Replay.read(STORED_REPLAY_PATH).model_copy(update=changes).model_dump_json()
    with pytest.raises(UserError, match=expected_message):
        Replay.parse(text)


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=6))
def test_scenes_detects_any_edit_that_changes_final_state(edits):
    replay = Replay.read(STORED_REPLAY_PATH)
    moves = bytearray(zlib.decompress(replay.moves))
    for index, value in edits:
        moves[index % len(moves)] = value
    with contextlib.suppress(CorruptReplayError):
        *_, final_scene = replay.model_copy(update={"moves": zlib.compress(moves)}).scenes()
        assert_arrays_equal(final_scene, list(replay.scenes())[-1])


class EventRecorder(GameObserver):
    def __init__(self, events, env):
        self._events, self._env = events, env

    def on_games_started(self, games):
        self._events.append(games.seats.tolist())

    def after_step(self, game_indices):
        self._events.append(self._env.step_counts[0])


def test_run_observer_reports_seat_then_every_step():
    replay, events = Replay.read(STORED_REPLAY_PATH), []
    replay.run_observer(partial(EventRecorder, events), seat=1)
    assert events == [[[1]], *range(1, replay.steps + 1)]
