"""The store, filled by registering real agents and playing real tournaments."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rts_arena.arena import LocalArena, Plan, play_match
from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import get_checkpoint_path
from rts_arena.league.store.exclusions import exclude_agent, exclude_tournament
from tests.support.files import save_noisy_checkpoint, write_bot_file
from tests.support.processes import read_json_forked

SCRIPTED_AGENTS = ["random", "hunter", "idle"]


def test_register_stores_each_checkpoint_once(arena, tmp_path):
    first, second = (
        save_noisy_checkpoint(tmp_path / f"{seed}.safetensors", seed) for seed in (1, 2)
    )
    labels = [arena.register("bot", path).label for path in (first, second, second)]
    assert labels == ["bot@1", "bot@2", "bot@2"]
    assert arena.register("fork", first, parent="bot@2").parent == "bot@2"
    assert {agent.observation for agent in arena.agents()} == {"planes"}
    assert len(list(arena.store.checkpoint_directory.iterdir())) == 2


def test_register_accepts_registered_version_as_source(arena, tmp_path):
    original = arena.register("bot", save_noisy_checkpoint(tmp_path / "a.safetensors", seed=1))
    assert arena.register("copy", "bot@1").fingerprint == original.fingerprint


@pytest.mark.slow
def test_registered_checkpoint_is_independent_of_its_file(arena, tmp_path):
    path = tmp_path / "a.safetensors"
    agent = arena.register("bot", save_noisy_checkpoint(path, seed=1))
    contents = path.read_bytes()
    path.write_bytes(b"overwritten")
    assert get_checkpoint_path(arena.store, agent.fingerprint).read_bytes() == contents
    assert play_match(["bot", "idle"], games=4).standings[0].wins > 0


@pytest.mark.slow
def test_bot_gets_new_version_when_imported_module_changes(arena, tmp_path):
    module = tmp_path / "bot_helper.py"
    module.write_text("value = 1")
    bot = write_bot_file(tmp_path / "bot.py", at_start="import bot_helper")
    assert [arena.register("bot", bot).version for _ in range(2)] == [1, 1]
    module.write_text("value = 22")
    assert arena.play(Plan(agents=["bot", "hunter"], games=2)).ratings[1].version == 2
    with pytest.raises(UserError, match="bot@1 has changed"):
        play_match(["bot@1", "bot@2"])
    with pytest.raises(UserError, match="bot@1 has changed"):
        arena.play(Plan(agents=["bot@1", "hunter"], games=2))


@pytest.mark.slow
def test_retire_hides_agent_but_keeps_other_ratings(arena):
    arena.register("bot", "idle")
    arena.play(Plan(agents=["bot", "random", "hunter"], games=10))
    expected = {rating.name: rating.elo for rating in arena.leaderboard().ratings}
    del expected["bot"]
    arena.retire("bot")
    assert {rating.name: rating.elo for rating in arena.leaderboard().ratings} == expected


def test_play_rejects_retired_agent(arena):
    arena.register("bot", "hunter")
    arena.retire("bot")
    with pytest.raises(UserError, match="bot is retired"):
        arena.play(Plan(agents=["bot", "idle"]))


@pytest.mark.slow
def test_deterministic_games_do_not_narrow_interval(arena, tmp_path):
    agents = [write_bot_file(tmp_path / "passive.py"), "idle"]
    short_rating, long_rating = (
        arena.play(Plan(agents=agents, games=count)).ratings[0] for count in (2, 60)
    )
    assert long_rating.games == 60
    assert long_rating.high == pytest.approx(short_rating.high)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exclude", "name", "excluded_agents"),
    [(exclude_tournament, "suspect", []), (exclude_agent, "loser", ["loser"])],
)
def test_exclusion_restores_earlier_ratings_and_is_reversible(
    arena, exclude, name, excluded_agents
):
    arena.play(Plan(agents=SCRIPTED_AGENTS, games=20))
    ratings_when_excluded = arena.leaderboard().ratings
    arena.register("loser", "idle")
    arena.play(Plan(name="suspect", agents=["loser", "random"], games=20))
    ratings_when_included = arena.leaderboard().ratings
    assert ratings_when_included != ratings_when_excluded

    exclude(arena.store, name)
    assert arena.leaderboard().ratings == ratings_when_excluded
    assert [agent.name for agent in arena.agents() if agent.struck] == excluded_agents

    exclude(arena.store, name, excluded=False)
    assert arena.leaderboard().ratings == ratings_when_included


@pytest.mark.slow
def test_any_exclusion_sequence_matches_store_without_those_games(arena, tmp_path):
    plans = {
        "first": Plan(name="first", agents=SCRIPTED_AGENTS, games=6),
        # This repeats rounds of "first", which must count only once.
        "repeat": Plan(name="repeat", agents=["random", "hunter"], games=10),
        "other": Plan(name="other", agents=["idle", "rusher"], games=4),
    }

    def summarize_ratings(leaderboard):
        return {
            rating.name: (rating.games, round(rating.elo), round(rating.high))
            for rating in leaderboard.ratings
        }

    for plan in plans.values():
        arena.play(plan)
    included = list(plans)
    names_to_toggle = ["first", "first", "repeat", "other", "first", "repeat", "other"]
    for index, name in enumerate(names_to_toggle):
        exclude_tournament(arena.store, name, excluded=name in included)
        if name in included:
            included.remove(name)
        else:
            included.append(name)
        with LocalArena(tmp_path / str(index)) as reference_arena:
            for included_name in included:
                reference_arena.play(plans[included_name])
            actual, expected = arena.leaderboard("duel"), reference_arena.leaderboard("duel")
        assert actual.games == expected.games
        assert summarize_ratings(actual) == summarize_ratings(expected)


@pytest.mark.slow
def test_concurrent_processes_on_new_store_give_same_ratings_as_one_process(tmp_path):
    def run_tournament(seed):
        flags = "--games", 60, "--seed", seed, "--name", f"seed-{seed}"
        return read_json_forked("tournament", *SCRIPTED_AGENTS, *flags)["games"]

    # Two processes run the same tournament, whose games must be stored only once.
    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(run_tournament, [1, 2, 2, 3])) == [180] * 4
    with LocalArena() as shared_arena, LocalArena(tmp_path) as reference_arena:
        for seed in (3, 2, 1):
            reference_arena.play(Plan(agents=SCRIPTED_AGENTS, games=60, seed=seed))
        actual, expected = shared_arena.leaderboard(), reference_arena.leaderboard()
    assert actual.games == 540
    for rating, expected_rating in zip(actual.ratings, expected.ratings, strict=True):
        assert rating.name == expected_rating.name
        assert rating.elo == pytest.approx(expected_rating.elo)
        assert rating.games == expected_rating.games
