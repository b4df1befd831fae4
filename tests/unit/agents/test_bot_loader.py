from pathlib import Path

import pytest

from rts_arena.agents.bot_loader import load_bot, write_bot_template
from rts_arena.common.errors import UserError

ABSTRACT_BOT = "from rts_arena.agents import Bot\nclass A(Bot): pass"
IDLE_BOT = "from rts_arena.agents import Bot\nclass A(Bot):\n def act(self, view): pass\n"


@pytest.mark.parametrize(
    ("source", "class_name", "expected_detail"),
    [
        ("x = 1", None, "rts_arena.agents.Bot"),
        ("x = 1\nimport nothing_here", None, "line 2: ModuleNotFoundError"),
        ("def f(:", None, "SyntaxError"),
        (ABSTRACT_BOT, None, ": act$"),
        (ABSTRACT_BOT, "B", r"bot\.py:A"),
    ],
)
def test_load_bot_rejects_invalid_file(tmp_path, source, class_name, expected_detail):
    path = tmp_path / "bot.py"
    path.write_text(source)
    with pytest.raises(UserError, match=expected_detail) as error_info:
        load_bot(path, class_name)
    assert error_info.value.source_name == str(path)


def test_load_bot_derives_version_from_source(tmp_path):
    versions = []
    for file_name, source in (("a.py", IDLE_BOT), ("b.py", IDLE_BOT), ("c.py", IDLE_BOT + "x = 1")):
        (tmp_path / file_name).write_text(source)
        versions.append(load_bot(tmp_path / file_name, None).version)
    assert versions[0] == versions[1]
    assert versions[0] != versions[2]


def test_load_bot_allows_bot_to_change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text(IDLE_BOT + "import os; os.chdir('..')")
    version = load_bot(Path("bot.py"), None).version
    assert version == load_bot(tmp_path / "bot.py", None).version


def test_write_bot_template_keeps_existing_file(tmp_path):
    path = tmp_path / "bot.py"
    path.write_text("original")
    with pytest.raises(UserError):
        write_bot_template(path)
    assert path.read_text() == "original"
