"""Finds the project's own packages among those that are installed in site-packages."""

import csv
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

from taskplane.util.files import read_exactly
from taskplane.worktrees.python.relocation import Relocation


@dataclass(frozen=True)
class ProjectInstall:
    info: Path  # Its .dist-info folder.
    project: Path  # The folder that it was built from.
    is_editable: bool

    def copied_files(self) -> list[str]:
        """Return the installed package files, relative to site-packages. An editable install has none."""
        if self.is_editable:
            return []
        paths = (row[0] for row in read_record(self.info))
        return [path for path in paths if re.match(r"(?!__pycache__)\w+(/|\.py$|\..*so$)", path)]

    def import_roots(self, relocation: Relocation) -> list[Path]:
        """Return the worktree's folders that hold the project's top-level packages and modules."""
        names = {re.split(r"[./]", path)[0] for path in self.copied_files()}
        with suppress(OSError):
            names |= set(read_exactly(self.info / "top_level.txt").split())
        projects = (Path(relocation.path(str(self.project))), self.project)
        return sorted({projects[0] / root for name in names if (root := _root_of(name, projects))})


def project_installs(sites: Iterable[Path], checkout: Path, project: Path) -> Iterator[ProjectInstall]:
    """Yield the installs built from the `checkout`, and any other of the `project`, as from another clone."""
    own_name = _declared_name(project)
    for info in chain.from_iterable(sorted(site.glob("*.dist-info")) for site in sites):
        origin, is_editable = _origin(info)
        if origin and origin.is_relative_to(checkout.resolve()):
            yield ProjectInstall(info, origin, is_editable)
        elif _normalized(info.name.partition("-")[0]) == own_name:
            yield ProjectInstall(info, origin if origin and is_editable else project, is_editable)


def read_record(info: Path) -> list[list[str]]:
    with suppress(OSError, csv.Error):
        return [row for row in csv.reader(read_exactly(info / "RECORD").splitlines()) if row]
    return []


def egg_link_files(link: Path) -> dict[str, str]:
    """Return the files of an equivalent .dist-info. Git ignores the .egg-info, so no worktree has that."""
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
    """Return the project folder that a package was installed from, and whether the install is editable."""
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
    """Return the folder that holds the package or module, relative to its project."""
    for candidate in (f"{name}/__init__.py", f"{name}.py", name):  # The last is a namespace package.
        for project in projects:
            others = sorted(folder.name for folder in project.glob("[!.]*/") if folder.name != "build")
            for root in ("src", ".", *others):
                if os.path.exists(project / root / candidate):  # noqa: PTH110 - False for an unreadable folder.
                    return Path(root)
    return None
