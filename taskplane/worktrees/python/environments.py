"""Keeping a worktree's Python environments equal to the user's, plus what setup installed."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import literal
from taskplane.util.errors import UserError
from taskplane.util.files import locked
from taskplane.worktrees.python.activation import activated, fallbacks
from taskplane.worktrees.python.contents import Builder
from taskplane.worktrees.python.discovery import Discovery, Environment, Places, Plan
from taskplane.worktrees.python.folders import (
    Contents,
    contents_of,
    make_folder,
    read_exactly,
    remove,
    synchronize,
)
from taskplane.worktrees.python.installs import own_installs


class Environments:
    def __init__(
        self,
        worktree: PrivateWorktree,
        project: str,
        poll: Callable[[], None],
        siblings: Sequence[PrivateWorktree],
    ) -> None:
        self._siblings = siblings
        self._worktree, self._project, self._poll = worktree, Path(project), poll
        self._discovery: Discovery | None = None
        self._plan: Plan | None = None
        # Only in memory, so that a new process compares every file, and finishes what a killed one began.
        self._wanted: dict[Path, Contents] = {}
        self._accepted: dict[Path, Contents] | None = None

    @property
    def folders(self) -> list[Path]:
        return [each.target for each in self._plan.environments] if self._plan else []

    def prepare(self, link_files: Sequence[str], agents: Iterable[str]) -> bool:
        """Returns whether setup must run again, as what it installed is gone or out of date."""
        self._plan = plan = self._discover(link_files)
        try:
            wanted = {each.target: self._contents(each, plan) for each in plan.environments}
            if wanted:
                programs = fallbacks(os.environ, plan, self._places, agents)
                synchronize(self._places.aside / "bin", programs, list, self._poll)
            if not (wanted or self._wanted) or (wanted == self._wanted and self._accepted == self._present()):
                return self._has_copied_project(plan)
            self._accepted = None
            for outdated in self._wanted.keys() - wanted.keys():
                remove(outdated)
            for target, contents in wanted.items():
                self._synchronize(target, contents)
        except OSError as error:
            message = f"cannot make the Python environment of {self._worktree.path.name}: {error}"
            raise UserError(message, hint="check the disk's free space and that file, then retry") from None
        self._wanted = wanted
        self.accept()
        return True

    def accept(self) -> None:
        """What is installed now may stay. Any later change makes `prepare` reset the environments."""
        self._accepted = self._present()

    def distrust(self) -> None:
        self._accepted = None

    def find(self, link_files: Sequence[str]) -> None:
        """For commands in a worktree that another process has prepared."""
        if self._plan is None:
            plan = self._discover(link_files)
            self._plan = replace(plan, environments=[e for e in plan.environments if e.target.exists()])

    def imports(self, sibling: PrivateWorktree, link_files: Sequence[str]) -> bool:
        return any(_has_editable(each, sibling) for each in self._discover(link_files).environments)

    def activate(self, variables: Mapping[str, str]) -> dict[str, str]:
        return activated(variables, self._plan or Plan(), self._places)

    @property
    def _places(self) -> Places:
        worktree = self._worktree
        aside = worktree.git_dir / "taskplane-python"
        return Places(worktree.checkout.resolve(), worktree.path, self._project, aside)

    def _discover(self, link_files: Sequence[str]) -> Plan:
        self._discovery = self._discovery or Discovery(self._places, os.environ)
        plan = self._discovery.plan(link_files)
        taken = [each for each in plan.environments if not self._is_ours(each.target)]
        moved = {each.target: self._places.aside_for(each.source) for each in taken}
        return replace(
            plan,
            environments=[replace(e, target=moved.get(e.target, e.target)) for e in plan.environments],
            on_path=[moved.get(target, target) for target in plan.on_path],
        )

    def _is_ours(self, target: Path) -> bool:
        """Returns False for a folder that git tracks, or that a link puts among the user's files."""
        if target.is_relative_to(self._places.aside):
            return True
        if not target.parent.resolve().is_relative_to(self._worktree.path.resolve()):
            return False
        path = str(target.relative_to(self._worktree.path))
        return not self._worktree.git("ls-files", "--", *literal([path])).stdout

    def _contents(self, environment: Environment, plan: Plan) -> Contents:
        places, python = self._places, environment.python
        siblings = (each for each in self._siblings if _has_editable(environment, each))
        imported: dict[Path, Path] = {each.checkout: each.path for each in siblings}
        relocation = plan.relocation(places).plus(imported | self._other_projects(environment))
        if environment.is_copy:  # Two names may lead to one venv, and each copy must refer to itself.
            relocation = relocation.plus({environment.source: environment.target})
        builder = Builder(environment.target, places.checkout, places.checkout / places.project, relocation)
        if python and not environment.is_copy:
            return builder.overlay(python)
        return builder.copy(environment.source, python)

    def _other_projects(self, environment: Environment) -> dict[Path, Path]:
        """Returns the exceptions to the rule that only what is in the checkout comes from the worktree.

        Another clone of the project does too. A dependency in an ignored folder stays: no worktree has it.
        """
        checkout = self._places.checkout
        installs = (own_installs(site, checkout, checkout / self._project) for site in environment.sites())
        projects = {install.project for each in installs for install in each} - {checkout}
        clones = {each for each in projects if checkout not in each.parents}
        inside = [f"{each}/" for each in projects - clones if environment.source not in each.parents]
        ignored = map(Path, self._worktree.original.ignored(inside) if inside else ())
        return dict.fromkeys(clones, self._worktree.path / self._project) | {each: each for each in ignored}

    def _has_copied_project(self, plan: Plan) -> bool:
        """Returns whether one has the worktree's code from an earlier commit, as after `pip install .`."""
        root = self._worktree.path
        sites = (site for venv in {*plan.on_path, *self.folders} for site in venv.glob("lib/*/site-packages"))
        installs = (each for site in sites for each in own_installs(site, root, root / self._project))
        return any(not each.is_editable for each in installs)

    def _present(self) -> dict[Path, Contents]:
        return {target: contents_of(target) for target in self._wanted if not target.is_symlink()}

    def _synchronize(self, target: Path, contents: Contents) -> None:
        """The repository lists the copies, so that they can share large files."""
        listing = self._worktree.original.common_dir / "taskplane-environments"

        def peers() -> list[Path]:
            return [Path(each) for each in read_exactly(listing).split("\0") if each]

        make_folder(target)
        with locked(listing):
            present = {target, *filter(Path.is_dir, peers())}
            listing.write_bytes(b"\0".join(map(bytes, present)))
        synchronize(target, contents, peers, self._poll)


def _has_editable(environment: Environment, sibling: PrivateWorktree) -> bool:
    root = sibling.checkout.resolve()
    installs = (each for site in environment.sites() for each in own_installs(site, root, root))
    return any(each.is_editable and each.project.is_relative_to(root) for each in installs)
