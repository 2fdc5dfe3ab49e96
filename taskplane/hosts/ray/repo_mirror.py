"""A node's copy of a repository. It has no checkout; the lanes' private repositories borrow from it."""

from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.private_repo.inheritance import Inheritance
from taskplane.git.repository import Repository
from taskplane.util.files import locked, replace_text
from taskplane.util.roots import RepoRoot

BASE = "refs/taskplane/base"  # The last tip that came. No bundle brings its history again.


@dataclass(frozen=True)
class Original:
    """What a bundle does not carry, and a commit in a lane goes by."""

    checkout: Path
    inheritance: Inheritance

    @classmethod
    def of(cls, repository: Repository) -> "Original":
        """The other settings may hold credentials, or name programs that the node lacks."""
        inheritance = Inheritance.of(repository)
        name, _, email = (
            git(repository.root, "var", "GIT_AUTHOR_IDENT").line.rpartition(">")[0].partition(" <")
        )
        settings = [("user.name", name), ("user.email", email)]
        if (hooks := inheritance.value("core.hookspath")) and not hooks.startswith(("/", "~")):
            settings.append(("core.hookspath", hooks))
        return cls(repository.root, replace(inheritance, settings=tuple(settings)))

    def mirror_at(self, root: Path) -> Repository:
        """It is made if it is not there, and follows the original if that has changed."""
        repository, note = Repository(RepoRoot(root)), root / ".git/taskplane-original"
        root.mkdir(parents=True, exist_ok=True)
        with locked(root.with_name(f"{root.name}.lock")):
            if not note.exists() or note.read_text(encoding="utf-8") != repr(self):
                git(root, "init", "-q", f"--object-format={self.inheritance.object_format}")
                for key, value in self.inheritance.settings:
                    git(root, "config", key, value)
                self.inheritance.write_files(repository.common_dir)
                replace_text(note, repr(self))
        return repository
