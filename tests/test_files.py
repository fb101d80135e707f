import errno
import sys

import pytest

from regstudio.errors import InputError
from regstudio.files import check_destination, replace_atomically


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX error codes")
@pytest.mark.parametrize(
    ("name", "expected_errno"),
    [
        ("n" * 300, errno.ENAMETOOLONG),
        ("n" * 300 + "/a.csv", errno.ENAMETOOLONG),
        ("loop.csv", errno.ELOOP),
    ],
    ids=["long name", "long directory name", "symlink loop"],
)
def test_an_invalid_path_is_not_treated_as_a_new_file(tmp_path, name, expected_errno):
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    with pytest.raises(OSError) as raised:
        check_destination(tmp_path / name)
    assert raised.value.errno == expected_errno


@pytest.mark.parametrize("name", ["", "missing/a.csv", "file/a.csv"])
def test_a_directory_or_a_missing_parent_raises_input_error(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        check_destination(tmp_path / name)


def test_nested_calls_commit_once_after_the_callback(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    contents = []

    def record_contents(temporary_path, target):
        contents.append((temporary_path.read_text(), target.read_text()))

    with (
        replace_atomically(path, before_replace=record_contents) as outer,
        replace_atomically(outer) as inner,
    ):
        inner.write_text("new")
        assert set(tmp_path.iterdir()) == {path, outer}
    assert contents == [("new", "old")]
    assert [file_path.read_text() for file_path in tmp_path.iterdir()] == ["new"]
