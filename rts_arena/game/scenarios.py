"""Scenarios: a map, game options, a step limit and a reward."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from rts_arena.common.config import (
    YAML_SUFFIXES,
    add_line_numbers,
    make_config_file_error,
    read_settings,
)
from rts_arena.common.errors import (
    ConfigFileError,
    UserError,
    attribute_errors_to,
    make_unknown_name_error,
)
from rts_arena.game.interface import ACTION_SPECS, DISCRETE_ACTIONS, ActionSpec, Interface, Reward
from rts_arena.game.map_generator import MAP_POOL_SIZE, MapPool, generate_map
from rts_arena.game.maps import TERRAIN_BY_SYMBOL, Map, list_built_in_maps, load_map
from rts_arena.game.rules import MAX_TICKS, Options
from rts_arena.game.scenario_config import BuiltInOpponent, ScenarioActionSet, ScenarioConfig

TICKS_PER_STEP = 11
TICKS_PER_SECOND = 30  # In real-time play at normal speed.

EngineName = Literal["arena", "deeprts"]

_MAX_STEPS = MAX_TICKS // TICKS_PER_STEP
_MAX_NAME_LENGTH = 100
_CARTPOLE_MAP = Map(("S",))  # A placeholder, which CartPole checkpoints store.


@dataclass(frozen=True)
class Scenario:
    """Everything that defines a game except its seed and its agents."""

    name: str
    map: Map
    options: Options
    max_steps: int
    actions: ScenarioActionSet
    """The default action set."""
    reward: Reward
    """The default reward."""
    seats: int = 1
    """The number of seats (player slots) for agents, starting at seat 0."""
    opponents: tuple[BuiltInOpponent, ...] = ()
    """Built-in players in the remaining seats. `random` takes one of `actions` on every tick."""
    maps: MapPool | None = None
    """If set, each game uses a generated map from this pool, and `map` is its first map."""
    engine: EngineName = "arena"
    """`deeprts` is the original engine. Its games cannot be stored: configs omit this field."""

    def __post_init__(self) -> None:
        if not 1 <= self.max_steps <= _MAX_STEPS:
            raise UserError(
                f"max_steps must be from 1 to {_MAX_STEPS:,}, got {self.max_steps}",
                "max_steps",
                value=self.max_steps,
            )
        if self.is_cartpole:
            self._check_cartpole()
        if self.engine not in get_args(EngineName):
            raise make_unknown_name_error("engine", self.engine, get_args(EngineName))
        with attribute_errors_to("map"):
            self.map.check_spawn_points(self.players, self.options)

    def _check_cartpole(self) -> None:
        if self.players != 1 or self.map != _CARTPOLE_MAP:
            raise UserError("cartpole has one seat and no map; use `rts eval`", "scenario")
        if other_events := sorted(self.reward.weights.keys() - {"step", "loss"}):
            raise UserError(
                f"cartpole's only reward events are step and loss, got {other_events[0]!r}",
                "reward",
            )

    @property
    def players(self) -> int:
        """The number of players: agents and built-in opponents."""
        return self.seats + len(self.opponents)

    @property
    def tick_limit(self) -> int:
        return self.max_steps * TICKS_PER_STEP

    @property
    def is_cartpole(self) -> bool:
        return self.actions == "push"

    def with_seats(self, seat_count: int) -> Scenario:
        """Return a copy with `seat_count` seats for agents and no built-in opponents."""
        game_map = generate_map(seat_count, number=0, pool=self.maps) if self.maps else self.map
        return replace(self, map=game_map, seats=seat_count, opponents=())

    def with_fog(self, fog: bool) -> Scenario:
        """Return a copy with fog of war enabled or disabled."""
        return replace(self, options=self.options.model_copy(update={"fog": fog}))

    def with_map_for_seed(self, seed: int) -> Scenario:
        """Return a copy in which every game uses the map that `seed` selects from the pool."""
        if not self.maps:
            return self
        game_map = generate_map(self.players, seed % MAP_POOL_SIZE, self.maps)
        return replace(self, map=game_map, maps=None)

    def for_training(self) -> Scenario:
        """Return a copy whose generated maps, if any, come from a pool that matches never use."""
        if not self.maps:
            return self
        first_map = generate_map(self.players, number=0, pool="training")
        return replace(self, map=first_map, maps="training")

    def for_agent_count(self, agent_count: int) -> Scenario:
        """Return this scenario, or if its seat count differs, a copy with `agent_count` seats."""
        if agent_count == self.seats:
            return self
        has_fixed_map = not (self.maps or self.is_cartpole)
        if has_fixed_map and agent_count > len(self.map.spawns):
            raise UserError(
                f"{self.name}'s map has spawn points for {len(self.map.spawns)} players, not for "
                f"{agent_count}; choose another --map, or --scenario ffa",
                value=agent_count,
            )
        return self.with_seats(agent_count)

    def ensure_two_seats(self) -> Scenario:
        """Return this scenario with at least two seats, which a rated game requires."""
        return self.for_agent_count(max(self.seats, 2))

    def list_opponent_names(self, opponent: str | None) -> list[str]:
        """Return the agents for the other seats when one agent is evaluated.

        Every name is `opponent`, which defaults to `random`. An explicit `opponent` gets a seat
        even in a single-seat scenario.
        """
        return [opponent or "random"] * max(self.seats - 1, opponent is not None)

    def get_action_spec(self, interface: Interface) -> ActionSpec:
        """Return the specification of the action set that `interface` has in this scenario."""
        return ACTION_SPECS[interface.actions or self.actions]

    def resolve_interface(self, interface: Interface) -> Interface:
        """Return `interface` with this scenario's action set and reward in place of None.

        Raises:
            UserError: If an agent with this interface cannot play this scenario.
        """
        actions = interface.actions or self.actions
        cartpole_flags = [actions == "push"]
        if interface.observation:
            cartpole_flags.append(interface.observation == "pole")
        if any(flag != self.is_cartpole for flag in cartpole_flags):
            agent_game = "DeepRTS" if self.is_cartpole else "cartpole"
            raise UserError(f"the agent's interface is for {agent_game}, not for {self.name}")
        if self.engine == "deeprts" and actions not in DISCRETE_ACTIONS:
            raise UserError(
                f"the original DeepRTS supports the basic and full action sets, not {actions}",
                value=actions,
            )
        return interface.model_copy(
            update={"actions": actions, "reward": interface.reward or self.reward}
        )

    def to_config(self) -> ScenarioConfig:
        """Return a complete configuration, which refers to no file and no other scenario."""
        return ScenarioConfig(
            name=self.name,
            map=None if self.maps else list(self.map.rows),
            maps=self.maps,
            options=Options(**self.options.model_dump()),  # Marks every option as explicitly set.
            seats=self.seats,
            opponents=list(self.opponents),
            max_steps=self.max_steps,
            actions=self.actions,
            reward=self.reward.weights,
            first_only=self.reward.first_only,
        )


@functools.cache
def get_built_in_scenarios() -> dict[str, Scenario]:
    """Return the built-in scenarios by name.

    The first four are from Eike and Alves's thesis, "Mastering DeepRTS with Transformers" (2023),
    with the values of its published code.
    """
    thesis_map = load_map("thesis")
    thesis_options = Options(
        start_gold=5000, start_lumber=5000, start_stone=5000, harvest_forever=False
    )
    barracks_options = thesis_options.model_copy(update={"barracks": True})
    harvest_options = thesis_options.model_copy(update={"footman": False})
    macro_options = Options(
        start_gold=800,
        start_lumber=400,
        start_food=5,
        start_town_hall=True,
        extra_peasants=3,
        instant_building=False,
        load_worth=6,
        archer_percent=55,
        away_percent=70,
        near_side=True,
        food_limit=40,
        barracks=True,
        archer=True,
    )

    combat_weights = {"win_speed": 10000, "loss_time": -0.001, "hit_speed": 1000, "step": -1}
    build_weights = {"farm": 20, "town_hall": 50, "peasant": 50, "barracks": 100, "footman": 100}
    combat_reward = Reward(weights=combat_weights, first_only=True)
    full_reward = Reward(weights=combat_weights | build_weights)
    harvest_reward = Reward(
        weights={"time": -1 / 2000, "no_mover_selected": -1, "gold": 10, "lumber": 10, "stone": 10}
        | {"town_hall": 20, "farm": 1, "peasant": 10}
    )
    outcome_reward = Reward(weights={"win": 1, "loss": -1})

    def create_macro_scenario(name: str, seats: int, max_steps: int) -> Scenario:
        return Scenario(
            name,
            generate_map(seats, number=0),
            macro_options,
            max_steps,
            actions="macro",
            reward=outcome_reward,
            seats=seats,
            maps="evaluation",
        )

    create_basic = functools.partial(
        Scenario, map=thesis_map, options=Options(), max_steps=50, actions="basic"
    )
    create_full = functools.partial(Scenario, map=thesis_map, max_steps=200, actions="full")
    scenarios = [
        create_basic("simple1v1", reward=combat_reward, opponents=("idle",)),
        create_basic("random1v1", reward=combat_reward, opponents=("random",)),
        create_full("full1v1", options=barracks_options, reward=full_reward, opponents=("random",)),
        create_full("harvest", options=harvest_options, reward=harvest_reward),
        create_full("duel", options=barracks_options, reward=outcome_reward, seats=2),
        create_macro_scenario("skirmish", seats=2, max_steps=1300),
        create_macro_scenario("ffa", seats=4, max_steps=2000),
        Scenario(
            "cartpole",
            _CARTPOLE_MAP,
            Options(),
            max_steps=500,
            actions="push",
            reward=Reward(weights={"step": 1}),
        ),
    ]
    return {scenario.name: scenario for scenario in scenarios}


def load_scenario(name: str | Path | Scenario, map: str | Map | None = None) -> Scenario:
    """Load a scenario.

    Args:
        name: The name of a built-in scenario, the path of a YAML file, or a `Scenario`.
        map: Replaces the scenario's map: a `Map`, the name of a built-in map, or a path.
    """
    with attribute_errors_to("scenario"):
        if isinstance(name, Scenario):
            scenario = name
        elif str(name).lower().endswith(YAML_SUFFIXES):
            scenario = _read_scenario_file(Path(name).expanduser())
        else:
            scenario = _get_built_in_scenario(str(name), "a .yaml file")
    if map is None:
        return scenario
    with attribute_errors_to("map"):
        return _replace_map(scenario, map)


def load_single_seat_scenario(name: str | Scenario, map: str | Map | None = None) -> Scenario:
    """Like `load_scenario`, but raise `UserError` unless exactly one seat is for an agent."""
    scenario = load_scenario(name, map)
    if scenario.seats != 1:
        raise UserError(
            f"{scenario.name} has {scenario.seats} seats for agents, expected 1; use ParallelEnv"
        )
    return scenario


def check_not_cartpole(scenario: Scenario) -> None:
    """Raise `UserError` if `scenario` is CartPole, which has no map or units."""
    if scenario.is_cartpole:
        raise UserError(
            "cartpole is not a DeepRTS game; its Gymnasium id is RTSArena/CartPole-v0",
            value=scenario.name,
        )


def build_scenario(config: ScenarioConfig) -> Scenario:
    """Return the scenario that `config` describes. It reads no file, so untrusted input is safe."""
    with attribute_errors_to("base"):
        base = _get_built_in_scenario(config.base or "duel")
    options = base.options if config.base else Options()
    if isinstance(config.map, str):
        raise UserError("map must be a list of rows, got a string")
    # `opponents` alone implies one seat, and `seats` alone implies no built-in opponents.
    seats, opponents = config.seats or 1, tuple(config.opponents or ())
    if config.seats is None and config.opponents is None:
        seats, opponents = base.seats, base.opponents
    reward = base.reward if config.reward is None else Reward(weights=config.reward)
    if config.first_only is not None:
        reward = reward.model_copy(update={"first_only": config.first_only})
    try:
        game_map = base.map if config.map is None else Map.from_text("\n".join(config.map))
    except UserError as error:
        raise UserError(f"in the map, {error}", "map") from error
    if config.map is not None and config.maps:
        raise UserError("set either `map` or `maps` (a pool of generated maps), not both", "maps")
    if map_pool := config.maps or (base.maps if config.map is None else None):
        game_map = generate_map(seats + len(opponents), number=0, pool=map_pool)
    return Scenario(
        name=config.name or base.name,
        map=game_map,
        options=options.model_copy(update=config.options.model_dump(exclude_unset=True)),
        max_steps=base.max_steps if config.max_steps is None else config.max_steps,
        actions=config.actions or base.actions,
        reward=reward,
        seats=seats,
        opponents=opponents,
        maps=map_pool,
    )


def _get_built_in_scenario(name: str, *other_choices: str) -> Scenario:
    """Return the scenario `name`. The error for an unknown name also lists `other_choices`."""
    scenarios = get_built_in_scenarios()
    if name.lower() not in scenarios:
        raise make_unknown_name_error("scenario", name, [*scenarios, *other_choices])
    return scenarios[name.lower()]


def _read_scenario_file(path: Path) -> Scenario:
    config = read_settings(ScenarioConfig, path)
    try:
        with add_line_numbers(path):
            with attribute_errors_to("map"):
                map_rows = _load_map_rows(config.map, path.parent)
            name = config.name or path.stem[:_MAX_NAME_LENGTH]
            return build_scenario(config.model_copy(update={"name": name, "map": map_rows}))
    except ConfigFileError:
        raise
    except UserError as error:
        raise make_config_file_error(path, error) from error


def _load_map_rows(map_setting: list[str] | str | None, base_directory: Path) -> list[str] | None:
    """Return the rows for a file's `map` setting. A path is relative to `base_directory`."""
    if not isinstance(map_setting, str):
        return map_setting
    if "\n" in map_setting:
        return map_setting.splitlines()
    if " " in map_setting and set(map_setting) <= {" ", *TERRAIN_BY_SYMBOL}:
        raise UserError("YAML joined the map's rows into one line; write `map: |` above them")
    is_built_in = map_setting.lower() in list_built_in_maps()
    source = map_setting if is_built_in else base_directory / Path(map_setting).expanduser()
    return list(load_map(source).rows)


def _replace_map(scenario: Scenario, source: str | Map) -> Scenario:
    game_map = source if isinstance(source, Map) else load_map(source)
    # The seat count of a free-for-all scenario is limited to the number of spawn points.
    seats = min(scenario.seats, max(len(game_map.spawns), 2))
    try:
        return replace(scenario, map=game_map, maps=None, seats=seats)
    except UserError as error:
        if isinstance(source, Map):
            raise
        raise UserError(f"{source}: {error}", source_name=str(source)) from error
