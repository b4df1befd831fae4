from types import SimpleNamespace

import pytest

from rts_arena.agents.remote.stream import AgentUnavailableError
from rts_arena.agents.spec import InboundSpec
from rts_arena.arena.inbound_agents import InboundLauncher, InboundRegistry
from rts_arena.common.errors import UserError

AGENT = SimpleNamespace(id=1)


@pytest.fixture
def registry():
    return InboundRegistry()


@pytest.fixture
def launcher(registry):
    return InboundLauncher(registry, InboundSpec(AGENT.id, name="bot@1"))


def test_connect_raises_while_bot_is_offline(launcher):
    with pytest.raises(AgentUnavailableError):
        launcher.connect(timeout_s=0)


def test_attach_stream_joins_both_directions(registry, launcher):
    with registry.register_connection(AGENT) as connection:
        incoming = launcher.connect(timeout_s=0).open(iter(["hello"]))
        outgoing = registry.attach_stream(connection.tickets.get_nowait(), iter(["welcome"]))
        assert list(outgoing) == ["hello"]
        assert list(incoming) == ["welcome"]


def test_attach_stream_rejects_reused_ticket(registry, launcher):
    with registry.register_connection(AGENT) as connection:
        launcher.connect(timeout_s=0).open(iter([]))
        ticket = connection.tickets.get_nowait()
        registry.attach_stream(ticket, iter([]))
        with pytest.raises(UserError):
            registry.attach_stream(ticket, iter([]))


def test_disconnection_ends_pending_stream(registry, launcher):
    with registry.register_connection(AGENT):
        incoming = launcher.connect(timeout_s=0).open(iter([]))
    assert list(incoming) == []
    assert not registry.is_online(AGENT)


def test_register_connection_replaces_previous_connection(registry):
    with (
        registry.register_connection(AGENT) as first,
        registry.register_connection(AGENT) as second,
    ):
        assert first.is_replaced
        assert not second.is_replaced
