"""The keys of every `--json` output, and the columns of every `--csv` output."""

import csv
import json
import shutil

import pytest

pytestmark = pytest.mark.slow

# The keys of these objects are names of agents or jobs.
NAME_KEYED_OBJECTS = {"win_rates", "results", "medians"}
JSON_COMMANDS = {
    "match": "match hunter idle --games 2",
    "match --sprt": "match hunter idle --games 4 --sprt",
    "match --store": "match hunter idle --games 4 --sprt --store",
    "eval": "eval hunter --episodes 4",
    "tournament": "tournament hunter idle --games 2",
    "tournaments": "tournaments",
    "follow": "follow kept",
    "leaderboard": "leaderboard --payoff",
    "games": "games",
    "record": "record random --games 2 --out new.npz",
    "reproduce": "reproduce --quick --only random.simple1v1.1 --workers 1",
    "dataset info": "dataset info games.npz",
    "train": "train ppo --scenario scenario.yaml --steps 1 --games 2 --width 2",
    "train --register": (
        "train ppo --scenario scenario.yaml --steps 1 --games 2 --width 2 --register trained"
    ),
    "league train": (
        "league train --scenario scenario.yaml --teachers rusher --teacher-games 2 --fixed rusher"
        " --games 4 --rollout 8 --steps 64 --periods 1 --exam-games 2 --width 2 --workers 1"
        " --main-exploiters 0 --league-exploiters 0"
    ),
    "league status": "league status kept",
    "agent check": "agent check idle --scenario scenario.yaml",
    "agent add": "agent add added ddqn.safetensors --rate",
    "agent list": "agent list",
}
CSV_COMMANDS = [
    "tournament hunter idle --games 2",
    "follow kept",
    "leaderboard",
    "leaderboard --payoff",
]


@pytest.fixture
def working_directory(stored_directory, tmp_path):
    return shutil.copytree(stored_directory, tmp_path / "stored")


def list_key_paths(value, path=""):
    """Return the set of dotted paths to all keys in `value`, with `[]` for a list."""
    if isinstance(value, list):
        return {key_path for item in value for key_path in list_key_paths(item, f"{path}[]")}
    key_paths = set()
    if isinstance(value, dict):
        is_name_keyed = path.rpartition(".")[2] in NAME_KEYED_OBJECTS
        for key, item in value.items():
            key_path = f"{path}.{'*' if is_name_keyed else key}"
            key_paths |= {key_path, *list_key_paths(item, key_path)}
    return key_paths


def parse_keys(output):
    return sorted(list_key_paths(json.loads(output)))


@pytest.mark.parametrize("case", JSON_COMMANDS)
def test_json_keys(case, run_rts, working_directory, get_expected):
    keys = parse_keys(run_rts(f"{JSON_COMMANDS[case]} --json", working_directory))
    assert keys == get_expected(f"{case} --json", keys)


def test_token_list_json_keys(run_rts, tmp_path, get_expected):
    run_rts("token issue alice", tmp_path)
    keys = parse_keys(run_rts("token list --json", tmp_path))
    assert keys == get_expected("token list --json", keys)


def test_dataset_import_json_keys(run_rts, working_directory, get_expected):
    run_rts("dataset export games.npz rts/golden-v0", working_directory)
    keys = parse_keys(run_rts("dataset import rts/golden-v0 new.npz --json", working_directory))
    assert keys == get_expected("dataset import --json", keys)


@pytest.mark.parametrize("command", CSV_COMMANDS)
def test_csv_columns(command, run_rts, working_directory, get_expected):
    columns = next(csv.reader(run_rts(f"{command} --csv", working_directory).splitlines()))
    assert columns == get_expected(f"{command} --csv", columns)
