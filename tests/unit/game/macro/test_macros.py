from random import Random

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rts_arena.game import (
    STATS,
    Interface,
    Kind,
    Macro,
    Overview,
    ParallelEnv,
    Side,
    Terrain,
    generate_map,
    load_scenario,
)
from rts_arena.game.interface import get_game_observation
from rts_arena.game.layouts import FULL_SCALE, OVERVIEW_SCALES, UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.rules import MOVE_DELAY_TICKS
from rts_arena.game.stepping import ScenarioBatch
from tests.support.files import write_file
from tests.support.skirmish import load_skirmish

FIRST_INDEX = np.zeros(1, np.int64)  # Selects game 0 or seat 0.
START_RESOURCES = 9000


class MacroGame:
    """A `skirmish` game with ample resources, in which seat 0 takes macros and seat 1 is idle."""

    def __init__(self, game_map="fords", **option_values):
        option_values = {
            "start_gold": START_RESOURCES,
            "start_lumber": START_RESOURCES,
        } | option_values
        self.batch = ScenarioBatch(load_skirmish(game_map, **option_values), seeds=[0])
        self.controller = self.batch.create_controller(Interface(observation="overview"))
        self.batch.advance_to_action_tick(FIRST_INDEX)

    def run_macros(self, *macros, wait_steps=0):
        """Run one step for each of `macros`, and then `wait_steps` steps of Macro.NO_ACTION."""
        for macro in [*macros, *[Macro.NO_ACTION] * wait_steps]:
            self.controller.submit_actions(FIRST_INDEX, FIRST_INDEX, np.array([macro]))
            self.batch.apply_actions(FIRST_INDEX)
            self.batch.advance_to_action_tick(FIRST_INDEX)

    def get_allowed_macros(self):
        mask = self.controller.get_action_masks(FIRST_INDEX, FIRST_INDEX)[0]
        return {Macro(index) for index in np.flatnonzero(mask)}

    def get_feature(self, index):
        """Return the `overview` feature at `index`, without its scale."""
        overview = self.controller.observe(FIRST_INDEX, FIRST_INDEX)["overview"][0]
        return overview[index] / OVERVIEW_SCALES[index]

    def get_player(self):
        return self.batch.records["players"][0, 0].copy()

    def get_own_units(self):
        observation = get_game_observation(build_spectator_observation(self.batch, FIRST_INDEX), 0)
        units = view_as_records(observation["units"], UNIT_ROW_DTYPE)
        return units[units.owner == 0]


def test_macro_mask_at_reset_excludes_ineffective_macros():
    expected = {Macro.PEASANT, Macro.FOOTMAN, Macro.ARCHER, Macro.STONE, Macro.SCOUT, Macro.CANCEL}
    assert set(Macro) - MacroGame().get_allowed_macros() == expected


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), fog=st.booleans())
def test_masked_macro_equals_no_action(seed, fog):
    rng = np.random.default_rng(seed)
    batch = ScenarioBatch(load_skirmish(fog=fog), [seed] * 2)
    controller = batch.create_controller(Interface(observation=None))
    game_indices = batch.game_indices
    for _ in range(300):
        batch.advance_to_action_tick(game_indices)
        for seats in (np.full(2, 0), np.full(2, 1)):
            macro = rng.integers(len(Macro))
            is_allowed = controller.get_action_masks(game_indices, seats)[0, macro]
            macros = np.array([macro, macro if is_allowed else Macro.NO_ACTION])
            controller.submit_actions(game_indices, seats, macros)
        batch.apply_actions(game_indices)
    for name, array in build_spectator_observation(batch, game_indices).items():
        assert np.array_equal(array[0], array[1]), name


def test_gold_macro_assigns_all_peasants_and_lumber_macro_reassigns_one():
    game = MacroGame()
    game.run_macros(Macro.GOLD, Macro.LUMBER, wait_steps=40)
    assert game.get_feature(Overview.ON_GOLD) == 2
    assert game.get_feature(Overview.ON_OTHER) == 1
    assert game.get_player()["lumber"] > START_RESOURCES
    assert game.get_player()["gold"] > game.get_player()["lumber"]


@pytest.mark.parametrize("last_macro", [Macro.NO_ACTION, Macro.LUMBER])
@pytest.mark.parametrize("map_number", range(6))
def test_lumber_is_harvested_despite_blocking_gold_harvesters(map_number, last_macro):
    game = MacroGame(generate_map(2, map_number), instant_building=True, start_food=20)
    game.run_macros(Macro.GOLD, Macro.TOWN_HALL, wait_steps=15)
    game.run_macros(*[Macro.PEASANT, Macro.GOLD] * 5, Macro.LUMBER, last_macro, wait_steps=30)
    lumber_before = game.get_player()["gathered_lumber"]
    game.run_macros(wait_steps=30)
    assert game.get_player()["gathered_lumber"] > lumber_before


def test_pending_building_masks_other_buildings():
    game = MacroGame()
    game.run_macros(Macro.BARRACKS)
    assert game.get_feature(Overview.SITING_BARRACKS) == 1  # The builder is walking to the site.
    assert Macro.FARM not in game.get_allowed_macros()


def test_completed_barracks_trains_archer():
    game = MacroGame()
    game.run_macros(Macro.BARRACKS, wait_steps=110)
    game.run_macros(Macro.ARCHER, wait_steps=75)
    assert game.get_feature(Overview.MINE + Side.ARCHERS) == 1


def test_cancel_clears_pending_building_before_stance():
    game = MacroGame(start_gold=700)
    game.run_macros(Macro.DEFEND, Macro.BARRACKS)
    assert Macro.FARM not in game.get_allowed_macros()
    game.run_macros(Macro.CANCEL, wait_steps=20)
    assert Kind.BARRACKS not in game.get_own_units().kind
    assert game.get_feature(Overview.DEFENDING) == 1
    game.run_macros(Macro.CANCEL)
    assert Macro.CANCEL not in game.get_allowed_macros()


def test_second_town_hall_is_placed_near_unused_gold():
    game = MacroGame()
    game.run_macros(Macro.TOWN_HALL, wait_steps=30)
    units = game.get_own_units()
    town_hall = units[units.kind == Kind.TOWN_HALL][1]
    center_x, center_y = town_hall.x + 1, town_hall.y + 1
    gold_tiles = np.argwhere(game.batch.scenario.map.terrain == Terrain.GOLD)
    assert abs(gold_tiles - (center_y, center_x)).max(axis=1).min() <= 4
    assert center_x >= 9  # Away from the first town hall.
    assert center_y < 9  # Away from the enemy.


@pytest.mark.parametrize("map_number", range(100, 120))
def test_building_placement_keeps_map_connected(map_number):
    rng = Random(0)
    game_map = load_scenario("skirmish").with_map_for_seed(map_number).map
    game = MacroGame(game_map, start_gold=10**6, start_lumber=10**6, instant_building=True)
    for _ in range(500):
        game.run_macros(rng.choice([Macro.FARM, Macro.FARM, Macro.BARRACKS, Macro.TOWN_HALL]))
    units = game.get_own_units()
    buildings = units[STATS[units.kind]["moves"] == 0]
    is_walkable = MOVE_DELAY_TICKS[game_map.terrain] > 0
    for building in buildings:
        size = STATS[building.kind]["size"]
        is_walkable[building.y : building.y + size, building.x : building.x + size] = False
    _, component_count = ndimage.label(is_walkable)
    assert len(buildings) > 8
    assert component_count == 1


@pytest.mark.parametrize("fog", [False, True])
def test_attack_stance_persists_until_victory(fog):
    game = MacroGame(fog=fog, extra_peasants=0)
    game.run_macros(Macro.NO_ACTION, wait_steps=60)
    for _ in range(2):
        game.run_macros(Macro.PEASANT, wait_steps=45)
    game.run_macros(Macro.ARM_PEASANTS, Macro.ATTACK, wait_steps=300)
    assert game.batch.over[0]


def test_retreat_returns_army_home():
    game = MacroGame(fog=True)
    game.run_macros(Macro.ARM_PEASANTS, Macro.RAID, wait_steps=8)
    assert game.get_feature(Overview.MINE + Side.FROM_MY_HOME) > 4
    game.run_macros(Macro.RETREAT, wait_steps=15)
    assert game.get_feature(Overview.MINE + Side.FROM_MY_HOME) < 4


def test_scout_reveals_enemy_town_hall():
    game = MacroGame(fog=True)
    game.run_macros(Macro.ARM_PEASANTS, Macro.RAID, wait_steps=8)
    game.run_macros(Macro.RETREAT, wait_steps=15)
    assert game.get_feature(Overview.THEIRS + Side.TOWN_HALLS) == 0
    game.run_macros(Macro.CANCEL, Macro.SCOUT, wait_steps=35)
    assert game.get_feature(Overview.THEIRS + Side.TOWN_HALLS) == 1


def test_gymnasium_env_accepts_macros(tmp_path):
    scenario_path = write_file(tmp_path / "solo.yaml", "base: skirmish\nopponents: [idle]")
    env = gymnasium.make(
        "rts_arena.game:RTSArena/Full1v1-v0", scenario=scenario_path, observation="overview"
    )
    env.reset(seed=0)
    observation, *_ = env.step(Macro.ATTACK.value)
    assert observation in env.observation_space
    assert observation["overview"][Overview.ATTACKING] == FULL_SCALE


def test_parallel_env_supports_seven_player_free_for_all():
    observations, _ = ParallelEnv("ffa", players=7).reset(seed=0)
    assert len(observations) == 7
