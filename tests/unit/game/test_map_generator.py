import hashlib
import itertools

import numpy as np
import pytest
from scipy import ndimage

from rts_arena.arena import play_match
from rts_arena.arena.game_observer import GameObserver
from rts_arena.game import Terrain, UserError, generate_map, load_map, load_scenario
from rts_arena.game.map_generator import MAP_POOL_SIZE
from rts_arena.game.rules import MOVE_DELAY_TICKS


def assert_fair_and_connected(game_map):
    """Assert that the spawns are connected, fit a town hall, and are equally near resources."""
    is_walkable = MOVE_DELAY_TICKS[game_map.terrain] > 0
    component_labels, _ = ndimage.label(is_walkable)
    assert len({component_labels[y, x] for x, y in game_map.spawns}) == 1
    for x, y in game_map.spawns:
        assert is_walkable[y - 1 : y + 2, x - 1 : x + 2].all()
    for resource in (Terrain.GOLD, Terrain.LUMBER):
        tiles = np.argwhere(game_map.terrain == resource)
        distances = {np.hypot(*(tiles - (y, x)).T).min().round(3) for x, y in game_map.spawns}
        assert len(distances) == 1


def generate_pool(pool):
    return [generate_map(2, number, pool).rows for number in range(MAP_POOL_SIZE)]


@pytest.mark.parametrize("player_count", range(2, 9))
def test_generate_map_is_fair_and_connected(player_count):
    for number in range(60):
        game_map = generate_map(player_count, number)
        assert len(game_map.spawns) == player_count
        assert_fair_and_connected(game_map)


@pytest.mark.parametrize("player_count", [2, 4])
def test_generate_map_has_rotational_symmetry(player_count):
    for number in range(60):
        terrain = generate_map(player_count, number).terrain
        assert np.array_equal(np.rot90(terrain, 4 // player_count), terrain)


@pytest.mark.parametrize("player_count", [1, 9])
def test_generate_map_rejects_player_count_out_of_range(player_count):
    with pytest.raises(UserError) as error_info:
        generate_map(player_count, number=0)
    assert error_info.value.value == player_count


@pytest.mark.parametrize("name", ["fords", "canyon", "crown"])
def test_built_in_map_is_fair_and_connected(name):
    assert_fair_and_connected(load_map(name))


@pytest.mark.slow
def test_generate_map_pools_are_disjoint():
    assert set(generate_pool("evaluation")).isdisjoint(generate_pool("training"))


@pytest.mark.slow
def test_generate_map_matches_pinned_hash():
    multiplayer_maps = [
        generate_map(player_count, number).rows
        for player_count in range(3, 9)
        for number in range(20)
    ]
    symbols = "".join(itertools.chain(*generate_pool("evaluation"), *multiplayer_maps))
    assert hashlib.sha256(symbols.encode()).hexdigest()[:16] == "8188738860fa51fb"


def test_play_match_selects_map_by_round_seed():
    scenario = load_scenario("skirmish")
    terrains, seeds = [], []

    class TerrainRecorder(GameObserver):
        def __init__(self, env):
            self.env = env

        def on_games_started(self, games):
            terrains.extend(self.env.game_batch.records["tiles"]["terrain"][games.game_indices])
            seeds.extend(games.seeds.tolist())

    play_match(["rusher", "idle"], scenario, games=4, watch=TerrainRecorder)
    assert np.array_equal(
        terrains, [scenario.with_map_for_seed(seed).map.terrain for seed in seeds]
    )
    assert np.array_equal(terrains[0], terrains[1])
    assert not np.array_equal(terrains[1], terrains[2])


def test_load_scenario_limits_free_for_all_seats_to_spawn_points():
    assert load_scenario("ffa", generate_map(players=3, number=7)).seats == 3
