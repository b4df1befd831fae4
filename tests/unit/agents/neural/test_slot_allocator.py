from rts_arena.agents import Ending, Result, Start
from rts_arena.agents.neural.slot_allocator import SlotAllocator
from rts_arena.game import Outcome


def test_allocate_slots_reuses_lowest_free_slot():
    def allocate_games(*game_ids):
        starts = [Start(game_id, seat=0, seed=0, scenario=None) for game_id in game_ids]
        return allocator.allocate_slots(starts)

    allocator = SlotAllocator()
    assert allocate_games(10, 11, 12) == [0, 1, 2]
    allocator.release_slots(
        [Result(game_id, Outcome.LOST, Ending.DEFEAT, reward=0) for game_id in (12, 10)]
    )
    assert len(allocator) == 1
    assert allocator.capacity == 3
    assert allocate_games(13, 14, 15) == [0, 2, 3]
