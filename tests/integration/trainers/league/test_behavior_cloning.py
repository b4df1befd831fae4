import pytest

from rts_arena.arena import play_match
from rts_arena.common.errors import UserError
from rts_arena.trainers.data.record import record_dataset
from tests.support.league import train_small_league

pytestmark = pytest.mark.slow


def evaluate_score_against_idle(agent, scenario):
    return play_match([agent, "idle"], scenario, games=20, in_process=True).standings[0].score


def test_clone_behavior_imitates_teacher_in_full_game():
    train_small_league(scenario="skirmish", teachers="rusher", teacher_games=40, fixed="", steps=1)
    assert evaluate_score_against_idle("skirmish-start", "skirmish") > 0.8


def test_clone_behavior_imitates_dataset_without_teachers(tmp_path):
    record_dataset(["rusher"], tmp_path / "macro.npz", "duel", game_count=60, opponent="idle")
    train_small_league(teachers="", datasets=str(tmp_path / "macro.npz"), steps=1)
    assert evaluate_score_against_idle("duel-start", "duel") > 0.8


def test_clone_behavior_rejects_dataset_without_macros(tmp_path):
    record_dataset(["random"], tmp_path / "full.npz", "duel", game_count=2)
    with pytest.raises(UserError, match=r"full\.npz.*macro") as error_info:
        train_small_league(datasets=str(tmp_path / "full.npz"))
    assert error_info.value.setting == "datasets"
