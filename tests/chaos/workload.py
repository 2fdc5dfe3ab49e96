"""Random backlogs. A workload sets a project up, and says what it has asked of which repository."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from support.project import steps

ROLES = ("worker", "reviewer", "merger", "supervisor")
_SCRIPT = Path(__file__).with_name("roles.sh")
_TRAITS = ("plain", "clashing", "careless", "careless", "careless", "reviewed", "red", "stuck")
_VERIFY = """sleep 0.2
for file in broken-*; do [ ! -e "$file" ] || { echo "Found $file"; exit 1; }; done
! grep '^[<=>]' shared && git rev-parse HEAD >> "$CONTROL/verified"
"""


@dataclass(frozen=True)
class Task:
    id: str
    repository: Path
    trait: str
    steps: int
    after: tuple[str, ...]


def one_repository(project, random, size):
    project.configure(
        lanes={"maxLanes": random.randint(2, 4)}, merge={"verify": ["verify"]}, failure={"maxRetries": 1000}
    )
    project.program("verify", _VERIFY)
    project.write("shared", "Signed by:\n")
    tasks = []
    for number, trait in enumerate(random.sample(_TRAITS, size), 1):
        after = tuple(task.id for task in tasks if random.random() < 0.15)
        tasks.append(Task(f"TP-{number}", project.repo, trait, random.randint(2, 3), after))
        _add(project, random, tasks[-1])
    project.commit()
    if random.random() < 0.5:
        _slow_git_down(project.repo)
    project.write("shared", "The operator's own edit\n")
    project.write("notes", "The operator's own file\n")
    return tasks


def _add(project, random, task):
    numbers = range(1, task.steps + 1)
    level = 2 if task.trait == "reviewed" else 0
    parts = steps(*(f"Part {number}" for number in numbers))
    project.task(task.id, after=task.after, header=f"## Review Level: {level}", steps=parts)
    commits = "".join(str(number) for number in numbers if random.random() < 0.4)
    settings = f"TRAIT={task.trait} PAUSE={random.choice([0.02, 0.1, 0.2])} COMMITS={commits}"
    for role in ROLES:
        project.script(task.id, f"{settings}; . {shlex.quote(str(_SCRIPT))}", role)


def _slow_git_down(repository):
    """Git holds its locks for milliseconds, which a random kill would seldom meet."""
    hooks = {"pre-commit": "sleep 0.1", "reference-transaction": '[ "$1" != prepared ] || sleep 0.05'}
    for name, script in hooks.items():
        (hook := repository / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)


WORKLOADS = (one_repository,)
