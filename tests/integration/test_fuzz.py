"""Each parser gets a valid input with a few mutations, and must succeed or raise `UserError`.

For many more examples, run `pytest tests/integration/test_fuzz.py --hypothesis-profile long`.
"""

import base64
import contextlib
import copy
import io
import json
import shutil
import zipfile
import zlib

import numpy as np
import pytest
import safetensors.numpy
from google.protobuf import json_format
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from rts_arena.agents import Start, checkpoint
from rts_arena.agents.remote import codec
from rts_arena.agents.scripted.baselines import IdleAgent
from rts_arena.agents.seat_binding import AgentBinding
from rts_arena.arena import Clock, Plan, Replay, play_match
from rts_arena.arena.live.commands import CLIENT_COMMAND_ADAPTER, UnitCommand
from rts_arena.arena.live.order_controller import OrderController
from rts_arena.game import Game, Interface, UserError, load_map, load_scenario
from rts_arena.game.envs.multi_agent import MultiAgentVectorEnv
from rts_arena.game.scenarios import TICKS_PER_STEP
from rts_arena.game.stepping import ScenarioBatch
from rts_arena.league.training import state
from rts_arena.league.training.status import LeagueStatus
from rts_arena.proto import agent_pb2
from rts_arena.trainers.data.dataset import Dataset
from tests.support.files import STORED_DIRECTORY

pytestmark = pytest.mark.slow

EDGE_INTEGERS = [-(2**63), -1, 0, 1, 2, 3, 9, 64, 65, 10**4, 2**31 - 1, 2**31, 2**64, 10**400]
EDGE_VALUES = st.sampled_from(
    [*EDGE_INTEGERS, 0.5, 1e308, "", "x", "\0", "../x", "S", None, True, [], [[]], {}]
)
MAX_KEYS_PER_CONTAINER = 40
NPY_MUTATED_BYTES = 240  # Covers the .npy header and the start of the array.
SCENARIO = load_scenario(str(STORED_DIRECTORY / "scenario.yaml"))
CLIENT_COMMANDS = [
    {"type": "move", "units": [0, 1, 4], "x": 3, "y": 3, "target": 2, "attack_move": True},
    {"type": "build", "unit": 4, "kind": 3, "x": 9, "y": 9},
    {"type": "train", "unit": 1, "kind": 1},
    {"type": "stop", "units": [0]},
]

allow_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
allow_user_error = contextlib.suppress(UserError)


def iterate_entries(value):
    """Yield `(container, key)` for each entry of each nested list and dict in `value`."""
    if isinstance(value, dict | list):
        keys = list(value if isinstance(value, dict) else range(len(value)))
        for key in keys[:MAX_KEYS_PER_CONTAINER]:
            yield value, key
            yield from iterate_entries(value[key])


def mutate_json(data, document):
    """Return a copy of `document` with one or two values replaced, removed or repeated."""
    document = json.loads(json.dumps(document))
    for _ in range(data.draw(st.integers(1, 2))):
        if not (entries := list(iterate_entries(document))):
            break
        container, key = entries[data.draw(st.integers(0, len(entries) - 1))]
        mutation = data.draw(st.sampled_from(["replace", "replace", "remove", "repeat"]))
        if mutation == "remove":
            del container[key]
        elif mutation == "repeat" and isinstance(container, list):
            container.append(container[key])
        else:
            container[key] = copy.deepcopy(data.draw(EDGE_VALUES))
    return document


def mutate_bytes(data, content):
    """Return `content` with one to three short byte ranges replaced."""
    buffer = bytearray(content)
    splices = st.tuples(st.integers(0, len(content) - 1), st.integers(0, 3), st.binary(max_size=3))
    for offset, length, replacement in data.draw(st.lists(splices, min_size=1, max_size=3)):
        buffer[offset : offset + length] = replacement
    return bytes(buffer)


def mutate_safetensors_header(data, source_path, output_path):
    with safetensors.safe_open(source_path, "numpy") as file:
        [(metadata_key, header_json)] = file.metadata().items()
    header = mutate_json(data, json.loads(header_json))
    weights = safetensors.numpy.load_file(source_path)
    safetensors.numpy.save_file(weights, output_path, {metadata_key: json.dumps(header)})


def mutate_message(data, message):
    """Return a mutated copy of a protobuf message, or `None` if protobuf rejects the mutation."""
    fields = mutate_json(data, json_format.MessageToDict(message))
    with contextlib.suppress(json_format.ParseError, OverflowError):
        return json_format.ParseDict(fields, type(message)())


@allow_fixtures
@given(st.data())
def test_load_map_with_mutated_tiled_json(tmp_path, data):
    tiled_map = {"width": 3, "height": 2, "layers": [{"data": [17, 270, 89, 270, 103, 17]}]}
    (path := tmp_path / "a.json").write_text(json.dumps(mutate_json(data, tiled_map)))
    with allow_user_error:
        Game(load_map(path)).advance(TICKS_PER_STEP)


@allow_fixtures
@given(st.data())
def test_load_map_with_mutated_text(tmp_path, data):
    content = (STORED_DIRECTORY / "arena.txt").read_bytes()
    (path := tmp_path / "a.txt").write_bytes(mutate_bytes(data, content))
    with allow_user_error:
        Game(load_map(path)).advance(TICKS_PER_STEP)


@allow_fixtures
@given(st.data())
def test_load_scenario_with_mutated_fields(tmp_path, data):
    fields = mutate_json(data, SCENARIO.to_config().model_dump())
    (path := tmp_path / "a.yaml").write_text(json.dumps(fields))
    with allow_user_error:
        ScenarioBatch(load_scenario(str(path)), [0]).step(ticks=TICKS_PER_STEP)


@allow_fixtures
@given(st.data())
def test_plan_read_with_mutated_yaml(tmp_path, data):
    content = (STORED_DIRECTORY / "tournament.yaml").read_bytes()
    (path := tmp_path / "a.yaml").write_bytes(mutate_bytes(data, content))
    with allow_user_error:
        Plan.read(path)


@allow_fixtures
@given(st.data())
def test_replay_with_mutated_fields(data):
    fields = json.loads((STORED_DIRECTORY / "game.replay").read_text())
    with allow_user_error:
        list(Replay.parse(json.dumps(mutate_json(data, fields))).scenes(every=1000))


@allow_fixtures
@given(st.data())
def test_replay_with_mutated_moves(data):
    fields = json.loads((STORED_DIRECTORY / "game.replay").read_text())
    moves = mutate_bytes(data, zlib.decompress(base64.urlsafe_b64decode(fields["moves"])))
    fields["moves"] = base64.urlsafe_b64encode(zlib.compress(moves)).decode()
    with allow_user_error:
        list(Replay.parse(json.dumps(fields)).scenes(every=1000))


@allow_fixtures
@given(st.data())
def test_dataset_with_mutated_member(tmp_path, data):
    with zipfile.ZipFile(STORED_DIRECTORY / "games.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    member_name = data.draw(st.sampled_from(["header.npy", "games.npy", *members]))
    content = members[member_name]
    if member_name == "header.npy":
        header = mutate_json(data, json.loads(np.load(io.BytesIO(content)).tobytes()))
        np.save(buffer := io.BytesIO(), np.frombuffer(json.dumps(header).encode(), np.uint8))
        members[member_name] = buffer.getvalue()
    else:
        prefix, suffix = content[:NPY_MUTATED_BYTES], content[NPY_MUTATED_BYTES:]
        members[member_name] = mutate_bytes(data, prefix) + suffix
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with allow_user_error, Dataset(tmp_path / "a.npz") as dataset:
        assert len(list(dataset)) == len(dataset)


@pytest.mark.parametrize("learner", ["ddqn", "dt"])
@allow_fixtures
@given(st.data())
def test_checkpoint_with_mutated_header(tmp_path, learner, data):
    path = tmp_path / "a.safetensors"
    mutate_safetensors_header(data, STORED_DIRECTORY / f"{learner}.safetensors", path)
    with allow_user_error:
        assert checkpoint.read_header(path).memory_bytes_per_game > 0
        play_match([path, "idle"], SCENARIO, games=1, in_process=True)


@allow_fixtures
@given(st.data())
def test_league_state_with_mutated_header(home, data):
    shutil.copytree(STORED_DIRECTORY / "home", home, dirs_exist_ok=True)
    path = state.get_league_directory("kept") / "ledger.safetensors"
    mutate_safetensors_header(data, path, path)
    with allow_user_error:
        LeagueStatus.from_state(state.read_league_state("kept"))


def build_step_message(interface):
    """Return the `Step` message for the first decision of one game."""
    env = MultiAgentVectorEnv(SCENARIO, 1)
    binding, seeds = AgentBinding(IdleAgent(), env, interface), np.zeros(1, np.uint64)
    env.reset_games(env.game_indices, seeds)
    binding.assign_seats(env.game_indices, np.zeros(1, np.int64), seeds)
    group = binding.get_seat_group()
    [decision] = env.begin_step(env.game_indices, [group])
    codec.encode_step(message := agent_pb2.Step(), binding.build_step(group, decision), "units")
    return message


def decode_orders_reply(reply):
    if codec.count_answered_games(reply, uses_orders=True, pending_count=2):
        codec.decode_orders([reply])


@pytest.mark.filterwarnings("ignore:Bool value")
@allow_fixtures
@given(st.data())
def test_agent_protocol_with_mutated_messages(data):
    interface = SCENARIO.resolve_interface(Interface(observation="units"))
    starts = [Start(id=0, seat=0, seed=0, scenario=SCENARIO)]
    for message, decode_message in (
        (codec.encode_hello(SCENARIO, Clock()), codec.decode_hello),
        (codec.encode_welcome(interface, IdleAgent()), codec.decode_welcome),
        (
            build_step_message(interface),
            lambda step: codec.decode_step(step, starts, SCENARIO, interface),
        ),
        (codec.encode_reply(np.ones((2, 2, 4), np.int32)), decode_orders_reply),
    ):
        if (mutated_message := mutate_message(data, message)) is not None:
            with allow_user_error:
                decode_message(mutated_message)


@pytest.mark.parametrize("fields", CLIENT_COMMANDS)
def test_unmutated_client_command_is_valid(fields):
    """Otherwise validation would reject every mutation, and the next test would check nothing."""
    assert isinstance(CLIENT_COMMAND_ADAPTER.validate_json(json.dumps(fields)), UnitCommand)


@allow_fixtures
@given(st.data())
def test_order_controller_with_mutated_commands(data):
    options = load_scenario("skirmish").options.model_copy(update={"instant_building": True})
    game = Game("fords", options=options)
    controller = OrderController(seat=0, options=options, send_notice=lambda _: None)
    for fields in data.draw(st.lists(st.sampled_from(CLIENT_COMMANDS), max_size=4)):
        controller.update_observation(game.observe())
        with contextlib.suppress(ValidationError):
            command = CLIENT_COMMAND_ADAPTER.validate_json(json.dumps(mutate_json(data, fields)))
            if isinstance(command, UnitCommand):
                controller.handle_command(command)
        game.order(0, list(controller.generate_orders()))
        game.advance(TICKS_PER_STEP)
