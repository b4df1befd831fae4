import numpy as np
import pytest

from rts_arena.game import Activity, Game, Interface, Kind, Macro, Options, Order, Terrain
from rts_arena.game.interface import get_game_observation
from rts_arena.game.layouts import UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.stepping import ScenarioBatch
from tests.support.builders import build_game, make_unit
from tests.support.skirmish import load_skirmish

OPEN_MAP = "S..........S\n............\n............"


def get_visible_units(game, seat):
    return view_as_records(game.observe(seat)["units"], UNIT_ROW_DTYPE)


def build_two_unit_game(own_kind, enemy_x, map_text=OPEN_MAP):
    """Return a game with fog, with unit 0 of seat 0 at (0, 0) and an enemy peasant, unit 1."""
    units = (
        make_unit(owner=0, kind=own_kind, x=0, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=enemy_x, y=0),
    )
    return build_game(map_text, *units, fog=True)


def test_observe_shows_units_with_any_tile_in_sight():
    game = build_game(
        OPEN_MAP,
        make_unit(owner=0, kind=Kind.ARCHER, x=0, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=3, y=0),
        make_unit(owner=1, kind=Kind.BARRACKS, x=4, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=8, y=0),
        fog=True,
    )
    assert get_visible_units(game, seat=0).id.tolist() == [0, 1, 2]


def test_observe_hides_enemy_cargo():
    units = (
        make_unit(owner=0, kind=Kind.ARCHER, x=0, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=3, y=0, gold=7),
    )
    game = build_game(OPEN_MAP, *units, fog=True)
    assert get_visible_units(game, seat=0).gold.tolist() == [0, 0]


def test_observe_uses_sight_range_of_each_kind():
    game = build_two_unit_game(Kind.ARCHER, enemy_x=3)
    assert get_visible_units(game, seat=0).id.tolist() == [0, 1]
    assert get_visible_units(game, seat=1).id.tolist() == [1]


def test_observe_hides_enemy_player_record():
    game = build_two_unit_game(Kind.ARCHER, enemy_x=3)
    assert game.observe(seat=1)["players"][0].tolist() == [0] * 5 + [-1] + [0] * 7


def test_attack_on_hidden_unit_is_ignored():
    game = build_two_unit_game(Kind.PEASANT, enemy_x=3)
    game.order(seat=0, orders=[Order.attack(unit=0, target=1)])
    assert game.units[0].activity == Activity.IDLE


def test_command_on_hidden_unit_starts_walk():
    game = build_two_unit_game(Kind.PEASANT, enemy_x=3)
    game.order(seat=0, orders=[Order.command(unit=0, x=3, y=0)])
    assert game.units[0].activity == Activity.WALKING


def test_chase_ends_when_target_leaves_sight():
    game = build_two_unit_game(Kind.PEASANT, enemy_x=2, map_text="S.::::::::::\n..:::::::::S")
    game.order(seat=0, orders=[Order.attack(unit=0, target=1)])
    game.order(seat=1, orders=[Order.command(unit=1, x=11, y=0)])
    game.advance(200)
    assert game.units[0].activity == Activity.IDLE
    assert game.units[1].health == 30


def test_observe_shows_hidden_tile_in_initial_state():
    batch = build_two_unit_game(
        Kind.PEASANT, enemy_x=11, map_text="S.........GS\n............"
    ).batch
    observation = get_game_observation(build_spectator_observation(batch, batch.game_indices), 0)
    observation["resources"][0, 10] = 5
    game = Game.from_observation(observation, Options(fog=True))

    def observe_gold_tile(seat):
        observation = game.observe(seat)
        return observation["terrain"][0, 10], observation["resources"][0, 10]

    assert observe_gold_tile(seat=0) == (Terrain.GOLD, 1000)
    assert observe_gold_tile(seat=1) == (Terrain.GOLD, 5)
    game.order(seat=1, orders=[Order.command(unit=1, x=10, y=0)])
    game.advance(100)
    assert observe_gold_tile(seat=0) == (Terrain.GOLD, 1000)
    assert observe_gold_tile(seat=1) == (Terrain.GRASS, 0)


def test_from_observation_simulates_visible_units():
    scenario = load_skirmish(fog=True)
    game = Game(scenario.map, options=scenario.options.model_dump())
    simulation = Game.from_observation(game.observe(seat=1), scenario.options)
    simulation.advance(700)
    assert simulation.units.owner.tolist() == [1] * 5


@pytest.mark.parametrize(
    "interface",
    [
        Interface(observation="overview", actions="macro"),
        Interface(observation="planes", actions="full"),
        Interface(observation="classic", actions="macro"),
        Interface(observation="units", actions="macro"),
    ],
    ids=lambda interface: interface.observation,
)
def test_observations_are_independent_of_hidden_enemy(interface):
    """Play two games with the same seed, which differ only in what seat 1 does in its base."""
    batch = ScenarioBatch(load_skirmish(fog=True).with_map_for_seed(1), seeds=[5, 5])
    controller = batch.create_controller(interface)
    enemy_controller = batch.create_controller(Interface(observation=None))
    game_indices, seats, rng = batch.game_indices, np.zeros(2, np.int64), np.random.default_rng(0)
    # Actions that keep each seat's units in its own base.
    base_actions = [0, 1, 4, 5, 6, 7] if interface.actions == "macro" else [0, 1, 11, 13, 15]
    enemy_macros = [Macro.PEASANT, Macro.FARM, Macro.GOLD, Macro.LUMBER]
    for _ in range(400):
        arrays = controller.observe(game_indices, seats)
        batch.advance_to_action_tick(game_indices)
        arrays["masks"] = controller.get_action_masks(game_indices, seats)
        for name, array in arrays.items():
            assert np.array_equal(array[0], array[1]), name
        controller.submit_actions(game_indices, seats, np.full(2, rng.choice(base_actions)))
        enemy_actions = np.array([rng.choice(enemy_macros), Macro.NO_ACTION])
        enemy_controller.submit_actions(game_indices, seats + 1, enemy_actions)
        batch.apply_actions(game_indices)
    units_created = batch.records["players"]["units_created"]
    assert units_created[0, 0] > 1
    assert units_created[0, 1] - units_created[1, 1] > 1
