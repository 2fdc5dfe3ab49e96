"""Finds the files that git ignores in the user's checkout, which a new worktree therefore lacks."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from taskplane.git.command import git
from taskplane.util.redaction import is_env_file, secrets_in
from taskplane.worktrees.python.discovery import is_environment

_MAX_BYTES = 64 * 1024
_MAX_IN_FOLDER = 20  # A larger ignored folder holds data or output, and no forgotten source file.
# A copy of what a build makes would let a task pass that breaks the source.
_OUTPUT_FOLDER = re.compile(
    r"dist.*|_?build|out|output|lib(64)?|esm|cjs|umd|es|target|bin|obj|_?site|coverage|htmlcov|te?mp|logs?"
    r"|node_modules|vendor|_*(gen|generated)_*|__pycache__|.*\.(egg-info|egg)|\..*"
)
_OUTPUT_FILE = re.compile(
    r".*([._](pb2|pb2_grpc|pb|min|bundle|gen|generated|d)\.\w+|[.-]lock\.\w+)|coverage.*"
)
_SOURCE_FILE = re.compile(
    r".*\.(pyi?|[cm]?[jt]sx?|go|rs|rb|h|sh|sql|json|ya?ml|toml|ini|cfg|conf|txt|csv)|[A-Z]+"
)
_SECRET_FILE = re.compile(
    r"secret|credential|passw|token|private|service.?account|(^|[._-])keys?\b|\.pem$", re.I
)
_SECRET_TEXT = re.compile(
    rb"(secret|passw(or)?d|token|api_?key|private_?key)\w*['\"]?\s*[:=]\s*\S|://[^/\s:@]*:[^/\s@]+@", re.I
)


@dataclass(frozen=True)
class IgnoredFiles:
    """The ignored files of one project. All paths are relative to `root`, the project's folder."""

    root: Path

    @property
    def environments(self) -> list[str]:
        """The untracked Python venvs. One may be ignored by its own `.gitignore`, or not at all."""
        untracked = git(self.root, "ls-files", "-z", "--others", "--directory").fields
        folders = [path.rstrip("/") for path in untracked if path.endswith("/")]
        return [path for path in folders if (self.root / path / "pyvenv.cfg").exists()]

    @cached_property
    def sources(self) -> list[str]:
        """The small source files that are safe to copy into a worktree."""
        sources = (path for path in self._small_files if _SOURCE_FILE.fullmatch(PurePosixPath(path).name))
        return [path for path in sources if path not in self.secrets and not self._is_output(path)]

    @cached_property
    def secrets(self) -> list[str]:
        """The files that seem to hold a secret. Only the user may decide that agents get these."""
        return [path for path in self._small_files if _is_secret(self.root / path)]

    @cached_property
    def _small_files(self) -> list[str]:
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        files = list[Path]()
        for path in git(self.root, *listing).fields:
            if self._in_output_folder(path) or is_environment(self.root / path):
                continue
            inside = list(islice((self.root / path).rglob("*"), _MAX_IN_FOLDER + 1))
            if len(inside) <= _MAX_IN_FOLDER:
                files += [self.root / path, *inside]
        paths = {
            file.relative_to(self.root).as_posix()
            for file in files
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= _MAX_BYTES
        }
        return sorted(path for path in paths - self.tracked if not self._in_output_folder(path))

    @cached_property
    def tracked(self) -> set[str]:
        return set(git(self.root, "ls-files", "-z").fields)

    @cached_property
    def _tracked_folders(self) -> set[PurePosixPath]:
        """The folders with tracked files. These hold sources, even under a name such as `lib`."""
        files = (path for path in map(PurePosixPath, self.tracked) if not path.name.startswith("."))
        return {folder for path in files for folder in path.parents}

    @cached_property
    def _tracked_stems(self) -> set[str]:
        return {PurePosixPath(path).stem for path in self.tracked}

    def _is_output(self, path: str) -> bool:
        """Whether a file seems generated, as `parser.js` is if any folder tracks a `parser.ts`."""
        file = PurePosixPath(path)
        is_derived = file.stem in self._tracked_stems and file.stem != "__init__"
        return is_derived or bool(_OUTPUT_FILE.fullmatch(file.name))

    def _in_output_folder(self, path: str) -> bool:
        folders = PurePosixPath(f"{path}file").parents  # A path that ends in `/` counts as a folder too.
        return any(_OUTPUT_FOLDER.fullmatch(folder.name) for folder in set(folders) - self._tracked_folders)


def _is_secret(file: Path) -> bool:
    if is_env_file(file.name) or _SECRET_FILE.search(file.name):
        return True
    if not _SOURCE_FILE.fullmatch(file.name):
        return False
    try:
        content = file.read_bytes()
    except OSError:
        return True
    return bool(secrets_in(content) or _SECRET_TEXT.search(content))


def paths_mentioned_in(paths: list[str], lines: set[str]) -> list[str]:
    """Return the paths that `lines` mention as a file or as a module."""
    text = "\n".join(lines)

    def is_named(path: PurePosixPath) -> bool:
        name = path.parent.name if path.stem in ("__init__", "index") else path.stem
        return bool(re.search(rf"[./'\"]{re.escape(name)}\b", text))

    return [path for path in paths if is_named(PurePosixPath(path))]


def as_pattern(path: str) -> str:
    """Return the gitignore pattern that matches exactly this file."""
    return "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path)
