import pytest

from rts_arena.common.errors import UserError
from rts_arena.common.files import (
    check_writable,
    open_atomically,
    read_text_file,
    write_atomically,
)


def test_open_atomically_keeps_old_file_on_failure(tmp_path):
    directory = tmp_path / "output"
    write_atomically(directory / "a.txt", b"old")

    def write_and_fail():
        with open_atomically(directory / "a.txt") as file:
            file.write(b"new")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_and_fail()
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == {"a.txt": b"old"}


def test_write_atomically_numbers_backups(tmp_path):
    for content in (b"1", b"2", b"3"):
        write_atomically(tmp_path / "a.txt", content, backup=True)
    contents = {path.name: path.read_bytes() for path in tmp_path.glob("a.*")}
    assert contents == {"a.old1.txt": b"1", "a.old2.txt": b"2", "a.txt": b"3"}


def test_read_text_file_accepts_file_at_limit(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfab")
    assert read_text_file(tmp_path / "a.txt", limit_bytes=5) == "ab"


@pytest.mark.parametrize("content", [b"abcdef", b"\xff", None], ids=["large", "binary", "missing"])
def test_read_text_file_rejects_unreadable_file(tmp_path, content):
    path = tmp_path / "a.txt"
    if content:
        path.write_bytes(content)
    with pytest.raises(UserError) as error_info:
        read_text_file(path, limit_bytes=5)
    assert error_info.value.source_name == str(path)


def test_check_writable_rejects_directory(tmp_path):
    with pytest.raises(UserError) as error_info:
        check_writable(tmp_path)
    assert error_info.value.source_name == str(tmp_path)
