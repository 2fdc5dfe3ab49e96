import pytest

from taskplane.git.command import git
from taskplane.git.merge import merge_trees

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("top\nend\n", "top\na\nend\n", "top\nb\nend\n", "top\na\nb\nend\n"),
        ("top", "top\na", "top\nb", "top\na\nb\n"),
        ("top\r\n", "top\r\na\r\n", "top\r\nb\r\n", "top\r\na\r\nb\r\n"),
        ("", "## New\n- a\n", "## New\n- b\n", "## New\n- a\n- b\n"),
        ("", "# A\n- tests\n", "# B\n- tests\n", "# A\n- tests\n# B\n- tests\n"),
        ("=======\n", "=======\nä\n", "=======\n日本\n", "=======\nä\n日本\n"),
        ("v1\n", "v2\n", "v3\n", None),
        ("top\nold\n", "top\n", "top\nold\nb\n", None),
        ("\0", "\0a", "\0b", None),
    ],
)
def test_both_sides_are_kept_only_where_both_just_added_lines(tmp_path, base, ours, theirs, merged):
    git(tmp_path, "init", "-q")

    def commit(text, *parent):
        blob = git(tmp_path, "hash-object", "-w", "--stdin", stdin=text).line
        tree = git(tmp_path, "mktree", stdin=f"100644 blob {blob}\tChangeLog.md\n").line
        identity = {"user.name": "Test", "user.email": "test@example.com"}
        return git(tmp_path, "commit-tree", tree, *parent, config=identity).line

    root = commit(base)
    result = merge_trees(tmp_path, commit(ours, "-p", root), commit(theirs, "-p", root), ["CHANGELOG.md"])

    if merged is None:
        assert result.conflicts == ("ChangeLog.md",)
    else:
        assert not result.conflicts
        assert git(tmp_path, "cat-file", "blob", f"{result.tree}:ChangeLog.md").stdout == merged
