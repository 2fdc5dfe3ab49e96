"""Clean rooms: worktrees outside the project that hold only what a fresh clone has after its setup."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from taskplane.checks.setup_output import SetupOutput
from taskplane.core.check_selection import with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResult
from taskplane.diagnostics.codebase import Codebase
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.sandbox.sandbox import Grants
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.processes import OWNER_VARIABLE, end_processes
from taskplane.util.shutdown import raise_if_shutting_down
from taskplane.worktrees.confinement import worktree_sandbox
from taskplane.worktrees.outside_folder import create_outside_folder
from taskplane.worktrees.ports import reserve_ports
from taskplane.worktrees.run_paths import RunPaths
from taskplane.worktrees.shell import CommandRun, Variables, WorktreeShell, WorktreeShells


class CleanRoom:
    def __init__(self, paths: RunPaths, name: str, poll: Callable[[], None] = raise_if_shutting_down) -> None:
        """`poll` is called while a command runs, and may raise to end it."""
        self._paths, self._name, self._poll = paths, name, poll
        self._slot, self._ports = paths.slot(name), ExitStack()
        self._shells: WorktreeShells | None = None
        self._outputs: dict[str, SetupOutput] = {}

    def shell(self, repo: str) -> WorktreeShell:
        return self._open()[repo]

    @property
    def folder(self) -> Path:
        """The folder for its run files, which its commands can read."""
        return self._paths.folder / self._name

    def log(self, commit: str) -> Path:
        return self._paths.logs / f"checks.{commit[:12]}.log"

    def check_out(self, repo: str, commit: str, config: Config) -> Path:
        """Check out a commit to read its tracked files. Ignored files of an earlier use may remain."""
        worktree = self.shell(repo).worktree
        paths = self._paths
        create_outside_folder(paths.outside_folder)
        run_files = Grants(readable=(self.folder,))
        worktrees = list(self._worktrees.values())
        worktree.start(commit, worktree_sandbox(config.sandbox, paths.workspace, worktrees, run_files))
        return worktree.path

    def prepare(self, repo: str, commits: Commits, config: Config) -> CheckResult | None:
        """Set up `repo` and the repositories that it needs, and run their `beforeVerify`."""
        repos, log = with_needs(config, [repo]), self.log(commits[repo])
        try:
            self.expose_repos(repos)
            for needed in repos:
                self.reset(needed, commits[needed], config)
            self._reset_imported(repos, commits, config)
            for needed in repos:
                if run := self.set_up(needed, config, config.worktrees_in(needed).before_verify, log):
                    where = "" if needed == repo else f" of {needed}"
                    return run.setup_failure(repo).model_copy(update={"how": f"{run.how} in setup{where}"})
        except UserError as error:
            output = str(error)
            return CheckResult(
                repo=repo, command="git checkout", status="broken", how="failed", output=output, is_setup=True
            )
        return None

    def expose_repos(self, repos: Iterable[str]) -> None:
        """Make these repositories available under `$TASKPLANE_REPOS`."""
        self._open().link_repos(repos)

    def reset(self, repo: str, commit: str, config: Config) -> None:
        """Check the commit out, and remove whatever an earlier use left."""
        self.check_out(repo, commit, config)
        self._outputs[repo].remove_leftovers(config)

    def set_up(
        self, repo: str, config: Config, before: Sequence[str], log: Path, variables: Variables | None = None
    ) -> CommandRun | None:
        """After a `reset`, run setup if it is due, and then `before`. Return the command that failed."""
        shell, output = self.shell(repo), self._outputs[repo]
        return shell.prepare(config, before, log, variables, after_setup=lambda: output.record(config))

    def merge(self, repo: str, ours: str, theirs: str, config: Config) -> MergedTree:
        """Merge with the attributes and drivers of `ours`, and copy the tree to the user's repository."""
        folder, union_files = self.check_out(repo, ours, config), config.orchestrator.merge.union_files
        merged = merge_trees(folder, ours, theirs, union_files)
        private = self._worktrees[repo].repository
        private.publish({private.start_pin: private.commit_tree(merged.tree, [ours], "Merge\n", sign=False)})
        return merged

    def run(
        self, command: str, repo: str, commits: Commits, config: Config, variables: Variables
    ) -> CommandRun:
        """Run a command other than a check in `repo`, with all `commits` checked out but not set up."""
        shells = self._open()
        shells.link_repos(commits)
        for other, commit in commits.items():
            self.check_out(other, commit, config)
        try:
            return shells[repo].run(command, "check", config, self._paths.logs / "extensions.log", variables)
        finally:
            shells[repo].end_background_processes("check")

    def codebase(self, repo: str, config: Config) -> Codebase:
        """Return the tree that was last checked in `repo`, for diagnostics."""
        shell, minutes = self.shell(repo), config.orchestrator.merge.timeout_minutes
        environment = {**shell.full_environment(), OWNER_VARIABLE: self._slot}
        checkout, sandbox = shell.worktree.checkout, shell.worktree.sandbox
        return Codebase(repo, checkout, shell.workdir, minutes, environment, self._poll, sandbox)

    def stop(self) -> None:
        end_processes(self._slot)
        self._ports.close()
        self._shells = None

    def dismantle(self, config: Config) -> None:
        try:
            self._locate()
            self._new_shells(None).tear_down(config, self._paths.logs / f"{self._name}.teardown.log")
        finally:
            self.stop()
            for worktree in self._worktrees.values():
                worktree.remove()

    @cached_property
    def _worktrees(self) -> dict[str, PrivateWorktree]:
        return self._paths.clean_room_worktrees(self._name)

    def _reset_imported(self, repos: Sequence[str], commits: Commits, config: Config) -> None:
        """Reset the other repositories that `repos` import, as editable installs are redirected to them."""
        for other, worktree in self._worktrees.items():
            imports = (self.shell(repo).has_editable_install(worktree, config) for repo in repos)
            if other not in repos and any(imports):
                self.reset(other, commits.get(other) or worktree.original.commit("HEAD"), config)

    def _locate(self) -> None:
        for worktree in self._worktrees.values():
            worktree.locate()

    def _new_shells(self, port: int | None) -> WorktreeShells:
        poll = self._poll if port else lambda: None  # Teardown has no port, and is not interrupted.
        repo_layout, root = self._paths.repo_layout, self._paths.workspace.root
        return WorktreeShells(
            self._worktrees, repo_layout, root, self.folder, port, poll, redirect_imports=True
        )

    def _open(self) -> WorktreeShells:
        if self._shells is None:
            create_outside_folder(self._paths.outside_folder)
            self._locate()
            if any(worktree.exists() for worktree in self._worktrees.values()):
                end_processes(self._slot)  # A killed engine leaves its check running.
            self._shells = self._new_shells(self._ports.enter_context(reserve_ports(self._slot)))
            self._outputs = {repo: SetupOutput(shell) for repo, shell in self._shells.items()}
        return self._shells
