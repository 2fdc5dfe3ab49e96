"""The config, hooks and keys of a private repository.

They start as copies of the user's, and the project's setup may add to them. The result is stored, and
restored after each agent call, so an agent's own config never affects Taskplane's commits or the next task.
"""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from taskplane.git.command import NO_PUSH, NO_PUSH_URL
from taskplane.git.private_repo.inheritance import NO_SIGNING, InheritedSettings, Setting, config_text
from taskplane.git.repository import Repository, users_git_file
from taskplane.sandbox.credentials import has_credentials
from taskplane.util.files import read_exactly, remove_symlinks, text_if_any, write_anew

_GLOBAL_CONFIG, _ATTRIBUTES, _EXCLUDES, _HOOKS = "global-config", "info/attributes", "info/exclude", "hooks"
_FILES = ("config", _GLOBAL_CONFIG, _ATTRIBUTES, _EXCLUDES, "shallow")
_EXTRA_ATTRIBUTES = "taskplane-attributes"
_EMPTYING_FILTER = "taskplane-copy"
# What git itself, Git LFS and Taskplane keep in a git folder. Anything else belongs to another tool.
_STANDARD_ENTRY = re.compile(
    r"[A-Z_]+|(config|index|sharedindex|packed-refs|gc|taskplane|fsmonitor|rebase|sequencer).*|.*\.lock"
    r"|branches|commondir|description|gitdir|hooks|info|lfs|locked|logs|modules|objects|refs|reftable"
    r"|remotes|rr-cache|shallow|worktrees"
)
# Folders that are large, or have links of their own. Only git and the project's commands use what is in them.
_NOT_TOUCHED = re.compile(r"[0-9a-f]{2}|hooks|modules|rr-cache|taskplane-python")
# In a worktree, git gives hooks absolute paths, which would misdirect one that uses another repository.
_AS_IN_A_CHECKOUT = """if [ -f .git ]; then
    [ "$GIT_INDEX_FILE" = "$GIT_DIR/index" ] && unset GIT_INDEX_FILE
    unset GIT_DIR
fi"""
_MAX_TOOL_FILES, _MAX_TOOL_BYTES = 100, 1 << 20  # Anything larger is a cache or a database, not a key.


@dataclass(frozen=True)
class PrivateSettings:
    original: Repository
    git_dir: Path  # The private repository's git folder.
    worktree: Path

    @property
    def global_config(self) -> Path:
        """The file that `git config --global` writes to. It includes the user's global config."""
        return self.git_dir / _GLOBAL_CONFIG

    @property
    def extra_excludes(self) -> Path:
        """The file that is `core.excludesFile` here. The user's own is copied into `info/exclude`."""
        return self.git_dir / "taskplane-excludes"

    def version(self) -> str:
        """Return a hash that changes when setup's config is dropped, or "" before the first `inherit`."""
        return text_if_any(self._stored_dir / "version")

    def inherit(self, inheritance: InheritedSettings, *, is_confined: bool) -> None:
        """Undo what agents have configured. If the user's settings have changed, undo setup's too."""
        self.remove_links()
        if is_confined:
            inheritance = inheritance.for_sandbox()
        version = hashlib.sha256(repr((inheritance, self.git_dir)).encode()).hexdigest()
        if version != self.version():
            shutil.rmtree(self._stored_dir, ignore_errors=True)
            inheritance.write_files(self._stored_dir)
            (self._stored_dir / "config").write_bytes(os.fsencode(config_text(self._config(inheritance))))
            global_config = config_text(_global_settings(is_confined=is_confined))
            (self._stored_dir / _GLOBAL_CONFIG).write_bytes(os.fsencode(global_config))
            (self._stored_dir / "hooks-path").write_bytes(os.fsencode(inheritance.value("core.hookspath")))
            (self._stored_dir / "version").write_text(version)
        _copy_settings(self._stored_dir, self.git_dir, _FILES)

    def restore(self) -> None:
        """Put back the stored settings, and link the user's hooks."""
        self.remove_links()
        # An agent's own ignore rules stay until the next `inherit`, or its scratch files would land.
        _copy_settings(self._stored_dir, self.git_dir, tuple(name for name in _FILES if name != _EXCLUDES))
        if (extra := self.git_dir / _EXTRA_ATTRIBUTES).exists():
            with (self.git_dir / _ATTRIBUTES).open("ab") as file:
                file.write(extra.read_bytes())
        hooks = self._users_hooks()
        # A hook may run all that is in a folder such as `pre-commit.d`, and ask git where that is.
        for hook in (*hooks.glob("*"), *hooks.glob("*.d/*")):
            if hook.is_file() and hook.suffix != ".sample" and os.access(hook, os.X_OK):
                _write_hook_wrapper(hook, self.git_dir / _HOOKS / hook.relative_to(hooks))

    def remove_links(self) -> None:
        """Remove the symlinks through which Taskplane, which is not confined, would read or write."""
        remove_symlinks(self.git_dir, skipped=_NOT_TOUCHED)

    def hide_contents(self, paths: Iterable[str]) -> None:
        """Make git store these files as empty from the next `restore` on, even after `git add -f`."""
        patterns = (re.sub(r'[\\*\[\s"]', "?", path) for path in paths)
        lines = (f"\n/{pattern} filter={_EMPTYING_FILTER}" for pattern in patterns)
        write_anew(self.git_dir / _EXTRA_ATTRIBUTES, os.fsencode("".join(lines)))

    @contextmanager
    def changed_by_setup(self) -> Iterator[None]:
        """Store what setup configures. The user's hooks are hidden, as installers refuse to replace them."""
        _copy_settings(self._stored_dir, self.git_dir, _FILES)
        try:
            yield
        finally:
            self.remove_links()
            _copy_settings(self.git_dir, self._stored_dir, _FILES)
            self.restore()

    def copy_tool_files(self, worktree_git_dir: Path) -> None:
        """Copy the keys that filters such as git-crypt and transcrypt keep in the user's git folder."""
        for folder in dict.fromkeys([self.original.common_dir, self.original.git_dir]):
            entries = (entry for entry in folder.iterdir() if not _STANDARD_ENTRY.fullmatch(entry.name))
            files = [file for entry in entries for file in _files_if_small(entry)]
            for file, target in product(files, (self.git_dir, worktree_git_dir)):
                copy = target / file.relative_to(folder)
                with suppress(OSError):  # The tool may be changing its files.
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, copy)

    def _config(self, inheritance: InheritedSettings) -> Iterator[Setting]:
        yield "core.repositoryformatversion", "0" if inheritance.object_format == "sha1" else "1"
        if inheritance.object_format != "sha1":
            yield "extensions.objectformat", inheritance.object_format
        for key, value in inheritance.settings:
            if key.startswith("remote.") and key.endswith(".url"):
                # The user's own `pushInsteadOf` would outrank ours.
                yield f"{key.removesuffix('.url')}.pushurl", NO_PUSH_URL
            if key == "core.hookspath":  # Otherwise an installer would write into the user's folder.
                yield key, str(self.git_dir / _HOOKS)
            elif key != "lfs.storage":  # A lane only borrows from the user's store.
                yield key, value
        yield NO_PUSH
        yield f"filter.{_EMPTYING_FILTER}.clean", "cat >/dev/null"
        yield "core.excludesfile", str(self.extra_excludes)
        yield "core.sparsecheckout", "false"
        yield "core.logallrefupdates", "true"  # The reflog is how an agent's abandoned commits are found.

    def _users_hooks(self) -> Path:
        """Find the user's hooks. Tools such as husky put them in an ignored folder that a lane may lack."""
        if not (configured := read_exactly(self._stored_dir / "hooks-path")):
            return self.original.common_dir / _HOOKS
        path = Path(configured).expanduser()
        return self.worktree / path if (self.worktree / path).exists() else self.original.root / path

    @property
    def _stored_dir(self) -> Path:
        return self.git_dir.with_name("settings")


def _global_settings(*, is_confined: bool) -> list[Setting]:
    """Include the user's global config through `~`, so that a test that sets HOME gets its own config."""
    first = str(users_git_file("config")) if os.environ.get("XDG_CONFIG_HOME") else "~/.config/git/config"
    files = [configured] if (configured := os.environ.get("GIT_CONFIG_GLOBAL")) else [first, "~/.gitconfig"]
    if not is_confined:
        return [("include.path", file) for file in files]
    visible = (file for file in files if not has_credentials(Path(file).expanduser()))
    return [*(("include.path", file) for file in visible), *NO_SIGNING]


def _copy_settings(source: Path, target: Path, files: tuple[str, ...]) -> None:
    """Copy `files` and the hooks. Each file is replaced atomically, as git may be reading it."""
    (target / "info").mkdir(parents=True, exist_ok=True)
    for name in files:
        new, old = source / name, target / name
        if not new.is_file():
            old.unlink(missing_ok=True)
        elif not old.is_file() or old.read_bytes() != new.read_bytes():
            write_anew(draft := target / "taskplane-draft", new.read_bytes())
            draft.replace(old)
    if _is_empty_folder(source / _HOOKS) and _is_empty_folder(target / _HOOKS):
        return  # This runs several times for each task, and most projects have no hooks.
    shutil.rmtree(target / _HOOKS, ignore_errors=True)
    if (source / _HOOKS).is_dir():
        shutil.copytree(source / _HOOKS, target / _HOOKS, symlinks=True)
    else:
        (target / _HOOKS).mkdir()


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _write_hook_wrapper(hook: Path, file: Path) -> None:
    """Write a script that runs the hook from its own place, since it may look for files from there."""
    if file.parent.is_symlink():  # Setup may have linked a folder such as `pre-commit.d`.
        file.parent.unlink()
    file.parent.mkdir(exist_ok=True)
    script = f'#!/bin/sh\n{_AS_IN_A_CHECKOUT}\nexec {shlex.quote(str(hook))} "$@"\n'
    write_anew(file, os.fsencode(script), 0o755)


def _files_if_small(entry: Path) -> list[Path]:
    files, size = [], 0
    with suppress(OSError):
        for file in filter(Path.is_file, entry.rglob("*") if entry.is_dir() else [entry]):
            files.append(file)
            size += file.stat().st_size
            if len(files) > _MAX_TOOL_FILES or size > _MAX_TOOL_BYTES:
                return []
    return files
