"""Rules that the recorded traces do not cover."""

import pytest

from rts_arena.game import Activity, Game, Kind, Map, Options, Order, Terrain, UserError
from rts_arena.game.layouts import Status
from rts_arena.game.rules import CARRY_LIMIT, HarvestPhase
from tests.support.builders import build_game, make_unit, parse_map


def build_lava_game(first_health, second_health):
    """Return a game in which each player's only unit stands on lava."""
    return build_game(
        "SLLS",
        make_unit(owner=0, kind=Kind.PEASANT, x=1, y=0, health=first_health),
        make_unit(owner=1, kind=Kind.PEASANT, x=2, y=0, health=second_health),
    )


def measure_damage(map_text, units, **option_values):
    """Return the damage that unit 0 deals to unit 1 in 400 ticks."""
    game = build_game(map_text, *units, **option_values)
    game.order(seat=0, orders=[Order.attack(unit=0, target=1)])
    game.advance(400)
    return game.players[0].damage_done


def test_walk_avoids_wall():
    game_map = parse_map("""
        S#.
        .#.
        ...
    """)
    game = Game(game_map, players=1)
    game.order(seat=0, orders=[Order.command(unit=0, x=2, y=0)])
    positions = []
    for _ in range(4):
        game.advance(11)
        positions.append((game.units[0].x, game.units[0].y))
    assert positions == [(0, 1), (1, 2), (2, 1), (2, 0)]


def test_simultaneous_defeat_is_draw():
    game = build_lava_game(first_health=5, second_health=5)
    game.advance(100)
    assert game.over
    assert game.winner is None
    assert game.tick == 6


def test_last_surviving_player_wins():
    game = build_lava_game(first_health=5, second_health=7)
    game.advance(100)
    assert game.over
    assert game.winner == 1


def test_three_player_game_continues_after_first_defeat():
    game = build_game(
        "SSSL",
        make_unit(owner=0, kind=Kind.PEASANT, x=3, y=0, health=1),
        make_unit(owner=1, kind=Kind.PEASANT, x=1, y=0),
        make_unit(owner=2, kind=Kind.PEASANT, x=2, y=0),
        players=3,
    )
    game.advance(50)
    assert game.players.defeated.tolist() == [1, 0, 0]
    assert not game.over


def test_training_without_free_tile_is_ignored():
    map_text = """
        S..#
        ....
        ...#
    """
    units = (
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=0, y=0),
        make_unit(owner=0, kind=Kind.PEASANT, x=3, y=1),
    )
    game = build_game(map_text, *units, players=1, start_food=5)
    game.order(seat=0, orders=[Order.build(unit=0, kind=Kind.PEASANT)])
    assert len(game.units) == 2
    assert game.players[0].gold == 1500


def test_trained_unit_waits_for_free_tile():
    map_text = """
        S..#
        ...L
        ...#
    """
    game = build_game(
        map_text, make_unit(owner=0, kind=Kind.TOWN_HALL, x=0, y=0), players=1, start_food=5
    )
    game.order(seat=0, orders=[Order.build(unit=0, kind=Kind.PEASANT)])
    # Duplicate the unit in production as id 2, so that two units need the only free tile.
    observation = game.observe()
    observation["units"] = observation["units"][[0, 1, 1]]
    observation["units"][2, 0], observation["status"][Status.NEXT_ID] = 2, 3
    game = Game.from_observation(observation, Options())
    game.advance(20)
    assert game.units.x.tolist() == [0, 3, -1]
    assert game.units[2].activity == Activity.SPAWNING
    game.advance(11)  # The lava kills unit 1.
    assert game.units.id.tolist() == [0, 2]
    assert game.units.x.tolist() == [0, 3]


@pytest.mark.parametrize(("left_hall_y", "expected_side"), [(0, "left"), (1, "left"), (7, "right")])
def test_delivery_selects_town_hall_by_rounded_distance_then_id(left_hall_y, expected_side):
    # From (6, 3), the left town hall is 6.7, 6.3 or 7.2 tiles away, and the right hall is 6.
    delivering = {"activity": Activity.HARVESTING, "phase": HarvestPhase.DELIVER, "gold": 10}
    game = build_game(
        "\n".join(["S" + "." * 15, *["." * 16] * 9]),
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=0, y=left_hall_y),
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=12, y=3),
        make_unit(owner=0, kind=Kind.PEASANT, x=6, y=3, **delivering),
        players=1,
    )
    game.advance(1)
    assert ("left" if game.units[2].goal_x < 6 else "right") == expected_side


@pytest.mark.parametrize(
    ("near_side", "expected_deliveries"), [(False, range(3, 6)), (True, range(7, 10))]
)
def test_near_side_shortens_harvest_route(near_side, expected_deliveries):
    map_text = """
        .........
        S........
        .......G.
        ........S
        .........
    """
    harvest_multiplier = 7
    game = build_game(
        map_text,
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=2, y=1),
        make_unit(owner=0, kind=Kind.PEASANT, x=6, y=2),
        make_unit(owner=1, kind=Kind.PEASANT, x=8, y=4),
        near_side=near_side,
        load_worth=harvest_multiplier,
        start_gold=0,
    )
    game.order(seat=0, orders=[Order.command(unit=1, x=7, y=2)])
    game.advance(800)
    assert game.players[0].gold / (CARRY_LIMIT * harvest_multiplier) in expected_deliveries


def test_blocked_harvester_transfers_cargo():
    map_text = """
        S...####
        .......G
        ...S####
    """
    harvesting = {
        "activity": Activity.HARVESTING,
        "harvest_x": 7,
        "harvest_y": 1,
        "resource": Terrain.GOLD,
    }
    game = build_game(
        map_text,
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=0, y=0),
        make_unit(owner=0, kind=Kind.PEASANT, x=6, y=1, **harvesting),
        make_unit(owner=0, kind=Kind.PEASANT, x=5, y=1, **harvesting),
        make_unit(owner=1, kind=Kind.PEASANT, x=3, y=2),
        near_side=True,
        start_gold=0,
    )
    game.advance(300)
    assert game.players[0].gold >= 20


def test_archer_percent_scales_damage():
    map_text = "S.....S\n.......\n......."
    units = [
        make_unit(owner=0, kind=Kind.ARCHER, x=0, y=0),
        make_unit(owner=1, kind=Kind.TOWN_HALL, x=2, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=6, y=0),
    ]
    reduced_damage = measure_damage(map_text, units, archer_percent=50)
    assert reduced_damage / measure_damage(map_text, units) == pytest.approx(0.48, abs=0.02)


@pytest.mark.parametrize(("town_hall_x", "expected_ratio"), [(7, 1), (9, 0.48)])
def test_away_percent_scales_damage_far_from_town_hall(town_hall_x, expected_ratio):
    map_text = "S............S\n" + "..............\n" * 2
    units = [
        make_unit(owner=0, kind=Kind.PEASANT, x=1, y=0),
        make_unit(owner=1, kind=Kind.FARM, x=0, y=0),
        make_unit(owner=0, kind=Kind.TOWN_HALL, x=town_hall_x, y=0),
        make_unit(owner=1, kind=Kind.PEASANT, x=13, y=2),
    ]
    ratio = measure_damage(map_text, units, away_percent=50) / measure_damage(map_text, units)
    assert ratio == pytest.approx(expected_ratio, abs=0.02)


def test_largest_map_supports_thousand_units():
    rows = [["."] * 64 for _ in range(64)]
    for seat in range(8):
        rows[8 + 47 * (seat // 4)][8 + 16 * (seat % 4)] = "S"
    options = Options(start_town_hall=True, start_gold=10**6, start_food=999, food_limit=999)
    game = Game(Map(tuple(map("".join, rows))), players=8, options=options)
    game.advance(1)
    town_halls = game.units[game.units.kind == Kind.TOWN_HALL]
    for _ in range(125):
        for town_hall in town_halls:
            game.order(town_hall.owner, [Order.build(town_hall.id, Kind.PEASANT)])
        game.advance(1)
    peasants = game.units[game.units.kind == Kind.PEASANT]
    assert len(peasants) == 1008
    assert len({(peasant.x, peasant.y) for peasant in peasants}) == 1008

    for seat in range(8):
        attacker_ids, target_id = peasants.id[peasants.owner == seat], town_halls[seat ^ 1].id
        game.order(seat, [Order.attack(unit_id, target_id) for unit_id in attacker_ids])
    game.advance(1500)
    assert game.players.damage_done.sum() > 1000
    assert len(game.units) < 1016


def test_order_for_enemy_unit_is_ignored():
    game = Game()
    game.order(
        seat=0, orders=[Order.command(unit=1, x=4, y=4), Order.build(unit=1, kind=Kind.FARM)]
    )
    assert game.units.activity.tolist() == [Activity.IDLE] * 2


def test_game_rejects_more_players_than_spawn_points():
    with pytest.raises(UserError) as error_info:
        Game(players=3)
    assert error_info.value.value == 3


def test_advance_rejects_fractional_ticks():
    with pytest.raises(UserError, match=r"1\.5"):
        Game().advance(1.5)
