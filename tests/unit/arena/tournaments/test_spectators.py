from functools import partial

from rts_arena.arena import play_match
from rts_arena.arena.tournaments.spectators import MAX_QUEUED_FRAMES, SpectatorHub


def play_published_match(hub, agents, game_count):
    watch = partial(hub.create_publisher, "cup")
    return play_match(agents, games=game_count, concurrent=1, watch=watch)


def drain_frames(spectator):
    return [spectator.frames.get() for _ in range(spectator.frames.qsize())]


def test_subscribe_receives_every_step_of_game():
    hub = SpectatorHub()
    with hub.subscribe("cup") as spectator:
        step_count = play_published_match(hub, ["hunter", "idle"], game_count=1).steps.max()
    frames = drain_frames(spectator)
    assert [frame.step for frame in frames] == list(range(1, step_count + 1))
    assert [frame.step for frame in frames if frame.is_final] == [step_count]


def test_subscribe_receives_seats_of_each_game():
    hub = SpectatorHub()
    with hub.subscribe("cup") as spectator:
        play_published_match(hub, ["hunter", "idle"], game_count=2)
    seats = {frame.game_number: frame.seats for frame in drain_frames(spectator)}
    assert seats == {0: [0, 1], 1: [1, 0]}


def test_subscribe_drops_frames_when_queue_is_full():
    hub = SpectatorHub()
    with hub.subscribe("cup") as spectator:
        result = play_published_match(hub, ["idle", "idle"], game_count=3)
    frames = drain_frames(spectator)
    assert len(frames) == MAX_QUEUED_FRAMES + 1
    assert len(frames) < result.steps[:, 0].sum()
    assert frames[-1].is_final


def test_subscribe_ignores_other_tournaments():
    hub = SpectatorHub()
    with hub.subscribe("other") as spectator:
        play_published_match(hub, ["hunter", "idle"], game_count=1)
    assert spectator.frames.empty()
