"""A real repository with its own home folder and tmux server, driven through the `taskplane` command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from support import warm
from support.sandboxes import usual_sandbox
from taskplane.core.events import MODELS_BY_TYPE
from taskplane.journal.store import Journal

AGENT = ["sh", str(Path(__file__).with_name("agent.sh"))]
STREAM_AGENT = {"command": ["sh", str(Path(__file__).with_name("claude.sh"))], "protocol": "claude"}
WATCHDOG = "watchdog_process.py"
TASKPLANE = [sys.executable, "-m", "taskplane"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def steps(*names, start=1):
    return "".join(f"### Step {n}: {name}\n\n- [ ] {name}\n\n" for n, name in enumerate(names, start))


class Project:
    area = "taskplane-tasks"
    forks = False  # Whether `command` starts Taskplane from a warm process. Set for each test.

    def __init__(self, scratch, name="project"):
        self.scratch = scratch
        self.root = scratch / name
        self.control = scratch / "control"
        for folder in (
            self.root,
            scratch / "home",
            scratch / "bin",
            *(self.control / n for n in ("prompts", "scripts")),
        ):
            folder.mkdir(parents=True)
        (scratch / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.env = {
            "PATH": f"{scratch / 'bin'}:{os.environ['PATH']}",
            "HOME": str(scratch / "home"),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "TMPDIR": str(scratch),
            "TMUX_TMPDIR": tempfile.mkdtemp(prefix="tp-", dir="/tmp"),  # A socket's path must be short.
            "CONTROL": str(self.control),
            "TASKPLANE_SANDBOX_WRITABLE": str(self.control),
            "TASKPLANE_SANDBOX": usual_sandbox(),
            "GIT_CONFIG_NOSYSTEM": "1",
            "TASKPLANE_OPERATOR_ID": "op",
        }
        for inhibitor in ("systemd-inhibit", "caffeinate"):  # No test keeps the real machine awake.
            self.program(inhibitor, "exit 1")
        # The scripted agents use it, and a version manager's wrapper on PATH can take 0.1 s to start.
        (scratch / "bin/python3").symlink_to(Path(sys.executable).resolve())
        self.make_repositories()
        self.configure()

    def make_repositories(self):
        self.repos = [self.root]
        self.git("init", "-qb", "main")

    def close(self):
        self.power_cut()
        shutil.rmtree(self.env["TMUX_TMPDIR"])

    # Setting the scene.

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def configure(self, runner=None, lanes=None, **sections):
        config = {
            "configVersion": 1,
            "agents": {"scripted": {"command": AGENT}, "stream": STREAM_AGENT},
            "defaultAgent": "scripted",
            "taskRunner": runner or {},
            "orchestrator": {"orchestrator": lanes or {}, "monitoring": {"pollInterval": 0.2}, **sections},
        }
        self.write(".pi/taskplane-config.json", json.dumps(config))

    def task(
        self, id, does="work; tick", after=(), scope=(), header="", steps="### Step 1: Do it\n\n- [ ] Done\n"
    ):
        lists = {"Dependencies": after or ["None"], "File Scope": [f"`{path}`" for path in scope]}
        sections = "".join(
            f"## {name}\n\n" + "".join(f"- {x}\n" for x in xs) + "\n" for name, xs in lists.items()
        )
        self.write(
            f"{self.area}/{id}-job/PROMPT.md",
            f"# Task: {id} - Job\n\n{header}\n\n{sections}## Steps\n\n{steps}",
        )
        self.script(id, does)

    def script(self, id, does, role="worker"):
        (self.control / "scripts" / f"{role}-{id}").write_text(f"{does}\n")

    def program(self, name, script):
        """Put a shell script on PATH."""
        (self.scratch / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.scratch / "bin" / name).chmod(0o755)

    def without_sandbox(self):
        """For a test of the guards that remain when the user has turned the sandbox off."""
        self.env["TASKPLANE_SANDBOX"] = "off"

    def pass_secrets(self, **secrets):
        """Set variables that the sandbox would withhold, and pass them on as the user can."""
        self.env |= secrets
        self.run("config", "--user", "sandbox.passEnv", json.dumps([*secrets]))

    def commit(self, message="Change"):
        for repo in self.repos:
            self.git("-C", repo, "add", "-A")
            self.git("-C", repo, "commit", "-qm", message, "--allow-empty")

    # Acting.

    @property
    def command(self):
        """`taskplane`. The engine and the runners that it starts are started in the same way."""
        if not self.forks:
            return TASKPLANE
        assert "PYTHONPATH" not in self.env, "a fork would ignore it; mark the test real_exec"
        return [*warm.launcher(), "taskplane"]

    def exec(self, *argv, cwd=None):
        return subprocess.run(
            argv, cwd=cwd or self.root, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def git(self, *arguments):
        done = self.exec("git", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def tmux(self, *arguments, socket="taskplane"):
        return self.exec("tmux", "-L", socket, *arguments).stdout

    def run(self, *arguments, code=0, cwd=None):
        """Everything that the command printed."""
        done = self.exec(*self.command, *arguments, cwd=cwd)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr + self._engine_log()
        return done.stdout + done.stderr

    def json(self, *arguments):
        return json.loads(self.exec(*self.command, *arguments, "--json").stdout)

    def start(self, *holding, options=()):
        """Commit, start every task, and wait until these are held in their agents."""
        self.commit()
        self.run("orch", "all", "--detach", *options)
        self.await_holding(*holding)

    def finish(self, *options, code=0):
        """Commit, and run every task."""
        self.commit()
        return self.run("orch", "all", *options, code=code)

    def await_holding(self, *ids):
        eventually(lambda: all((self.control / f"holding-{id}").exists() for id in ids))

    def await_status(self, id, status):
        eventually(lambda: self.statuses()[id] == status)

    def release(self, *ids):
        for id in ids:
            (self.control / f"release-{id}").touch()

    def engine(self):
        (found,) = (process for process in self.processes() if process.pid == self.state()["enginePid"])
        return found

    def watchdogs(self):
        return [psutil.Process(pid) for pid, line in self.command_lines().items() if WATCHDOG in line]

    def kill_engine(self):
        """Its watchdog is killed with it, so that it stays dead."""
        self._kill_together([self.engine(), *self.watchdogs()])
        eventually(lambda: self.json("orch-status")["enginePid"] is None)

    def power_cut(self):
        while living := self.processes():
            self._kill_together(living)

    def _kill_together(self, processes):
        """All are stopped first, so that none sees another end."""
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in processes:
                with suppress(psutil.Error):
                    end(process)

    # Looking.

    def state(self):
        return json.loads((self.root / ".pi/batch-state.json").read_text())

    def statuses(self):
        return {task["taskId"]: task["status"] for task in self.state()["tasks"]}

    def about(self, id):
        return next(task for task in self.state()["tasks"] if task["taskId"] == id)

    def events(self, type):
        """As `taskplane events --json` prints them, but read directly, since tests poll this."""
        assert type in MODELS_BY_TYPE, f"no event has the type {type}"
        with Journal.open(self.root / ".pi/runtime/journal.db") as journal:
            rows = journal.events(journal.current_id(), outdated=True)
        return [event.model_dump(mode="json") for _, event in rows if event.type == type]

    def calls(self, role="worker"):
        log = self.control / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line.split()[1] for line in lines if line.startswith(role)]

    def prompt(self, id, call=1, role="worker"):
        return (self.control / "prompts" / f"{role}-{id}-{call}").read_text()

    def file_on(self, ref, path):
        done = self.exec("git", "show", f"{ref}:{path}")
        return done.stdout if done.returncode == 0 else None

    def landed(self, path):
        return self.file_on(self.state()["orchBranch"], path)

    def saved(self, id, path):
        return self.file_on(self.about(id)["partialProgressBranch"], path)

    def branches(self):
        listings = (self.git("-C", repo, "branch", "--format=%(refname:short)") for repo in self.repos)
        return " ".join(listings).split()

    def checkout(self):
        """Everything of the operator's, byte for byte."""
        run_files = (".git", ".worktrees", "runtime", "batch-state.json")
        watched = [
            repo / ".git" / name for repo in self.repos for name in ("index", "HEAD", "refs/heads/main")
        ]
        for repo in self.repos:
            watched += (
                path for path in repo.rglob("*") if not {*run_files} & {*path.relative_to(repo).parts}
            )
        return {path: path.read_bytes() for path in watched if path.is_file()}

    def processes(self):
        """Those that this project started, known by a variable that they inherited or by a fork's record."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if not (variables := process.environ()):
                    continue  # It has ended, and waits to be reaped.
                is_fork = warm.fork_record(self.control, process).exists()
                if is_fork or variables.get("CONTROL") == str(self.control):
                    found.append(process)
        return found

    def command_lines(self):
        found = {}
        for process in self.processes():
            with suppress(psutil.Error):
                found[process.pid] = " ".join(process.cmdline())
        return found

    def assert_tidy(self):
        eventually(lambda: not self.processes(), 20)
        assert not [branch for branch in self.branches() if branch.startswith("task/")]
        for repo in self.repos:
            assert len(self.git("-C", repo, "worktree", "list").splitlines()) == 1
            assert not (repo / ".worktrees").exists() and not any(repo.glob(".git/taskplane/*"))

    def _engine_log(self):
        log = self.root / ".pi/runtime/engine.log"
        return log.read_text()[-3000:] if log.exists() else ""
