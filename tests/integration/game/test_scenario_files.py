import pytest

from rts_arena.arena import play_match
from tests.support.files import write_file

BOT_SOURCE = """
from rts_arena.agents import Bot

class ThreePlayerBot(Bot):
    def act(self, view):
        assert len(view.players) == 3
"""


@pytest.mark.slow
def test_play_match_sends_scenario_file_to_bot_process(tmp_path):
    text = "map: oasis\nopponents: [random, idle]\nreward: {step: 2}\nmax_steps: 9"
    scenario_path = write_file(tmp_path / "a.yaml", text)
    result = play_match([write_file(tmp_path / "bot.py", BOT_SOURCE)], scenario_path, games=3)
    mean_return, standard_error = result.compute_mean_return()
    assert mean_return == 18
    assert standard_error == 0
