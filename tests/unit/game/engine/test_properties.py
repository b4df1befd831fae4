"""Invariants of the engine, on random maps with random actions and orders."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.game import STATS, Game, GameBatch, Interface, Map, Options, Scenario, load_scenario
from rts_arena.game.interface import get_game_observation
from rts_arena.game.layouts import UNIT_ROW_DTYPE, view_as_records
from rts_arena.game.observations.builders import build_spectator_observation
from rts_arena.game.rules import MOVE_DELAY_TICKS, NONE
from rts_arena.game.stepping import ScenarioBatch
from tests.support.arrays import assert_arrays_equal

SEEDS = st.integers(0, 2**32)
RESOURCE_NAMES = "gold", "lumber", "stone"
RANDOMIZED_OPTIONS = "instant_building", "harvest_forever", "auto_attack", "barracks", "archer"


class GameFuzzer:
    """Generates a random map and options, and random inputs, many of which are invalid."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        shape = rng.choice([(1, 9), (7, 1), (4, 4), (6, 11), (12, 12), (5, 64)])
        weights = np.array([30, 2, 3, 1, 2, 2, 1, 1])
        symbols = rng.choice(list(".#:~TGoL"), shape, p=weights / weights.sum())
        self.player_count = int(rng.integers(1, min(symbols.size // 3, 8) + 1))
        symbols.flat[rng.choice(symbols.size, self.player_count, replace=False)] = "S"
        self.map = Map(tuple(map("".join, symbols)))
        self.options = Options(
            start_gold=9000,
            start_lumber=5000,
            start_food=int(rng.integers(20)),
            **{name: bool(rng.random() < 0.75) for name in RANDOMIZED_OPTIONS},
        )

    def create_batch(self, seeds, threads=1):
        return GameBatch(
            self.map, seeds, players=self.player_count, options=self.options, threads=threads
        )

    def generate_steps(self, game_count, step_count=40):
        """Yield the `actions`, `ticks` and `orders` arguments of `GameBatch.step`."""
        rng, max_operand = self.rng, max(self.map.width, self.map.height, 8)
        for _ in range(step_count):
            orders = rng.integers(-1, max_operand + 1, (game_count, self.player_count, 4, 4))
            orders[..., 0] = rng.integers(4, size=orders.shape[:3])
            orders[..., 1] = rng.integers(-1, 4 * self.player_count, orders.shape[:3])
            orders[rng.random(orders.shape) < 0.01] = rng.choice([-(2**31), 2**31 - 1])
            actions = rng.integers(1, 17, (game_count, self.player_count))
            yield actions, int(rng.choice([0, 1, 2, 11, 40, 300])), orders


def observe_games(batch):
    """Return the `units` observation of each game of `batch`."""
    arrays = build_spectator_observation(batch, batch.game_indices)
    return [get_game_observation(arrays, game_index) for game_index in batch.game_indices]


@given(SEEDS)
def test_units_cover_only_distinct_walkable_tiles(seed):
    fuzzer = GameFuzzer(seed)
    batch = fuzzer.create_batch([seed, seed + 1])
    for step_arguments in fuzzer.generate_steps(game_count=2):
        batch.step(*step_arguments)
        for observation in observe_games(batch):
            is_free = MOVE_DELAY_TICKS[observation["terrain"]] > 0
            units = view_as_records(observation["units"], UNIT_ROW_DTYPE)
            for kind, x, y in units[units.x != NONE][["kind", "x", "y"]].tolist():
                size = STATS[kind]["size"]
                assert is_free[y : y + size, x : x + size].sum() == size * size
                is_free[y : y + size, x : x + size] = False


@pytest.mark.slow
@given(SEEDS)
def test_resources_and_damage_are_conserved(seed):
    fuzzer = GameFuzzer(seed)
    game = Game(fuzzer.map, players=fuzzer.player_count, options=fuzzer.options, seed=seed)
    latest_rows = {}  # By unit id, including the units that have died.

    def record_units():
        latest_rows.update({row[0]: row for row in game.observe()["units"].tolist()})

    record_units()
    initial_unit_count, initial_resources = len(latest_rows), int(game.observe()["resources"].sum())
    for actions, tick_count, orders in fuzzer.generate_steps(game_count=1, step_count=25):
        game.batch.step(actions, ticks=0, orders=orders)
        # Advance one tick at a time, to record the cargo of each unit before it is removed.
        for _ in range(min(tick_count, 40) + 1):
            record_units()
            game.advance(1)
    record_units()

    units = view_as_records(np.array(list(latest_rows.values()), np.int32), UNIT_ROW_DTYPE)
    players = game.players
    for seat, player in enumerate(players):
        own_units = units[units.owner == seat]
        costs = STATS[own_units.kind[own_units.id >= initial_unit_count]]
        for name in RESOURCE_NAMES:
            spent = 0 if name == "stone" else costs[name].sum()
            income = getattr(fuzzer.options, f"start_{name}") + player[f"gathered_{name}"]
            assert player[name] + own_units[name].sum() + spent == income
    total_gathered = sum(players[f"gathered_{name}"].sum() for name in RESOURCE_NAMES)
    assert initial_resources - game.observe()["resources"].sum() == total_gathered
    assert players.damage_done.sum() == players.damage_taken.sum()


@given(SEEDS)
def test_step_is_independent_of_batching(seed):
    fuzzer, game_seeds = GameFuzzer(seed), [7, 8, 9]
    batch = fuzzer.create_batch(game_seeds)
    single_batches = [fuzzer.create_batch([game_seed]) for game_seed in game_seeds]
    for actions, tick_count, orders in fuzzer.generate_steps(game_count=3):
        batch.step(actions, tick_count, orders)
        for game_index, single_batch in enumerate(single_batches):
            single_batch.step(actions[[game_index]], tick_count, orders[[game_index]])
    for observation, single_batch in zip(observe_games(batch), single_batches, strict=True):
        assert_arrays_equal(observation, observe_games(single_batch)[0])


@given(SEEDS)
def test_step_is_independent_of_thread_count(seed):
    fuzzer = GameFuzzer(seed)
    serial_batch = fuzzer.create_batch(range(50))
    threaded_batch = fuzzer.create_batch(range(50), threads=3)
    for step_arguments in fuzzer.generate_steps(game_count=50, step_count=10):
        serial_batch.step(*step_arguments)
        threaded_batch.step(*step_arguments)
    assert np.array_equal(threaded_batch.states, serial_batch.states)


@given(SEEDS)
def test_restore_reproduces_continuation(seed):
    fuzzer = GameFuzzer(seed)
    batch = fuzzer.create_batch([1, 2])
    for step_arguments in fuzzer.generate_steps(game_count=2, step_count=10):
        batch.step(*step_arguments)
    saved_batch, continuation = (
        batch.copy(),
        list(fuzzer.generate_steps(game_count=2, step_count=20)),
    )

    def run_continuation():
        for step_arguments in continuation:
            batch.step(*step_arguments)
        return observe_games(batch)

    expected_observations = run_continuation()
    for _ in range(2):
        batch.restore(saved_batch)
        for actual, expected in zip(run_continuation(), expected_observations, strict=True):
            assert_arrays_equal(actual, expected)


@given(SEEDS)
def test_reset_games_discards_previous_game(seed):
    fuzzer = GameFuzzer(seed)
    reused_batch, new_batch = fuzzer.create_batch([1]), fuzzer.create_batch([2])
    for step_arguments in fuzzer.generate_steps(game_count=1):
        reused_batch.step(*step_arguments)
    reused_batch.reset_games([0], [2])
    for step_arguments in fuzzer.generate_steps(game_count=1):
        reused_batch.step(*step_arguments)
        new_batch.step(*step_arguments)
    assert_arrays_equal(observe_games(reused_batch)[0], observe_games(new_batch)[0])


@pytest.mark.slow
@given(SEEDS)
def test_from_observation_accepts_every_reachable_state(seed):
    fuzzer = GameFuzzer(seed)
    batch = fuzzer.create_batch([seed])
    for step_arguments in fuzzer.generate_steps(game_count=1, step_count=15):
        batch.step(*step_arguments)
        expected = observe_games(batch)[0]
        game = Game.from_observation(expected, fuzzer.options)
        actual = game.observe()
        # The other columns can differ, because paths are planned again.
        assert np.array_equal(actual["units"][:, :10], expected["units"][:, :10])
        assert np.array_equal(actual["players"], expected["players"])
        assert game.over == batch.over[0]
        game.advance(50)


@pytest.mark.slow
@given(SEEDS)
def test_masked_action_equals_no_action(seed):
    fuzzer, action_count = GameFuzzer(seed), 16
    reward = load_scenario("duel").reward
    scenario = Scenario(
        "fuzz",
        fuzzer.map,
        fuzzer.options,
        max_steps=500,
        actions="full",
        reward=reward,
        seats=fuzzer.player_count,
    )
    batch = ScenarioBatch(scenario, [seed] * action_count)
    controller = batch.create_controller(Interface(observation="planes"))
    classic_controller = batch.create_controller(Interface(observation="classic"))
    game_indices, seats = batch.game_indices, np.zeros(action_count, np.int64)
    for actions, tick_count, orders in fuzzer.generate_steps(game_count=1, step_count=15):
        batch.step(actions.repeat(action_count, 0), tick_count, orders.repeat(action_count, 0))
        # These calls let test_bounds_checks.py check the observation kernels on fuzzed states.
        assert controller.observe(game_indices, seats)
        assert classic_controller.observe(game_indices, seats)
        mask, saved_batch = controller.get_action_masks(game_indices, seats)[0], batch.copy()
        # Game i takes action i.
        controller.submit_actions(game_indices, seats, np.arange(action_count))
        batch.step(ticks=0)
        observations = observe_games(batch)
        for action in np.flatnonzero(~mask):
            for name, expected in observations[controller.action_spec.noop_action].items():
                assert np.array_equal(observations[action][name], expected), name
        batch.restore(saved_batch)
