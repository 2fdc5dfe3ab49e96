"""Reading a project's repositories, and detecting their packages and commands."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskplane.core.crossrepo.spec import NONE, Child
from taskplane.core.events import Commits, WorkspaceSurveyed
from taskplane.git.diffs import file_at
from taskplane.git.repository import Repository
from taskplane.journal.store import Journal
from taskplane.projects.steps import ProjectRun
from taskplane.settings.detection.commands import detect_build, detect_test_commands

_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_THIRD_PARTY = {"node_modules", "vendor", "third_party", "fixtures", "testdata"}
_MAX_PACKAGES = 200  # The limit is for each repository. The analyst can find the other packages.


@dataclass(frozen=True)
class ProjectRepos:
    repositories: Mapping[str, Repository]
    commits: Commits

    def files(self, repo: str) -> list[str]:
        return list(self.repositories[repo].blobs(self.commits[repo]))

    def text(self, repo: str, path: str) -> str | None:
        content = file_at(self.repositories[repo], self.commits[repo], path)
        return None if content is None else content.decode("utf-8-sig", errors="replace").replace("\r", "")

    def branches(self, repo: str) -> list[str]:
        """List the local branches, and the remote ones as they were last fetched."""
        refs = self.repositories[repo].refs("refs/heads", "refs/remotes") if repo in self.repositories else []
        return [ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1] for ref in refs]


def survey(run: ProjectRun, key: str) -> WorkspaceSurveyed:
    with Journal.open(run.workspace.journal) as journal:
        confirmed = {child.name: child for child in journal.confirmed_children()}
    found = {child.name: child for repo in run.batch.commits for child in _candidates(run, repo)}
    remembered = {
        name: Child(name=name, build=child.build, test=child.test)
        for name, child in confirmed.items()
        if child.repo in run.batch.commits
    }
    found |= remembered
    return WorkspaceSurveyed(key=key, found=tuple(found.values()), remembered=tuple(remembered))


def _candidates(run: ProjectRun, repo: str) -> Iterator[Child]:
    commit = run.batch.commits[repo]
    root = run.room.check_out(repo, commit, run.config)
    whole, checks = _with_commands(repo, root), run.config.repo_settings(repo).verify
    test = " && ".join(checks or ()) or whole.test or " && ".join(run.config.test_commands_in(repo).values())
    yield whole.model_copy(update={"test": test})
    is_package: dict[str, bool] = {}
    for folder, file in map(posixpath.split, run.paths.repositories[repo].blobs(commit)):
        if folder and file in (*_MANIFESTS, "Makefile") and _THIRD_PARTY.isdisjoint(folder.split("/")):
            is_package[folder] = is_package.get(folder) or file in _MANIFESTS
    for folder in sorted(is_package, key=lambda each: (each.count("/"), each))[:_MAX_PACKAGES]:
        child = _with_commands(f"{repo}:{folder}", root / folder)
        if child.test or is_package[folder]:
            yield child


def _with_commands(name: str, folder: Path) -> Child:
    commands = detect_test_commands(folder)[0]
    commands.pop("build", None)
    build = " && ".join(detect_build(folder))
    return Child(name=name, build=build or NONE, test=" && ".join(commands.values()))
