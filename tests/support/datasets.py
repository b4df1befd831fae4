"""Reading datasets in tests."""

from rts_arena.trainers.data.dataset import Dataset


def read_episodes(path):
    with Dataset(path) as dataset:
        return list(dataset)
