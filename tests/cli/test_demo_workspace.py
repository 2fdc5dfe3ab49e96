"""`taskplane demo workspace`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support.project import Project

NODE = Path(__file__).parents[2] / ".diagnostic-tools/node/bin"  # Where `make test` puts one, if need be.


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path.resolve())
    yield project
    project.close()


@pytest.mark.real_exec
def test_one_change_passes_both_suites_and_either_fails_on_another_contract(project):
    project.env["PATH"] = f"{NODE}{os.pathsep}{project.env['PATH']}"

    said = project.run("demo", "workspace")

    assert "every answer in this demo is scripted" in said and "# Summary" in said
    assert 'Assumed, for client: Say "not shipped yet".' in said
    assert "Ran 3 tests" in said and "pass 3" in said
    (root,) = project.scratch.glob("taskplane-demo-*")
    children = project.json("orch-status", "-C", root)["project"]["children"]
    for child, suite in zip(children, [[sys.executable, "-m", "unittest"], ["node", "--test"]], strict=True):
        assert f"{' '.join(suite[1:])}` in {child['name']} passed" in said  # At its acceptance test.
        worktree = root / child["worktree"]
        assert str(worktree.resolve()) in said
        example = worktree / "contracts/order.example.json"
        assert example.read_text() == (root / ".pi/projects/arrival/contracts" / example.name).read_text()
        example.write_text(json.dumps(json.loads(example.read_text()) | {"arrives": "1999-12-31"}))
        broken = project.exec(*suite, cwd=worktree)
        assert broken.returncode == 1 and "1999-12-31" in broken.stdout + broken.stderr


def test_without_node_it_says_so_and_makes_nothing(project):
    (project.scratch / "bin/git").symlink_to(shutil.which("git"))
    project.env["PATH"] = str(project.scratch / "bin")

    assert "no Node 18 or later on PATH" in project.run("demo", "workspace", code=2)
    assert not list(project.scratch.glob("taskplane-demo-*"))
