import pytest

from rts_arena.arena import Plan
from rts_arena.game import UserError

YAML_TEXT = (
    "\ufeffFormat: Round Robin\r\nagents: [a.py, Random, mine@2]\r\ngames: 2e2\r\nseed: 3\r\n"
)


@pytest.fixture
def plan_path(tmp_path):
    (tmp_path / "cup.yaml").write_text(YAML_TEXT)
    return tmp_path / "cup.yaml"


def test_read_resolves_files_relative_to_plan(plan_path):
    assert Plan.read(plan_path).agents == [str(plan_path.parent / "a.py"), "Random", "mine@2"]


def test_read_normalizes_values(plan_path):
    plan = Plan.read(plan_path)
    assert plan.format == "round-robin"
    assert plan.games == 200


def test_read_prefers_flags(plan_path):
    assert Plan.read(plan_path, seed=4).seed == 4


def test_resolve_defaults_rounds_games_down_to_whole_rounds():
    assert Plan(agents=list("abc")).resolve_defaults(scenario_seat_count=3).games == 99


def test_resolve_defaults_rejects_partial_round_and_suggests_count():
    with pytest.raises(UserError, match="try 6") as error_info:
        Plan(agents=list("ab"), games=5).resolve_defaults(scenario_seat_count=2)
    assert error_info.value.setting == "games"


@pytest.mark.parametrize(
    ("tournament_format", "expected"),
    [("round-robin", [[0, 1], [0, 2], [1, 2]]), ("gauntlet", [[0, 1], [0, 2]])],
)
def test_build_pairings_follows_format(tournament_format, expected):
    assert Plan(agents=list("abc"), format=tournament_format).build_pairings().tolist() == expected
