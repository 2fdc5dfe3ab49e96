"""Projects whose PATH has no checker, so that each test installs the real ones that it means."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support.project import Project
from support.workspace import Workspace

INSTALLED = Path(__file__).parents[2] / ".diagnostic-tools"
PACKAGES = INSTALLED / "node_modules"
TOOLS = {
    "tsc5": "node_modules/.bin/tsc",
    "tsc7": "node_modules/.bin/tsc",
    "typescript-language-server": "node_modules/.bin/typescript-language-server",
    "pyright": "node_modules/.bin/pyright",
    "pyright-langserver": "node_modules/.bin/pyright-langserver",
    "mypy": ".venv/bin/mypy",
    "ruff": ".venv/bin/ruff",
}
TSC = {"tsc5": PACKAGES / "typescript/bin/tsc", "tsc7": PACKAGES / "typescript-7/bin/tsc"}


class Checked:
    def install(self, *tools, into="."):
        """Where npm or pip would put them."""
        for tool in tools:
            link = self.root / into / TOOLS[tool]
            link.parent.mkdir(parents=True, exist_ok=True)
            own = Path(sys.executable).parent / tool if ".venv" in TOOLS[tool] else INSTALLED / TOOLS[tool]
            link.symlink_to(TSC.get(tool, own))

    def tsconfig(self, path="tsconfig.json", options=None, **keys):
        quick = {"strict": True, "lib": ["es5"], "types": [], "skipLibCheck": True}
        self.write(path, json.dumps({"compilerOptions": quick | (options or {}), **keys}))

    def serve(self, *command, minutes=1):
        server = {
            "command": command,
            "languages": {"py": "python"},
            "options": {"settings": {"logLevel": "error"}},
        }
        config = {
            "diagnostics": {"languageServers": {"own": server}},
            "orchestrator": {"merge": {"timeoutMinutes": minutes}},
        }
        self.write(".pi/taskplane-config.json", json.dumps(config))

    def diagnose(self, *arguments, code, cwd=None):
        """The JSON. Whatever the outcome, no file may change and no process may stay."""
        before = self.checkout()
        done = self.exec(*self.command, "diagnostics", "--json", *arguments, cwd=cwd)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        assert self.checkout() == before
        assert not self.command_lines()
        return json.loads(done.stdout)

    def places(self, *arguments, cwd=None):
        found = self.diagnose(*arguments, code=1, cwd=cwd)["diagnostics"]
        return [(each["file"], each["line"], each["code"]) for each in found]


class CheckedProject(Checked, Project):
    pass


class CheckedWorkspace(Checked, Workspace):
    pass


def _open(kind, scratch):
    assert PACKAGES.is_dir(), "run `make diagnostic-tools`"
    project = kind(scratch.resolve(), "my project")
    search_path = f"{INSTALLED / 'node/bin'}:{os.environ['PATH']}"
    for name in ("git", "node", "sh", "sleep"):
        (scratch / "bin" / name).symlink_to(shutil.which(name, path=search_path))
    project.env["PATH"] = str(scratch / "bin")
    for repo in project.repos:
        (repo / ".gitignore").write_text("node_modules\n.venv\n.worktrees\n")
    yield project
    project.close()


@pytest.fixture
def project(tmp_path):
    yield from _open(CheckedProject, tmp_path)


@pytest.fixture
def workspace(tmp_path):
    yield from _open(CheckedWorkspace, tmp_path)
