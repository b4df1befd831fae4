"""Conversion between pydantic models and the `arena.proto` messages with the same field names."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel

from rts_arena.common.config import YAML_SUFFIXES
from rts_arena.common.errors import convert_validation_errors
from rts_arena.game.scenario_config import ScenarioConfig
from rts_arena.game.scenarios import Scenario, build_scenario, load_scenario
from rts_arena.proto import arena_pb2 as pb

SERVER_ERROR_TRAILER = "rts-server-error"
"""The key of the trailer that distinguishes a server's bug from a transport's `INTERNAL` status."""


def encode_model[M: Message](message_type: type[M], model: BaseModel) -> M:
    return message_type(**model.model_dump())


def decode_fields(message: Message) -> dict[str, Any]:
    """Return the fields of `message`, without the optional ones that are not set."""
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def decode_model[M: BaseModel](model_type: type[M], message: Message) -> M:
    with convert_validation_errors():
        return model_type.model_validate(decode_fields(message))


def encode_scenario(name: str | None, map_name: str | None = None) -> pb.Scenario:
    """Encode a scenario's label, or the contents of its files. A server never opens a path."""
    if map_name or (name and name.lower().endswith(YAML_SUFFIXES)):
        return pb.Scenario(
            json=load_scenario(name or "duel", map_name).to_config().model_dump_json()
        )
    return pb.Scenario(name=name or "")


def decode_scenario(message: pb.Scenario) -> Scenario | str | None:
    """Return the scenario in `message`, or its label, or None if it is empty."""
    if not message.json:
        return message.name or None
    with convert_validation_errors("invalid scenario: "):
        return build_scenario(ScenarioConfig.model_validate_json(message.json))
