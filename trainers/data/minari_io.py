"""Lossless conversion of datasets to and from Minari, Farama's offline RL dataset format."""

import itertools
import json
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import ValidationError

from rts_arena.common.dependencies import import_optional_module
from rts_arena.common.errors import UserError, format_validation_error
from rts_arena.game.envs.spaces import create_box_space
from rts_arena.game.interface import ActionSpec
from rts_arena.game.layouts import Outcome
from rts_arena.game.scenarios import get_built_in_scenarios, load_scenario
from rts_arena.trainers.data.dataset import Dataset, write_dataset
from rts_arena.trainers.data.episodes import (
    DatasetHeader,
    Episode,
    concatenate_episode_arrays,
    validate_actions,
    validate_arrays,
)

_HEADER_KEY = "rts_arena"
_EPISODES_PER_WRITE = 200


def _validate_dataset_id(dataset_id: str) -> None:
    if not re.fullmatch(r"([\w-]+/)*[\w-]+-v\d+", dataset_id):
        raise UserError(f"expected a Minari dataset id such as rts/harvest-v0, got {dataset_id!r}")


def _import_minari() -> Any:
    # h5py is Minari's storage backend, which Minari does not install by default.
    import_optional_module("h5py", "Minari conversion", "'minari[hdf5]'")
    return import_optional_module("minari", "Minari conversion", "'minari[hdf5]'")


def export_to_minari(path: str | Path, dataset_id: str) -> None:
    """Copy the dataset at `path` into Minari's local store.

    Tables of units and orders are padded to the longest in the dataset.
    """
    _validate_dataset_id(dataset_id)
    minari = _import_minari()
    with Dataset(Path(path).expanduser()) as dataset:
        row_counts = {
            name: max(1, *(episode.to_arrays()[name].shape[1] for episode in dataset))
            for name, (_, shape) in dataset.header.get_layout().items()
            if None in shape
        }
        storage = _create_minari_storage(minari, dataset, dataset_id, row_counts)
        try:
            storage.update_metadata({_HEADER_KEY: dataset.header.model_dump_json()})
            for episodes in itertools.batched(dataset, _EPISODES_PER_WRITE, strict=False):
                storage.update_episodes(
                    _to_episode_buffer(minari, episode, row_counts) for episode in episodes
                )
        except BaseException:  # A partial dataset would look like a complete one.
            shutil.rmtree(storage.data_path.parent)
            raise


def _create_minari_storage(
    minari: Any, dataset: Dataset, dataset_id: str, row_counts: dict[str, int]
) -> Any:
    """Create an empty Minari dataset. `row_counts` is the padded length of each table."""
    header = dataset.header
    box_spaces: dict[str, spaces.Space[Any]] = {
        name: create_box_space(
            name, dtype, tuple(row_counts[name] if size is None else size for size in shape)
        )
        for name, (dtype, shape) in header.get_layout().items()
        if name not in ("masks", "rewards") and shape
    }
    action_space = box_spaces.pop("actions", None) or spaces.Discrete(header.action_spec.size)
    try:
        # Minari warns that `author` is not set.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return minari.create_dataset_from_buffers(
                dataset_id,
                [],
                observation_space=spaces.Dict(box_spaces),
                action_space=action_space,
                algorithm_name=", ".join(header.agents),
                description=f"RTS Arena: {len(dataset)} games of {dataset.scenario.name}.",
                data_format="hdf5",
                jpeg_encoding=False,  # Minari would treat `planes` as images, and JPEG is lossy.
            ).storage
    except (ValueError, TypeError, OSError) as error:
        raise UserError(f"Minari cannot create {dataset_id!r}: {error}") from error


def _to_episode_buffer(minari: Any, episode: Episode, row_counts: dict[str, int]) -> Any:
    padded_arrays = {
        name: concatenate_episode_arrays(name, [array], row_counts.get(name, 0))
        for name, array in episode.to_arrays().items()
    }
    episode = Episode.from_arrays(padded_arrays, episode.outcome, episode.seat, episode.agent)
    step_count, actions = len(episode.rewards), episode.actions
    is_last_step = np.arange(step_count) == step_count - 1
    infos = {"outcome": np.append(np.zeros(step_count, np.int8), np.int8(episode.outcome))}
    if episode.masks.size:
        infos["action_mask"] = episode.masks.view(np.int8)
    return minari.data_collector.EpisodeBuffer(
        options={"seat": episode.seat, "agent": episode.agent},
        observations=episode.observations,
        actions=actions.astype(np.int64) if actions.ndim == 1 else actions,
        rewards=episode.rewards,
        terminations=is_last_step & episode.outcome.terminal,
        truncations=is_last_step & (not episode.outcome.terminal),
        infos=infos,
    )


def import_from_minari(dataset_id: str, path: str | Path) -> None:
    """Copy a dataset from Minari's local store to `path`.

    It must come from `export_to_minari`, or from Minari's `DataCollector` on an `RTSArena/` id.
    """
    _validate_dataset_id(dataset_id)
    minari = _import_minari()
    path = Path(path).expanduser()
    data_directory = minari.storage.get_dataset_path(dataset_id) / "data"
    # Avoid `minari.load_dataset`, which may import and run the environment that the dataset names.
    storage_class = minari.dataset.minari_storage.MinariStorage
    try:
        metadata = storage_class.read_raw_metadata(data_directory)
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise UserError("its metadata lacks observation_space or action_space")
        header = _parse_header(metadata)
        storage = storage_class.read(data_directory)
        indices, layout = range(storage.total_episodes), header.get_layout()
        if not indices:
            raise UserError("it has no episodes")
        with write_dataset(path, header) as writer:
            for data, episode_metadata in zip(
                storage.get_episodes(indices), storage.get_episode_metadata(indices), strict=True
            ):
                options = episode_metadata.get("options") or {}
                episode = _parse_episode(data, options, header.action_spec)
                validate_arrays(episode.to_arrays(), layout, len(episode.rewards), episode_count=1)
                writer.add_episode(episode)
        Dataset(path).close()  # Opening it validates the table of games.
    except ValidationError as error:
        raise UserError(f"cannot import {dataset_id}: {format_validation_error(error)}") from error
    except (ValueError, KeyError, OSError) as error:
        raise UserError(
            f"cannot import {dataset_id} from {data_directory.parent}: {error}"
        ) from error


def _parse_header(metadata: dict[str, Any]) -> DatasetHeader:
    if _HEADER_KEY in metadata:
        return DatasetHeader.model_validate_json(metadata[_HEADER_KEY])
    env_spec = json.loads(metadata.get("env_spec") or "{}")
    env_kwargs = env_spec.get("kwargs") or {}
    if (
        not str(env_spec.get("id")).startswith("RTSArena/")
        or env_kwargs.get("scenario") not in get_built_in_scenarios()
    ):
        raise UserError("it was not collected in a built-in DeepRTS scenario")
    scenario = load_scenario(env_kwargs["scenario"], env_kwargs.get("map"))
    return DatasetHeader(
        scenario=scenario.to_config(),
        observation=env_kwargs.get("observation", "planes"),
        actions=env_kwargs.get("actions") or scenario.actions,
        agents=[metadata.get("algorithm_name") or "unknown"],
    )


def _parse_episode(
    data: dict[str, Any], options: dict[str, Any], action_spec: ActionSpec
) -> Episode:
    infos: dict[str, NDArray[Any]] = data["infos"] or {}
    if "outcome" not in infos or (action_spec.is_discrete and "action_mask" not in infos):
        raise UserError("its infos lack action_mask or outcome; collect it with record_infos=True")
    rewards = np.asarray(data["rewards"], np.float64)
    # Validate before the cast to int8, which could wrap an invalid action into the valid range.
    validate_actions(np.asarray(data["actions"]), action_spec)
    if action_spec.is_discrete:
        masks = infos["action_mask"] != 0
    else:
        masks = np.zeros((len(rewards) + 1, 0), np.bool_)
    return Episode(
        observations=dict(data["observations"]),
        masks=masks,
        actions=data["actions"],
        rewards=rewards,
        outcome=Outcome(int(infos["outcome"][-1])),
        seat=int(options.get("seat", 0)),
        agent=int(options.get("agent", 0)),
    )
