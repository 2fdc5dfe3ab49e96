"""Which task owns a worktree, for commands such as `taskplane notepad` that run inside it.

To any other command a lane is a project of its own, as it holds a copy of the config.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from taskplane.git.command import git
from taskplane.git.worktree import Worktree
from taskplane.util.files import replace_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot, qualified

_FILE = "taskplane-tenancy"  # It is in git's folder: never committed, and removed with the worktree.


class WorktreeOwner(Model):
    root: WorkspaceRoot
    batch_id: str
    task_id: str
    worktrees: dict[str, Path]  # By repository.
    brought: tuple[Path, ...] = ()  # The user's files that were copied in. They may hold secrets.
    notepad_socket: Path | None = None
    is_on_node: bool = False  # There, `root` has no journal.

    @classmethod
    def of_folder(cls, folder: Path) -> "WorktreeOwner | None":
        """Return the owner of the worktree that holds `folder`, looking past any submodule in between."""
        for top in (folder, *folder.parents):
            if (top / ".git").is_file():
                found = git(top, "rev-parse", "--absolute-git-dir", accept=(0, 128))
                with suppress(OSError, ValidationError):
                    return cls.model_validate_json((top / found.line / _FILE).read_bytes())
        return None

    def write_to(self, worktree: Worktree) -> None:
        replace_text(worktree.git_dir / _FILE, self.model_dump_json())

    def with_relative_paths(self, text: str) -> str:
        """Make the text's paths into this lane relative, as another lane's worker must not follow them."""
        for repo, path in self.worktrees.items():
            text = text.replace(f"{path}/", qualified(repo, ""))
        return text
