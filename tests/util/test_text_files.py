"""From bytes to text, and the names that are made of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import phrases, seeded

from taskplane.util.errors import UserError
from taskplane.util.files import read_text, replace_text
from taskplane.util.text import nearest, suggestion

pytestmark = pytest.mark.quick


@seeded()
@given(st.lists(phrases, min_size=1), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_a_byte_that_is_not_utf8_is_found_where_an_editor_shows_it(read_back, lines, end, mark):
    with pytest.raises(UserError) as raised:
        read_back((mark + end.join(lines)).encode() + "é and more".encode("latin-1"))

    assert str(raised.value).endswith(f"file:{len(lines)}: not UTF-8 text (column {len(lines[-1]) + 1})")


def test_a_file_without_an_end_is_refused():
    with pytest.raises(UserError, match="larger than the limit of 2 MiB"):
        read_text("/dev/zero")


def test_a_draft_is_not_written_through_a_link(tmp_path):
    (other := tmp_path / "other").write_text("mine")
    (tmp_path / "STATUS.md.tmp").symlink_to(other)

    replace_text(tmp_path / "STATUS.md", "new")

    assert (other.read_text(), (tmp_path / "STATUS.md").read_text()) == ("mine", "new")


@seeded()
@given(st.sets(st.integers(1, 999), min_size=1), st.sampled_from(["tp{}", "TP_{}", "Tp {:02}"]), st.data())
def test_an_id_in_another_spelling_is_nearest_to_itself(numbers, spelling, data):
    ids, meant = [f"TP-{number:03}" for number in numbers], data.draw(st.sampled_from(sorted(numbers)))

    assert nearest(spelling.format(meant), ids) == f"TP-{meant:03}"
    assert suggestion("unlike", ids) == ""


def test_a_replacement_that_fails_leaves_no_temporary_file(tmp_path):
    (folder := tmp_path / "in the way").mkdir()
    with pytest.raises(IsADirectoryError):
        replace_text(folder, "text")

    assert list(tmp_path.iterdir()) == [folder]
