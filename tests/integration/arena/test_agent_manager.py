from contextlib import closing
from dataclasses import replace

import pytest

from rts_arena.agents.factory import SUBPROCESS
from rts_arena.agents.spec import parse_agent_spec
from rts_arena.arena import Clock
from rts_arena.arena.agent_manager import AgentManager
from rts_arena.common.errors import UnknownNameError
from rts_arena.game import load_scenario
from rts_arena.league.store.database import Store
from tests.support.files import write_bot_file

DUEL = load_scenario("duel")


@pytest.fixture
def manager():
    """A manager whose command prefix sets the environment variable PREFIXED in each bot process."""
    options = replace(SUBPROCESS, command_prefix=("env", "PREFIXED=1"))
    with Store() as store, closing(AgentManager(store, launch_options=options)) as manager:
        yield manager


def test_inspect_agent_accepts_embedded_checkpoint(manager):
    spec = parse_agent_spec("ddqn", DUEL)
    expected_identity = manager.inspect_agent(spec, DUEL, Clock())
    assert manager.inspect_agent(spec.embed_checkpoint(), DUEL, Clock()) == expected_identity


def test_resolve_agent_does_not_run_untrusted_file(manager, tmp_path):
    with pytest.raises(UnknownNameError):
        manager.resolve_agent(write_bot_file(tmp_path / "bot.py"), DUEL, Clock(), trusted=False)
    assert list(tmp_path.glob("*.pid")) == []


@pytest.mark.slow
def test_launch_options_apply_to_registration_and_matches(manager, tmp_path):
    path = write_bot_file(tmp_path / "bot.py", "pass", "assert os.environ['PREFIXED'] == '1'")
    version = manager.resolve_agent(path, DUEL, Clock(), trusted=True)
    with closing(manager.create_agent(version, DUEL, Clock())) as agent:
        agent.interface(DUEL)
        assert agent.version == version.fingerprint
