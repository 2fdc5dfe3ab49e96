"""A folder of three repositories, of which `plans` holds the task folders."""

import json

from support.project import Project

REPOS = ("plans", "api", "web")


def segments(*steps):
    """Each step is the repositories that it works in, such as "api web"."""
    return "".join(
        f"### Step {n}: Part {n}\n\n"
        + "".join(f"#### Segment: {repo}\n\n- [ ] Part {n}-{repo}\n\n" for repo in repos.split())
        for n, repos in enumerate(steps, 1)
    )


class Workspace(Project):
    area = "plans/tasks"

    def make_repositories(self):
        self.repos = [self.root / name for name in REPOS]
        for name in REPOS:
            self.write(f"{name}/README.md", f"{name}\n")
            self.git("-C", name, "init", "-qb", "main")
        self.write(f"{self.area}/CONTEXT.md", "# Context\n")
        self.define()

    def define(self, **repos):
        """`repos` has further keys for each repository."""
        definition = {
            "repos": {name: {"path": name} | repos.get(name, {}) for name in dict.fromkeys([*REPOS, *repos])},
            "routing": {"tasks_root": self.area, "default_repo": "api", "task_packet_repo": "plans"},
        }
        self.write(".pi/taskplane-workspace.yaml", json.dumps(definition, indent=2))

    def task(self, id, does="work; tick", repo=None, header="", **details):
        target = f"## Execution Target\n\nRepo: {repo}\n\n" if repo else ""
        super().task(id, does, header=target + header, **details)

    def file_on(self, ref, path):
        """`path` starts with its repository."""
        repo, _, path = path.partition("/")
        done = self.exec("git", "-C", repo, "show", f"{ref}:{path}")
        return done.stdout if done.returncode == 0 else None

    def merges(self):
        """The tasks on the orch branch of each repository."""
        log = ("log", "--first-parent", "--reverse", "--format=%(trailers:key=Taskplane-Task,valueonly)")
        return {name: self.git("-C", name, *log, self.state()["orchBranch"]).split() for name in REPOS}

    def heads(self):
        return {name: self.git("-C", name, "rev-parse", "HEAD") for name in REPOS}

    def hook(self, repo, name, script):
        (hook := self.root / repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)
        return hook
