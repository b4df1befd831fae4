from rts_arena.trainers.league.population import get_learner_roles
from rts_arena.trainers.league.settings import LeagueSettings


def test_get_learner_roles_numbers_only_repeated_roles():
    assert get_learner_roles(LeagueSettings(mains=2)) == {
        "main-1": "main",
        "main-2": "main",
        "main-exploiter-1": "main-exploiter",
        "main-exploiter-2": "main-exploiter",
        "league-exploiter": "league-exploiter",
    }


def test_get_learner_roles_has_no_exploiters_in_self_play():
    assert get_learner_roles(LeagueSettings(matchmaking="self")) == {"main": "main"}
