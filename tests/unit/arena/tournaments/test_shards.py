import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.arena import Plan
from rts_arena.arena.runner.schedule import Schedule
from rts_arena.arena.tournaments.shards import generate_shards
from rts_arena.game import load_scenario


@given(st.integers(2, 12), st.integers(1, 300), st.data())
def test_generate_shards_preserves_each_missing_game(agent_count, round_count, data):
    plan = Plan(agents=list(map(str, range(agent_count))), games=2 * round_count)
    plan = plan.resolve_defaults(2)
    original, schedule = (Schedule(plan.build_pairings(), plan.games, seed=7) for _ in range(2))
    pairings = np.arange(len(original.pairings))
    rounds = st.tuples(st.integers(0, len(pairings) - 1), st.integers(0, round_count - 1))
    stored_rounds = data.draw(st.sets(rounds, max_size=9))
    schedule.skip_rounds(sorted(stored_rounds))
    games, agent_ids = [], np.arange(agent_count)
    for shard in generate_shards(
        plan, load_scenario("duel"), schedule, pairings, agent_ids, get_spec=str
    ):
        for index, pairing in enumerate(shard.schedule.pairing_indices):
            numbers = shard.schedule.take_games(index, shard.schedule.remaining_counts[index])
            members = shard.agent_ids[shard.schedule.pairings[index]]
            assert members.tolist() == original.pairings[pairing].tolist()
            expected_seed = original.derive_seeds(pairing, numbers[:1])
            assert shard.schedule.derive_seeds(index, numbers[:1]) == expected_seed
            games += [(pairing, number) for number in numbers]
    assert sorted(games) == [
        (pairing, number)
        for pairing in pairings
        for number in range(2 * round_count)
        if (pairing, number // 2) not in stored_rounds
    ]
    assert schedule.remaining_counts.sum() == 0
