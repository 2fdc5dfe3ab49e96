"""Keeps a worktree's Python environments equal to the user's, plus whatever setup installed."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import literal_pathspecs
from taskplane.util.errors import UserError
from taskplane.util.files import locked, read_exactly, remove_path
from taskplane.worktrees.python.activation import activate, fallback_tools
from taskplane.worktrees.python.contents import ContentsBuilder
from taskplane.worktrees.python.discovery import PlannedVenv, ProjectPaths, VenvPlan, VenvPlanner
from taskplane.worktrees.python.folders import FolderContents, contents_of, make_folder, synchronize
from taskplane.worktrees.python.installs import project_installs


class PythonEnvironments:
    def __init__(
        self,
        worktree: PrivateWorktree,
        project: str,
        poll: Callable[[], None],
        siblings: Sequence[PrivateWorktree],
    ) -> None:
        self._worktree, self._project, self._poll, self._siblings = worktree, Path(project), poll, siblings
        self._planner: VenvPlanner | None = None
        self._plan: VenvPlan | None = None
        # These are not stored, so a new process compares every file and finishes a killed one's work.
        self._wanted: dict[Path, FolderContents] = {}
        self._snapshot: dict[Path, FolderContents] | None = None

    @property
    def folders(self) -> list[Path]:
        return [env.target for env in self._plan.environments] if self._plan else []

    def prepare(self, link_files: Sequence[str], agents: Iterable[str]) -> bool:
        """Update the environments. Return whether setup must run again because its installs are stale."""
        self._plan = plan = self._discover(link_files)
        try:
            wanted = {env.target: self._contents(env, plan) for env in plan.environments}
            if wanted:
                programs = fallback_tools(os.environ, plan, self._paths, agents)
                synchronize(self._paths.external / "bin", programs, list, self._poll)
            if wanted == self._wanted and (not wanted or self._snapshot == self._read_contents()):
                return self._has_copied_project(plan)
            self._snapshot = None
            for outdated in self._wanted.keys() - wanted.keys():
                remove_path(outdated)
            for target, contents in wanted.items():
                self._synchronize(target, contents)
        except OSError as error:
            message = f"cannot make the Python environment of {self._worktree.path.name}: {error}"
            raise UserError(message, hint="check the disk's free space and that file, then retry") from None
        self._wanted = wanted
        self.take_snapshot()
        return True

    def take_snapshot(self) -> None:
        """Accept what is installed now. Any later change makes `prepare` reset the environments."""
        self._snapshot = self._read_contents()

    def invalidate(self) -> None:
        self._snapshot = None

    def load(self, link_files: Sequence[str]) -> None:
        """Find the environments in a worktree that another process has prepared."""
        if self._plan is None:
            plan = self._discover(link_files)
            self._plan = replace(plan, environments=[env for env in plan.environments if env.target.exists()])

    def imports(self, sibling: PrivateWorktree, link_files: Sequence[str]) -> bool:
        return any(_has_editable(env, sibling) for env in self._discover(link_files).environments)

    def activate(self, variables: Mapping[str, str]) -> dict[str, str]:
        return activate(variables, self._plan or VenvPlan(), self._paths)

    @property
    def _paths(self) -> ProjectPaths:
        worktree = self._worktree
        external = worktree.git_dir / "taskplane-python"
        return ProjectPaths(worktree.checkout.resolve(), worktree.path, self._project, external)

    def _discover(self, link_files: Sequence[str]) -> VenvPlan:
        self._planner = self._planner or VenvPlanner(self._paths, os.environ)
        plan = self._planner.plan(link_files)
        blocked = [env for env in plan.environments if not self._is_writable_target(env.target)]
        moved = {env.target: self._paths.external_target(env.source) for env in blocked}
        environments = [replace(env, target=moved.get(env.target, env.target)) for env in plan.environments]
        on_path = [moved.get(target, target) for target in plan.on_path]
        return replace(plan, environments=environments, on_path=on_path)

    def _is_writable_target(self, target: Path) -> bool:
        """Return False for a folder that git tracks, or that a symlink places among the user's files."""
        if target.is_relative_to(self._paths.external):
            return True
        if not target.parent.resolve().is_relative_to(self._worktree.path.resolve()):
            return False
        path = str(target.relative_to(self._worktree.path))
        return not self._worktree.git("ls-files", "--", *literal_pathspecs([path])).stdout

    def _contents(self, environment: PlannedVenv, plan: VenvPlan) -> FolderContents:
        checkout, python = self._paths.checkout, environment.python
        siblings = (sibling for sibling in self._siblings if _has_editable(environment, sibling))
        imported: dict[Path, Path] = {sibling.checkout: sibling.path for sibling in siblings}
        relocation = plan.relocation(self._paths).extended(imported | self._other_projects(environment))
        if environment.is_copy:  # Two names may lead to one venv, and each copy must refer to itself.
            relocation = relocation.extended({environment.source: environment.target})
        builder = ContentsBuilder(environment.target, checkout, checkout / self._project, relocation)
        if python and not environment.is_copy:
            return builder.overlay(python)
        return builder.copy(environment.source, python)

    def _other_projects(self, environment: PlannedVenv) -> dict[Path, Path]:
        """Return the exceptions to the rule that exactly the checkout's paths map to the worktree.

        Another clone of the project maps there too. A dependency in an ignored folder does not, as no
        worktree has that folder.
        """
        checkout = self._paths.checkout
        installs = project_installs(environment.sites(), checkout, checkout / self._project)
        projects = {install.project for install in installs} - {checkout}
        clones = {path for path in projects if checkout not in path.parents}
        inside = [f"{path}/" for path in projects - clones if environment.source not in path.parents]
        ignored = map(Path, self._worktree.original.ignored(inside) if inside else ())
        return dict.fromkeys(clones, self._worktree.path / self._project) | {path: path for path in ignored}

    def _has_copied_project(self, plan: VenvPlan) -> bool:
        """Whether an environment has a copy of the worktree's earlier code, as after `pip install .`."""
        root = self._worktree.path
        sites = (site for venv in {*plan.on_path, *self.folders} for site in venv.glob("lib/*/site-packages"))
        return any(not install.is_editable for install in project_installs(sites, root, root / self._project))

    def _read_contents(self) -> dict[Path, FolderContents]:
        return {target: contents_of(target) for target in self._wanted if not target.is_symlink()}

    def _synchronize(self, target: Path, contents: FolderContents) -> None:
        """Write an environment, and list it in the repository so that the copies can share large files."""
        listing = self._worktree.original.common_dir / "taskplane-environments"

        def peers() -> list[Path]:
            return [Path(path) for path in read_exactly(listing).split("\0") if path]

        make_folder(target)
        with locked(listing):
            present = {target, *filter(Path.is_dir, peers())}
            listing.write_bytes(b"\0".join(map(bytes, present)))
        synchronize(target, contents, peers, self._poll)


def _has_editable(environment: PlannedVenv, sibling: PrivateWorktree) -> bool:
    root = sibling.checkout.resolve()
    installs = project_installs(environment.sites(), root, root)
    return any(install.is_editable and install.project.is_relative_to(root) for install in installs)
