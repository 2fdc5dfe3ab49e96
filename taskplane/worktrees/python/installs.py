"""The project's own packages among those that are installed in a site-packages folder."""

import csv
import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from taskplane.worktrees.python.folders import read_exactly
from taskplane.worktrees.python.relocation import Relocation


@dataclass(frozen=True)
class Install:
    info: Path  # Its .dist-info folder.
    project: Path  # The folder that it was built from.
    is_editable: bool

    def copied_files(self) -> list[str]:
        """Returns the files of the project's packages, from site-packages. An editable install has none."""
        if self.is_editable:
            return []
        paths = (row[0] for row in record_of(self.info))
        return [path for path in paths if re.match(r"(?!__pycache__)\w+(/|\.py$|\..*so$)", path)]

    def import_roots(self, relocation: Relocation) -> list[Path]:
        """Returns the folders of the worktree that hold its top-level packages and modules."""
        names = {re.split(r"[./]", path)[0] for path in self.copied_files()}
        with suppress(OSError):
            names |= set(read_exactly(self.info / "top_level.txt").split())
        projects = (Path(relocation.path(str(self.project))), self.project)
        roots = {projects[0] / root for name in names if (root := _root_of(name, projects))}
        return sorted(roots)


def own_installs(site: Path, checkout: Path, project: Path) -> Iterator[Install]:
    """Yields those built from the `checkout`, and the `project` from anywhere else, such as another clone."""
    own_name = _declared_name(project)
    for info in sorted(site.glob("*.dist-info")):
        origin, is_editable = _origin(info)
        if origin and origin.is_relative_to(checkout.resolve()):
            yield Install(info, origin, is_editable)
        elif _normalized(info.name.partition("-")[0]) == own_name:
            yield Install(info, origin if origin and is_editable else project, is_editable)


def record_of(info: Path) -> list[list[str]]:
    with suppress(OSError, csv.Error):
        return [row for row in csv.reader(read_exactly(info / "RECORD").splitlines()) if row]
    return []


def metadata_of_egg_link(link: Path) -> dict[str, str]:
    """Returns the files of an equal .dist-info folder: git ignores the .egg-info, so no worktree has it."""
    source = link.parent / read_exactly(link).partition("\n")[0].strip()
    for metadata in source.glob("*.egg-info/PKG-INFO"):
        egg = metadata.parent
        if _normalized(egg.stem) == _normalized(link.stem):
            text = read_exactly(metadata)
            version = text.partition("\nVersion: ")[2].partition("\n")[0].strip()
            info = f"{egg.stem}-{version}.dist-info"
            files = {f"{info}/{file.name}": read_exactly(file) for file in egg.glob("entry_points.txt")}
            files[f"{info}/METADATA"] = text
            return files | {f"{info}/RECORD": "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])}
    return {}


def _origin(info: Path) -> tuple[Path | None, bool]:
    """Returns the project folder that it came from, and whether it is editable."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        direct = json.loads((info / "direct_url.json").read_bytes())
        if (url := urlsplit(direct["url"])).scheme == "file":
            path = Path(os.path.realpath(unquote(url.path)))
            if "archive_info" in direct:  # Outside dist/, a wheel is a vendored dependency.
                return (path.parents[1] if path.parent.name == "dist" else None), False
            return path / direct.get("subdirectory", ""), bool(direct.get("dir_info", {}).get("editable"))
    return None, False


def _declared_name(project: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = tomllib.loads(read_exactly(project / "pyproject.toml"))
        return _normalized((manifest.get("project") or manifest["tool"]["poetry"])["name"])
    return None


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _root_of(name: str, projects: Sequence[Path]) -> Path | None:
    """Returns the folder that holds the package or module, relative to its project."""
    for shape in (f"{name}/__init__.py", f"{name}.py", name):  # The last is a namespace package.
        for project in projects:
            others = sorted(each.name for each in project.glob("[!.]*/") if each.name != "build")
            for root in ("src", ".", *others):
                if os.path.exists(project / root / shape):  # noqa: PTH110 - False for an unreadable folder.
                    return Path(root)
    return None
