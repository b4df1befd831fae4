"""The messages that a player's browser sends during a live game."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from rts_arena.arena.live.step_timer import MAX_SPEED, MIN_SPEED
from rts_arena.game.rules import MAX_MAP_SIZE, Kind

MAX_SELECTED_UNITS = 500

type UnitId = Annotated[int, Field(ge=0, lt=2**31)]
type Coordinate = Annotated[int, Field(ge=0, lt=MAX_MAP_SIZE)]
type Speed = Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED)]


class ClientMessage(BaseModel):
    """Base class of the JSON messages from a browser. Unknown keys are rejected."""

    # Building the schemas takes 20 ms, which `defer_build` saves for commands such as `rts match`.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class MoveCommand(ClientMessage):
    """A right click: move to or harvest (`x`, `y`), or attack the unit `target`.

    For a building in `units`, the command sets the rally point of the units that it trains.
    """

    type: Literal["move"] = "move"
    units: list[UnitId] = Field(max_length=MAX_SELECTED_UNITS)
    x: Coordinate
    y: Coordinate
    target: UnitId | None = None
    attack_move: bool = False
    """Whether the units attack enemies that they meet on the way."""


class StopCommand(ClientMessage):
    type: Literal["stop"] = "stop"
    units: list[UnitId] = Field(max_length=MAX_SELECTED_UNITS)


class BuildCommand(ClientMessage):
    """Send the peasant with id `unit` to construct a building of type `kind` at (`x`, `y`)."""

    type: Literal["build"] = "build"
    unit: UnitId
    kind: Kind
    x: Coordinate
    y: Coordinate
    """`x` and `y` are the building's center tile."""


class TrainCommand(ClientMessage):
    """Append the unit type `kind` to the training queue of the building with id `unit`.

    If `kind` is None, the last entry of the queue is removed instead.
    """

    type: Literal["train"] = "train"
    unit: UnitId
    kind: Kind | None


class ActionCommand(ClientMessage):
    """Queue an action index of a discrete action set."""

    type: Literal["action"] = "action"
    action: int = Field(ge=0, lt=100)


class ControlCommand(ClientMessage):
    type: Literal["pause", "resume", "resign"]


class SetSpeedCommand(ClientMessage):
    type: Literal["set_speed"] = "set_speed"
    speed: Speed


class RematchCommand(ClientMessage):
    """Play a finished game again. `LiveSessionManager` handles this command."""

    type: Literal["rematch"] = "rematch"


# These cannot be `type` statements, because pydantic ignores the discriminator of an aliased union.
UnitCommand = MoveCommand | StopCommand | BuildCommand | TrainCommand
ClientCommand = UnitCommand | ActionCommand | ControlCommand | SetSpeedCommand

CLIENT_COMMAND_ADAPTER: TypeAdapter[ClientCommand | RematchCommand] = TypeAdapter(
    Annotated[ClientCommand | RematchCommand, Field(discriminator="type")],
    config=ConfigDict(defer_build=True),
)
