"""Worktrees outside the project, which hold what a fresh clone has after its setup and nothing else."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.processes import OWNER_VARIABLE, end_processes
from taskplane.worktrees.ports import reserve_ports
from taskplane.worktrees.run_paths import RunPaths, create_room_folder
from taskplane.worktrees.shell import CommandRun, WorktreeShell
from taskplane.worktrees.shell_group import WorktreeShells


class CleanRoom:
    def __init__(self, layout: RunPaths, name: str, poll: Callable[[], None] = lambda: None) -> None:
        """`poll` is called while a command runs, and may raise to end it."""
        self._layout, self._name, self._poll = layout, name, poll
        self._ports = ExitStack()
        self._sites: WorktreeShells | None = None
        self._outputs: dict[str, SetupOutput] = {}

    def site(self, repo: str) -> WorktreeShell:
        return self._open()[repo]

    def log(self, commit: str) -> Path:
        return self._layout.logs / f"checks.{commit[:12]}.log"

    def check_out(self, repo: str, commit: str) -> Path:
        """For reading its tracked files. Ignored files of an earlier use may still be there."""
        worktree = self.site(repo).worktree
        create_room_folder(self._layout.room_folder)
        worktree.start(commit)
        return worktree.path

    def prepare(self, repo: str, commits: Commits, config: Config) -> CheckResult | None:
        """Set up `repo` and the repositories that it needs, and run their `beforeVerify`."""
        repos, log = with_needs(config, [repo]), self.log(commits[repo])
        try:
            self.offer(repos)
            for each in repos:
                self.reset(each, commits[each], config)
            self._reset_imported(repos, commits, config)
            for each in repos:
                if run := self.set_up(each, config, config.worktrees_in(each).before_verify, log):
                    whose = "" if each == repo else f" of {each}"
                    return run.setup_failure(repo).model_copy(update={"how": f"{run.how} in setup{whose}"})
        except UserError as error:
            return CheckResult(
                repo=repo,
                command="git checkout",
                status="broken",
                how="failed",
                output=str(error),
                is_setup=True,
            )
        return None

    def offer(self, repos: Iterable[str]) -> None:
        """Show these under `$TASKPLANE_REPOS`."""
        self._open().offer(repos)

    def reset(self, repo: str, commit: str, config: Config) -> None:
        """Check the commit out, and remove whatever an earlier use left."""
        self.check_out(repo, commit)
        self._outputs[repo].remove_leftovers(config)

    def set_up(
        self,
        repo: str,
        config: Config,
        before: Sequence[str],
        log: Path,
        variables: Mapping[str, str] | None = None,
    ) -> CommandRun | None:
        """After a `reset`. Setup runs if it is due, and `before` always. Returns the command that failed."""
        site, output = self.site(repo), self._outputs[repo]
        return site.prepare(config, before, log, variables, after_setup=lambda: output.record(config))

    def merge(self, repo: str, ours: str, theirs: str, union_files: Sequence[str]) -> MergedTree:
        """By the attributes and merge drivers of `ours`. The tree is then in the user's repository."""
        merged = merge_trees(self.check_out(repo, ours), ours, theirs, union_files)
        private = self._worktrees[repo].repository
        private.publish({private.start_pin: private.commit_tree(merged.tree, [ours], "Merge\n", sign=False)})
        return merged

    def run(
        self, command: str, repo: str, commits: Commits, config: Config, variables: Mapping[str, str]
    ) -> CommandRun:
        """A command that is no check, in `repo`, with the others checked out too. Nothing is set up."""
        sites = self._open()
        sites.offer(commits)
        for each, commit in commits.items():
            self.check_out(each, commit)
        try:
            return sites[repo].run(command, "check", config, self._layout.logs / "extensions.log", variables)
        finally:
            sites[repo].end("check")

    def codebase(self, repo: str, config: Config) -> Codebase:
        """The tree that was last checked there, for diagnostics."""
        site, minutes = self.site(repo), config.orchestrator.merge.timeout_minutes
        environment = {**site.environment(), OWNER_VARIABLE: self._slot}
        return Codebase(repo, site.worktree.checkout, site.workdir, minutes, environment, self._poll)

    def stop(self) -> None:
        end_processes(self._slot)
        self._ports.close()
        self._sites = None

    def dismantle(self, config: Config) -> None:
        try:
            self._locate()
            self._new_sites(None).tear_down(config, self._layout.logs / f"{self._name}.teardown.log")
        finally:
            self.stop()
            for worktree in self._worktrees.values():
                worktree.remove()

    @cached_property
    def _worktrees(self) -> dict[str, PrivateWorktree]:
        return self._layout.room_worktrees(self._name)

    @property
    def _slot(self) -> str:
        return self._layout.slot(self._name)

    def _reset_imported(self, repos: Sequence[str], commits: Commits, config: Config) -> None:
        """An editable install of another repository is redirected to that repository's worktree here."""
        for id, worktree in self._worktrees.items():
            if id not in repos and any(self.site(each).imports(worktree, config) for each in repos):
                self.reset(id, commits.get(id) or worktree.original.commit("HEAD"), config)

    def _locate(self) -> None:
        for worktree in self._worktrees.values():
            worktree.locate()

    def _new_sites(self, port: int | None) -> WorktreeShells:
        layout, poll = self._layout, self._poll if port else lambda: None  # Teardown is not cut short.
        folder, root = layout.folder / self._name, layout.workspace.root
        return WorktreeShells(
            self._worktrees, layout.placement, root, folder, port, poll, redirect_imports=True
        )

    def _open(self) -> WorktreeShells:
        if self._sites is None:
            create_room_folder(self._layout.room_folder)
            self._locate()
            if any(worktree.exists() for worktree in self._worktrees.values()):
                end_processes(self._slot)  # A killed engine leaves its check running.
            self._sites = self._new_sites(self._ports.enter_context(reserve_ports(self._slot)))
            self._outputs = {repo: SetupOutput(site) for repo, site in self._sites.items()}
        return self._sites
