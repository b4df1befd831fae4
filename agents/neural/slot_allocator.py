"""Assigns each running game an index into an agent's per-game arrays."""

import heapq
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rts_arena.agents.base import Result, Start, Step


class SlotAllocator:
    """Maps game ids to slot indices. It reuses the lowest free slot, so slots stay contiguous."""

    def __init__(self) -> None:
        self._slot_by_game_id: dict[int, int] = {}
        self._free_slots: list[int] = []

    def __len__(self) -> int:
        return len(self._slot_by_game_id)

    @property
    def capacity(self) -> int:
        """One more than the highest slot that has been allocated."""
        return len(self._slot_by_game_id) + len(self._free_slots)

    def allocate_slots(self, starts: Sequence[Start]) -> list[int]:
        """Allocate and return one slot for each game in `starts`."""
        slots, free_slots = self._slot_by_game_id, self._free_slots
        for start in starts:
            slots[start.id] = heapq.heappop(free_slots) if free_slots else len(slots)
        return [slots[start.id] for start in starts]

    def release_slots(self, results: Sequence[Result]) -> None:
        for result in results:
            heapq.heappush(self._free_slots, self._slot_by_game_id.pop(result.id))

    def get_slots(self, step: Step) -> NDArray[np.int64]:
        """Return the slot [batch] of each game in `step`."""
        slots = self._slot_by_game_id
        return np.array([slots[game_id] for game_id in step.ids.tolist()], np.int64)
