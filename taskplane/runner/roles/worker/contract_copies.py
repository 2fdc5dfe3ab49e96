"""A child's copies of its contracts. They land with its work, so that its tests run in any checkout."""

from taskplane.agents.prompts import contract_files
from taskplane.core.crossrepo.spec import Contract, contract_versions
from taskplane.git.repository import literal_pathspecs
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import WorkerJob
from taskplane.util.errors import UserError
from taskplane.util.files import write_anew
from taskplane.util.text import with_newlines


class ContractCopies:
    def __init__(self, ctx: AttemptContext[WorkerJob]) -> None:
        self._ctx, self._child = ctx, ctx.job.project.child
        self._contracts: tuple[Contract, ...] = ()

    @property
    def versions(self) -> dict[str, int]:
        """The version of each contract that is in the worktree."""
        return contract_versions(self._contracts)

    def update(self) -> list[str]:
        """Pick up the contracts that the coordinator has changed, and return the rewritten files."""
        if not self._child or (contracts := self._ctx.live_settings().contracts) == self._contracts:
            return []
        self._contracts = contracts
        return self.restore()

    def restore(self) -> list[str]:
        """Rewrite the copies that differ from their contracts, and return their paths."""
        if not (child := self._child):
            return []
        worktree, texts = self._ctx.repos[child.repo].worktree, contract_files(self._contracts)
        root, written = worktree.path, []
        for name, text in texts.items():
            file = root / child.fixture(name)
            if not file.parent.resolve().is_relative_to(root.resolve()):
                raise UserError(f"{child.fixture(name)} cannot be written: a link leads out of the worktree")
            # Reading turns CRLF into LF, and git may convert line ends either way.
            expected = with_newlines(text)
            if not file.is_file() or file.read_text(encoding="utf-8", errors="replace") != expected:
                file.parent.mkdir(parents=True, exist_ok=True)
                write_anew(file, text)
                written.append(child.fixture(name))
        if texts:  # The copies are staged even if git ignores them.
            worktree.git("add", "--force", "--", *literal_pathspecs(map(child.fixture, texts)))
        return written
