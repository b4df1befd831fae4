import pytest

from rts_arena.arena import Standing
from rts_arena.arena.sprt import SprtResult
from rts_arena.cli.tables import print_ratings, print_standings
from rts_arena.league.leaderboard import Rating


def make_standing(seat_count):
    return Standing(
        name="hunter",
        wins=3,
        draws=2,
        losses=1,
        forfeits=0,
        score=2 / 3,
        low=0.25,
        high=0.9,
        mean_place=1.25,
        score_by_seat=[0.5] * seat_count,
        forfeits_by_cause={},
    )


def make_rating(name="bot", version=1, anchored=True):
    return Rating.model_construct(
        name=name,
        version=version,
        anchored=anchored,
        elo=100.4,
        low=80.4,
        high=120.4,
        margin=20.0,
        games=1200,
        forfeits=0,
        withdrawn=False,
    )


@pytest.mark.parametrize(("seat_count", "extra_cells"), [(2, []), (3, ["1.25"])])
def test_print_standings_shows_mean_rank_for_more_than_two_seats(seat_count, extra_cells, capsys):
    print_standings([make_standing(seat_count)], None)
    cells = capsys.readouterr().out.splitlines()[1].split()
    assert cells == ["hunter", "3", "2", "1", "0", "0.667", "0.250", "to", "0.900", *extra_cells]


@pytest.mark.parametrize(
    ("verdict", "expected"), [("stronger", "hunter is stronger"), ("undecided", "undecided")]
)
def test_print_standings_shows_sprt_verdict(verdict, expected, capsys):
    print_standings([make_standing(2)], SprtResult(verdict=verdict, llr=1, bounds=(-3, 3)))
    assert capsys.readouterr().out.endswith(f"SPRT: {expected}; LLR 1.00 (-3.00, 3.00)\n")


@pytest.mark.parametrize(
    ("name", "version", "expected"), [("bot", 1, "bot"), ("bot", 2, "bot@2"), ("bot@2", 2, "bot@2")]
)
def test_print_ratings_labels_version(name, version, expected, capsys):
    print_ratings([make_rating(name, version)])
    assert capsys.readouterr().out.splitlines()[1].split()[0] == expected


def test_print_ratings_marks_only_unanchored_agent(capsys):
    print_ratings([make_rating(), make_rating(anchored=False)])
    _, anchored_row, unanchored_row, *_ = capsys.readouterr().out.splitlines()
    assert "not anchored" not in anchored_row
    assert unanchored_row.endswith("not anchored")
