from dataclasses import replace

import pytest

from rts_arena.arena import Clock
from rts_arena.arena.conformance import check_agent
from rts_arena.game import load_scenario
from tests.support.fake_agent_service import (
    DISCRETE_WELCOME,
    make_noop_replies,
    make_reply,
    serve_fake_agent,
)
from tests.support.files import write_file
from tests.support.processes import read_json_in_process, run_rts_in_process

SHORT_DUEL = replace(load_scenario("duel"), max_steps=10)


def get_problems(name):
    """Return the status of each check that is not "ok"."""
    results = check_agent(name, SHORT_DUEL, Clock())
    return {result.check: result.status for result in results if result.status != "ok"}


@pytest.fixture
def template_path(tmp_path):
    assert run_rts_in_process("agent", "new", cwd=tmp_path).returncode == 0
    return tmp_path / "my_bot.py"


@pytest.mark.parametrize("name", ["hunter", "random"])
def test_check_agent_passes_built_in_agent(name):
    assert [result.status for result in check_agent(name, SHORT_DUEL, Clock())] == ["ok"] * 8


@pytest.mark.slow
def test_bot_template_passes_all_checks(template_path):
    checks = read_json_in_process("agent", "check", template_path)["checks"]
    assert {check["status"] for check in checks} == {"ok"}


@pytest.mark.slow
def test_bot_template_beats_random(template_path):
    assert read_json_in_process("match", template_path, "random")["agents"][0]["score"] > 0.75


def test_agent_new_does_not_overwrite_existing_file(template_path):
    template_path.write_text("edited")
    assert run_rts_in_process("agent", "new", cwd=template_path.parent).returncode == 2
    assert template_path.read_text() == "edited"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "expected_problems"),
    [
        ("return 99", {"plays one game at a time": "failed"}),
        ("return random.randrange(16)", {"is deterministic": "warning"}),
        (
            "B.count = 0 if view.step == 0 else B.count + 1; return B.count % 16",
            {"is independent of batching": "warning", "serves two arenas at once": "failed"},
        ),
    ],
)
def test_check_agent_reports_bot_defect(tmp_path, statement, expected_problems):
    source = f"""
    import random
    from rts_arena.agents import Bot
    class B(Bot):
        actions = "full"
        def act(self, view): {statement}
    """
    assert get_problems(write_file(tmp_path / "bot.py", source)) == expected_problems


@pytest.mark.parametrize(
    ("make_responses", "welcome", "failed_check"),
    [
        (lambda count: [make_reply()], make_reply(), "answers Hello with a Welcome"),
        (lambda count: make_noop_replies(1), DISCRETE_WELCOME, "answers a Step that has no games"),
        (lambda count: make_noop_replies(count**2), DISCRETE_WELCOME, "answers batched requests"),
    ],
)
def test_check_agent_reports_service_defect(make_responses, welcome, failed_check):
    with serve_fake_agent(make_responses, welcome) as address:
        assert get_problems(address) == {failed_check: "failed"}
