"""A node's copy of a repository. It has no checkout; its worktrees are the lanes'."""

from pathlib import Path

from taskplane.files import locked, replace_text
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.model import Model
from taskplane.roots import RepoRoot

BASE = "refs/taskplane/base"  # The last tip that came. No bundle brings its history again.


class Original(Model):
    """What a bundle does not carry, and a commit in a lane goes by."""

    checkout: Path
    object_format: str
    settings: dict[str, str]
    excludes: str
    shallow: str  # The commits at which its history is cut off.

    @classmethod
    def of(cls, repository: Repository) -> "Original":
        root, common = repository.root, repository.common_dir
        name, _, email = git(root, "var", "GIT_AUTHOR_IDENT").line.rpartition(">")[0].partition(" <")
        settings = {"user.name": name, "user.email": email}
        if (hooks := repository.hooks_path) and not Path(hooks).is_absolute():
            settings["core.hooksPath"] = hooks
        return cls(
            checkout=root,
            object_format=git(root, "rev-parse", "--show-object-format").line,
            settings=settings,
            excludes="\n".join(map(_text, (repository.users_excludes(), common / "info/exclude"))),
            shallow=_text(common / "shallow"),
        )

    def mirror_at(self, root: Path) -> Repository:
        """It is made if it is not there, and follows the original if that has changed."""
        repository, note = Repository(RepoRoot(root)), root / ".git/taskplane-original"
        root.mkdir(parents=True, exist_ok=True)
        with locked(root.with_name(f"{root.name}.lock")):
            if _text(note) != self.model_dump_json():
                git(root, "init", "-q", f"--object-format={self.object_format}")
                self._imitate(repository)
                replace_text(note, self.model_dump_json())
        return repository

    def _imitate(self, repository: Repository) -> None:
        common = repository.common_dir
        for key, value in self.settings.items():
            git(repository.root, "config", key, value)
        (common / "info").mkdir(exist_ok=True)
        replace_text(common / "info/exclude", self.excludes)
        # Earlier cuts stay: no bundle brings the history behind a commit that is here already.
        if cuts := {*_text(common / "shallow").split(), *self.shallow.split()}:
            replace_text(common / "shallow", "".join(f"{commit}\n" for commit in sorted(cuts)))


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
