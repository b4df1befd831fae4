"""Combined agents that are read from YAML files and run in a subprocess."""

import pytest

from rts_arena.arena import play_match
from tests.support.files import write_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("text", "should_win"),
    [
        ("opening: idle\nthen: gadt\nat_step: 5", True),
        ("opening: gadt\nthen: idle\nat_step: 1", False),
    ],
)
def test_match_outcome_depends_on_second_agent(tmp_path, text, should_win):
    standing = play_match([write_file(tmp_path / "a.yaml", text), "idle"], games=20).standings[0]
    assert standing.forfeits == 0
    assert (standing.wins > 10) == should_win


def test_bot_path_is_relative_to_yaml_file(tmp_path):
    source = "from rts_arena.agents import Bot\nclass B(Bot):\n def act(self, view): pass"
    write_file(tmp_path / "wait.py", source)
    path = write_file(tmp_path / "a.yaml", "Opening: wait.py:B\nthen: Hunter\nat-step: 20")
    assert play_match([path, "random"], games=12, concurrent=5).standings[0].wins > 6
