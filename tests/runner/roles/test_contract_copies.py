"""A child's copies of its contracts are restored only if they really differ."""

import subprocess
from types import SimpleNamespace

import pytest

from taskplane.core.crossrepo.spec import Child, Contract
from taskplane.git.command import git
from taskplane.runner.roles.worker.contract_copies import ContractCopies

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_only_an_edited_fixture_is_reported(tmp_path, line_end):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    files = {"greeting.csv": f"text{line_end}Hello{line_end}"}
    contract = Contract(
        name="greeting", producer="api", consumers=["web"], meaning="A greeting.", files=files
    )
    worktree = SimpleNamespace(path=tmp_path, git=lambda *arguments: git(tmp_path, *arguments))
    context = SimpleNamespace(
        job=SimpleNamespace(project=SimpleNamespace(child=Child(name="api"))),
        repos={"api": SimpleNamespace(worktree=worktree)},
        live_settings=lambda: SimpleNamespace(contracts=(contract,)),
    )
    copies = ContractCopies(context)
    assert "contracts/greeting.csv" in copies.update()

    assert copies.restore() == []
    (tmp_path / "contracts/greeting.csv").write_text("text\nBye\n")
    assert copies.restore() == ["contracts/greeting.csv"]
