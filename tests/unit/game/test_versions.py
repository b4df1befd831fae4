import json

import pytest

from rts_arena.game import UserError
from rts_arena.game.versions import VersionHeader


@pytest.mark.parametrize("field_name", ["format_version", "rules_version"])
def test_check_supported_rejects_newer_version(field_name):
    header = {"format_version": 1, "unknown_field": None} | {field_name: 7}
    with pytest.raises(UserError, match=field_name) as error_info:
        VersionHeader.check_supported(
            json.dumps(header), max_format_version=1, file_name="game.replay"
        )
    assert error_info.value.value == 7
    assert error_info.value.source_name == "game.replay"
