"""What a copy of a repository needs, besides objects and refs, to behave as the original does."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from taskplane.git.command import git
from taskplane.git.repository import Repository, users_git_file
from taskplane.util.files import replace_text, text_if_any
from taskplane.util.redaction import without_credential_lines, without_url_credentials

Setting = tuple[str, str]  # A key and its value.

NO_SIGNING = (("commit.gpgsign", "false"), ("tag.gpgsign", "false"))
# These keys describe the original's own folders and branches. Includes are already resolved in the listing.
_NOT_INHERITED = re.compile(
    r"(include|includeif|extensions|branch|maintenance)\..*|remote\..*\.pushurl|index\.sparse"
    r"|core\.(repositoryformatversion|bare|worktree|sparsecheckout.*|excludesfile|logallrefupdates)"
)
# The copy reads the global config too, and a server refuses a header that is sent twice.
_ONLY_IF_LOCAL = ("http.", "credential.")


@dataclass(frozen=True)
class InheritedSettings:
    """The settings, ignore rules and attributes that are copied from the user's repository."""

    object_format: str
    settings: tuple[Setting, ...]
    excludes: str
    attributes: str
    shallow: str  # The commits at which the history is cut off.

    @classmethod
    def of(cls, repository: Repository) -> Self:
        """Read the settings of every scope, since a conditional include may apply only to the original."""
        listed, common = list(_list_settings(repository)), repository.common_dir
        values = dict(listed)
        excludes = Path(values.get("core.excludesfile") or users_git_file("ignore")).expanduser()
        return cls(
            object_format=values.get("extensions.objectformat", "sha1"),
            settings=tuple((key, value) for key, value in listed if not _NOT_INHERITED.fullmatch(key)),
            excludes="\n".join(map(text_if_any, (repository.root / excludes, common / "info/exclude"))),
            attributes=text_if_any(common / "info/attributes"),
            shallow=text_if_any(common / "shallow"),
        )

    def for_sandbox(self) -> Self:
        """Return the settings without tokens, and without signing, for which the sandbox has no key."""
        cleaned = (tuple(map(without_url_credentials, setting)) for setting in self.settings)
        kept = [(key, value) for key, value in cleaned if without_credential_lines(f"{key}={value}")]
        return replace(self, settings=(*kept, *NO_SIGNING))

    def value(self, key: str) -> str:
        return dict(self.settings).get(key, "")

    def write_files(self, git_dir: Path) -> None:
        (git_dir / "info").mkdir(parents=True, exist_ok=True)
        replace_text(git_dir / "info/exclude", f"{self.excludes}\n")
        replace_text(git_dir / "info/attributes", f"{self.attributes}\n")
        # Earlier shallow boundaries stay: the copy may have a commit without the history behind it.
        if boundaries := {*text_if_any(git_dir / "shallow").split(), *self.shallow.split()}:
            replace_text(git_dir / "shallow", "".join(f"{commit}\n" for commit in sorted(boundaries)))


def config_text(settings: Iterable[Setting]) -> str:
    """Return the text of a config file. `git config` would take a process for each setting."""
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        header = f"{section} {_quoted(subsection)}" if dot else section
        lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _list_settings(repository: Repository) -> Iterator[Setting]:
    fields = git(repository.root, "config", "--list", "--show-scope", "-z").fields
    for scope, entry in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        is_local = scope in ("local", "worktree")
        if is_local or (scope != "command" and not key.startswith(_ONLY_IF_LOCAL)):
            yield key, value if has_value else "true"
