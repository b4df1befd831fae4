"""The games that have not started yet, with their seeds and seat assignments."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from rts_arena.game.engine.state import Indices
from rts_arena.game.seeds import Seeds, derive_seed

MAX_GAMES = 10_000_000
MAX_CONCURRENT = 4096
DEFAULT_CONCURRENT = 512


def assign_seats(game_numbers: Indices, seat_count: int) -> Indices:
    """Return the seat [games, seat_count] of each position in a pairing.

    Seats rotate with the game number, so that in one round every participant takes every seat.
    """
    return (np.arange(seat_count) + game_numbers[:, None]) % seat_count


class Schedule:
    """The pending games of each pairing.

    A pairing lists the participants of a game: one index per seat (player slot). Its games are
    numbered from 0, and grouped into rounds of one game per seat. A round's games share a seed.
    """

    def __init__(
        self,
        pairings: Sequence[Sequence[int]] | Indices,
        game_count: int,
        seed: int,
        *,
        use_seed_directly: bool = False,
    ) -> None:
        """Schedule `game_count` games for each of `pairings`.

        Each round's seed is derived from `seed`. With `use_seed_directly`, every game has `seed`
        itself, which lets the caller select a generated map.
        """
        self.pairings = np.array(pairings, np.int64)
        """[pairings, seats] participant indices."""
        self.pairing_indices = np.arange(len(self.pairings))
        """[pairings] index of each pairing in the original schedule; see `split_games`."""
        self.remaining_counts = np.full(len(self.pairings), game_count)
        """[pairings] number of games that have not started."""
        self._seat_count = self.pairings.shape[1]
        self._seed, self._use_seed_directly = seed, use_seed_directly
        self._next_numbers = np.zeros(len(self.pairings), np.int64)
        self._queued_numbers: dict[int, list[int]] = defaultdict(list)
        """By pairing, the game numbers to take first, such as those of requeued games."""

    def skip_rounds(self, rounds: Iterable[tuple[int, int]]) -> None:
        """Remove `rounds`, which are sorted (pairing index, round number) pairs."""
        for pairing, round_number in rounds:
            first_number = round_number * self._seat_count
            if first_number > self._next_numbers[pairing]:
                self._queued_numbers[pairing] += range(self._next_numbers[pairing], first_number)
            self._next_numbers[pairing] = first_number + self._seat_count
            self.remaining_counts[pairing] -= self._seat_count

    def take_games(self, pairing: int, game_count: int) -> Indices:
        """Remove the next `game_count` games of `pairing`, and return their numbers."""
        queued_numbers = self._queued_numbers.pop(pairing, [])
        if len(queued_numbers) > game_count:
            self._queued_numbers[pairing] = queued_numbers[game_count:]
        game_numbers = itertools.chain(queued_numbers, itertools.count(self._next_numbers[pairing]))
        self._next_numbers[pairing] += max(game_count - len(queued_numbers), 0)
        self.remaining_counts[pairing] -= game_count
        return np.fromiter(game_numbers, np.int64, game_count)

    def requeue_game(self, pairing: int, game_number: int) -> None:
        """Schedule a discarded game again."""
        self._queued_numbers[pairing].append(game_number)
        self.remaining_counts[pairing] += 1

    def split_games(self, pairings: Indices, game_counts: Indices) -> tuple[Schedule, Indices]:
        """Move the next `game_counts` games of `pairings` to a new schedule.

        The games keep their numbers and seeds.

        Returns:
            The new schedule, which numbers its participants from 0, and the index in this
            schedule of each of those participants.
        """
        participant_indices, renumbered = np.unique(self.pairings[pairings], return_inverse=True)
        subset = Schedule(
            renumbered.reshape(-1, self._seat_count),
            game_count=0,
            seed=self._seed,
            use_seed_directly=self._use_seed_directly,
        )
        subset.pairing_indices = self.pairing_indices[pairings]
        subset.remaining_counts = game_counts.copy()
        for index, (pairing, game_count) in enumerate(zip(pairings, game_counts, strict=True)):
            subset._queued_numbers[index] = self.take_games(pairing, game_count).tolist()
        return subset, participant_indices

    def derive_seeds(self, pairing: int, game_numbers: Indices) -> Seeds:
        """Return the seed of each of `game_numbers`. Different pairings have different seeds."""
        if self._use_seed_directly:
            return np.full(len(game_numbers), self._seed, np.uint64)
        # Pairing 0 adds no label, so it has the same seeds as a match with this seed.
        pairing_index = int(self.pairing_indices[pairing])
        labels = [pairing_index] if pairing_index else []
        round_numbers = (game_numbers // self._seat_count).tolist()
        seeds = [derive_seed("game", self._seed, number, *labels) for number in round_numbers]
        return np.array(seeds, np.uint64)
