import pytest
from hypothesis import given
from hypothesis import strategies as st

from rts_arena.common.errors import UserError
from rts_arena.rpc.address import Address, redact_token

ADDRESSES = st.builds(
    Address,
    host=st.sampled_from(["127.0.0.1", "::1", "localhost"]),
    port=st.integers(1, 65535),
    token=st.sampled_from(["", "rts-ab-cd"]),
    agent=st.text("abc.-_1", max_size=8),
    socket_path=st.just(""),
)


@given(ADDRESSES)
def test_parse_inverts_url(address):
    assert Address.parse(address.url) == address


@given(ADDRESSES)
def test_redact_token_removes_only_the_token(address):
    assert redact_token(address.url) == address._replace(token="").url


@pytest.mark.parametrize("text", ["localhost", "localhost:0", "localhost:65536", "unix:/a.sock"])
def test_parse_rejects_invalid_address(text):
    with pytest.raises(UserError) as error_info:
        Address.parse(text)
    assert error_info.value.value == text


def test_parse_error_omits_token():
    with pytest.raises(UserError) as error_info:
        Address.parse("grpc://secret@localhost")
    assert "secret" not in str(error_info.value)
