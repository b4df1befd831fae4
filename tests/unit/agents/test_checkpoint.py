import errno
import json
import os
import pickle

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch

from rts_arena.agents.checkpoint import (
    PolicyIOSpec,
    read_checkpoint,
    read_header,
    save_checkpoint,
)
from rts_arena.agents.spec import BUNDLED_DIRECTORY
from rts_arena.game import Interface, UserError, load_scenario
from tests.support.arrays import assert_arrays_equal

DDQN_PATH = BUNDLED_DIRECTORY / "ddqn-duel.safetensors"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.safetensors"


@pytest.fixture(params=[read_header, read_checkpoint])
def reader(request):
    return request.param


@pytest.fixture(params=["path", "bytes"])
def get_read_error(request, reader):
    """Return a function that reads a file, from its path or its bytes, and returns the error."""

    def get_error(path):
        with pytest.raises(UserError) as error_info:
            reader(path if request.param == "path" else path.read_bytes(), "my-agent")
        assert error_info.value.source_name == "my-agent"
        assert str(path) not in str(error_info.value)
        return str(error_info.value)

    return get_error


def write_with_header_changes(path, changes):
    header, weights = read_checkpoint(DDQN_PATH)
    metadata = {"rts_arena": json.dumps(header.model_dump() | changes)}
    safetensors.numpy.save_file(weights, path, metadata)


def test_save_checkpoint_round_trip(path):
    header, weights = read_checkpoint(DDQN_PATH)
    save_checkpoint(path, header, weights)
    assert read_header(path) == header
    assert_arrays_equal(read_checkpoint(path)[1], weights)


def test_save_checkpoint_keeps_stored_json_keys(path):
    def read_header_json(path):
        with safetensors.safe_open(path, "numpy") as file:
            return json.loads(file.metadata()["rts_arena"])

    save_checkpoint(path, *read_checkpoint(DDQN_PATH))
    saved, original = read_header_json(path), read_header_json(DDQN_PATH)
    assert saved.keys() == original.keys()
    assert saved["network"] == original["network"]


def test_save_checkpoint_failure_keeps_old_file(path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(UserError, match="No space left"):
        save_checkpoint(path, *read_checkpoint(DDQN_PATH))
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_read_header_of_bundled_checkpoint():
    header = read_header(DDQN_PATH)
    assert header.format_version == 1
    assert header.rules_version == 1
    assert header.command.startswith("rts train ddqn ")


def test_read_checkpoint_from_bytes_matches_safetensors():
    header, weights = read_checkpoint(DDQN_PATH.read_bytes())
    assert header == read_header(DDQN_PATH)
    assert header == read_header(DDQN_PATH.read_bytes())
    assert_arrays_equal(weights, safetensors.numpy.load_file(DDQN_PATH))


def test_read_error_includes_path_of_missing_file(reader, path):
    with pytest.raises(UserError, match="No such file") as error_info:
        reader(path)
    assert error_info.value.source_name == str(path)


@pytest.mark.parametrize(
    "save_pickle", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))]
)
def test_read_rejects_pickle_without_running_it(path, save_pickle, get_read_error):
    marker_directory = path.parent / "unpickled"

    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(marker_directory),)

    save_pickle(DirectoryCreator(), path)
    assert "pickle" in get_read_error(path)
    assert not marker_directory.exists()


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_read_rejects_truncated_file(path, length, get_read_error):
    path.write_bytes(DDQN_PATH.read_bytes()[:length])
    assert "truncated" in get_read_error(path)


def test_read_rejects_file_without_header(path, get_read_error):
    safetensors.numpy.save_file({"weight": np.zeros(1, np.float32)}, path)
    assert "rts_arena" in get_read_error(path)


def test_read_rejects_unknown_architecture(path, get_read_error):
    write_with_header_changes(path, {"network": {"kind": "os.system"}})
    assert "os.system" in get_read_error(path)


@pytest.mark.parametrize("changes", [{"format_version": 2, "new_key": 1}, {"rules_version": 2}])
def test_read_rejects_newer_version(path, reader, changes):
    write_with_header_changes(path, changes)
    with pytest.raises(UserError, match="upgrade"):
        reader(path)


def test_read_rejects_units_observation_for_built_in_network(path, get_read_error):
    interface = Interface(observation="units", actions="orders")
    io_spec = PolicyIOSpec.from_scenario(load_scenario("duel"), interface)
    write_with_header_changes(path, {"senses": io_spec.model_dump()})
    assert "units" in get_read_error(path)


@pytest.mark.parametrize("field", ["target_return", "return_scale"])
def test_read_rejects_return_beyond_float32(path, field, get_read_error):
    header, weights = read_checkpoint(BUNDLED_DIRECTORY / "gadt-duel.safetensors")
    spec = header.network.model_copy(update={field: 1e308})
    save_checkpoint(path, header.model_copy(update={"network": spec}), weights)
    assert field in get_read_error(path)


@pytest.mark.parametrize("stem", ["dtqn-cartpole", "gadt-duel"])
@pytest.mark.parametrize(
    ("width", "expected_message"),
    [(10, "width 10 is not a multiple of heads 4"), (0, "width")],
    ids=["indivisible", "zero"],
)
def test_read_header_rejects_invalid_width_for_heads(path, stem, width, expected_message):
    header, weights = read_checkpoint(BUNDLED_DIRECTORY / f"{stem}.safetensors")
    spec = header.network.model_copy(update={"width": width, "heads": 4})
    save_checkpoint(path, header.model_copy(update={"network": spec}), weights)
    with pytest.raises(UserError, match=expected_message):
        read_header(path)


def test_read_checkpoint_rejects_float64_weights(path):
    save_checkpoint(path, read_header(DDQN_PATH), {"weight": np.zeros(1, np.float64)})
    with pytest.raises(UserError, match="F64"):
        read_checkpoint(path)


def test_get_interface_rejects_larger_map():
    with pytest.raises(UserError, match=r"10x10.*16x16"):
        read_header(DDQN_PATH).io_spec.get_interface(load_scenario("duel", "oasis"))
