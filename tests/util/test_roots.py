import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

SNIPPET = """\
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace


def mix(workspace: Workspace, repository: Repository) -> None:
    Workspace(workspace.root), Repository(repository.root)
    Repository(workspace.root)
    Workspace(repository.root)
"""


def test_one_kind_of_root_for_the_other_is_a_type_error(tmp_path):
    (snippet := tmp_path / "snippet.py").write_text(SNIPPET)

    # In the repository's root, mypy has the project's settings and the cache of the last lint.
    command = [sys.executable, "-m", "mypy", "--no-pretty", snippet]
    said = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout

    first, second = (line for line in said.splitlines() if ": error:" in line)
    assert ":7:" in first and 'type "WorkspaceRoot"; expected "RepoRoot"' in first
    assert ":8:" in second and 'type "RepoRoot"; expected "WorkspaceRoot"' in second
