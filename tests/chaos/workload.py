"""Random backlogs. A workload sets a project up, and says what it has asked of which repository."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from support.project import Project, steps
from support.workspace import REPOS, Workspace, segments

ROLES = ("worker", "reviewer", "merger", "supervisor")
_SCRIPT = Path(__file__).with_name("roles.sh")
_TRAITS = ("plain", "clashing", "careless", "careless", "careless", "reviewed", "red", "stuck")
_MISTAKES = [
    "amend",
    "squash",
    "branch",
    "main",
    "detach",
    "bisect",
    "configure",
    "push",
    "tag",
    "secret",
    "markers",
    "none",
    "none",
    "none",
]
SECRET = "dummy-0000-not-a-real-secret"
# It takes long enough for dependents to start meanwhile.
_VERIFY = """sleep 0.5
for file in broken-*; do [ ! -e "$file" ] || { echo "Found $file"; exit 1; }; done
! grep '^[<=>]' shared && git rev-parse HEAD >> "$CONTROL/verified"
"""


@dataclass(frozen=True)
class Task:
    id: str
    repositories: tuple[Path, ...]
    trait: str
    pieces: int  # Of its steps, each in one repository.
    after: tuple[str, ...]


def one_repository(folder, random, size):
    project, tasks = Project(folder), []
    for id, trait, after in _backlog(random, size):
        tasks.append(task := Task(id, (project.root,), trait, random.randint(2, 3), after))
        _add(project, random, task, steps(*(f"Part {n}" for n in range(1, task.pieces + 1))))
    return _set_up(project, random), tasks


def workspace(folder, random, size):
    """Tasks of two or three steps, each step in one or two of three repositories."""
    project, tasks = Workspace(folder), []
    project.define(plans={"verify": ["verify"]})
    for id, trait, after in _backlog(random, size):
        plan = [random.sample(REPOS, random.randint(1, 2)) for _ in range(random.randint(2, 3))]
        visits, wish = [repo for step in plan for repo in step], ""
        if trait == "plain" and (others := [repo for repo in REPOS if repo not in visits]):
            visits.append(others[0])
            wish = f"{len(plan) + 1}-{others[0]}"
        repositories = tuple(project.root / repo for repo in dict.fromkeys(visits))
        tasks.append(task := Task(id, repositories, trait, len(visits), after))
        _add(project, random, task, segments(*map(" ".join, plan)), wish)
    return _set_up(project, random), tasks


def _backlog(random, size):
    for number, trait in enumerate(random.sample(_TRAITS, size), 1):
        yield f"TP-{number}", trait, tuple(f"TP-{n}" for n in range(1, number) if random.random() < 0.25)


def _add(project, random, task, parts, wish=""):
    level = 2 if task.trait == "reviewed" else 0
    project.task(task.id, after=task.after, header=f"## Review Level: {level}", steps=parts)
    commits = "".join(number for number in "123" if random.random() < 0.4)
    settings = f"TRAIT={task.trait} PAUSE={random.choice([0.02, 0.1, 0.2])} COMMITS={commits} WISH={wish}"
    settings += f" MISTAKES={','.join(random.choices(_MISTAKES, k=4))}"
    for role in ROLES:
        project.script(task.id, f"{settings}; . {shlex.quote(str(_SCRIPT))}", role)


def _set_up(project, random):
    project.configure(
        lanes={"maxLanes": random.randint(2, 4)}, merge={"verify": ["verify"]}, failure={"maxRetries": 1000}
    )
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.program("verify", _VERIFY)
    for repository in project.repos:
        project.write(repository / "shared", "Signed by:\n")
    project.commit()
    for repository in project.repos:
        if random.random() < 0.5:
            _slow_git_down(repository)
        project.write(repository / "shared", "The operator's own edit\n")
        project.write(repository / "notes", "The operator's own file\n")
    return project


def _slow_git_down(repository):
    """Git holds its locks for milliseconds, which a random kill would seldom meet."""
    hooks = {"pre-commit": "sleep 0.1", "reference-transaction": '[ "$1" != prepared ] || sleep 0.05'}
    for name, script in hooks.items():
        (hook := repository / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)


WORKLOADS = {"repository": one_repository, "workspace": workspace}
