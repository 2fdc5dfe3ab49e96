"""Computes the files of a worktree's environment: a copy of a venv, or a venv on top of another Python."""

import csv
import io
import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.util.files import read_exactly
from taskplane.worktrees.python.folders import LARGE_BYTES, File, FolderContents, Link, TextFile, contents_of
from taskplane.worktrees.python.installs import ProjectInstall, egg_link_files, project_installs, read_record
from taskplane.worktrees.python.interpreters import Interpreter
from taskplane.worktrees.python.relocation import Relocation, interpreter_of, replace_shebang

SYSTEM_SITE = re.compile(r"^(include-system-site-packages *= *)true", re.MULTILINE | re.IGNORECASE)
_IGNORE_ALL: FolderContents = {".gitignore": TextFile("*\n")}
_BASE_PTH = "zzz_taskplane_base.pth"  # Python reads .pth files by name, and a worker's must come first.
_MISSING = "taskplane-missing"
_NOT_FOUND = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'


@dataclass(frozen=True)
class ContentsBuilder:
    target: Path
    checkout: Path  # With symlinks resolved.
    project: Path  # The project's folder in the checkout.
    relocation: Relocation

    def copy(self, venv: Path, base: Interpreter | None) -> FolderContents:
        """Describe a copy of `venv`. `base` is its Python if the venv includes the system's packages."""
        contents = contents_of(venv)
        for name, entry in contents.items():
            if isinstance(entry, Link):
                contents[name] = self._relocate_link(venv, name, entry)
            elif isinstance(entry, File) and name.startswith("bin/") and (text := _script_text(venv / name)):
                is_activation = name.startswith("bin/activate") and not name.endswith(".py")
                moved = self.relocation.in_shell(text) if is_activation else self._relocate_script(text)
                contents[name] = TextFile(moved, entry.mode)
        for site in venv.glob("lib/*/site-packages"):
            subdir = site.relative_to(venv)
            contents |= _under(subdir, self._redirections(site) | self._absolute_records(site, subdir))
            for pth in site.glob("*.pth"):
                contents[f"{subdir}/{pth.name}"] = TextFile(self.relocation.in_pth(read_exactly(pth), site))
            for link in site.glob("*.egg-link"):  # An uninstall would follow the link.
                contents.pop(f"{subdir}/{link.name}", None)
            for install in self._installs(site):
                contents = _without(contents, subdir, install.copied_files())
                contents |= _under(subdir, self._as_editable(install, subdir))
        if base:
            # Python would run the base's .pth files as they are, and these may lead to the checkout.
            contents["pyvenv.cfg"] = TextFile(SYSTEM_SITE.sub(r"\1false", read_exactly(venv / "pyvenv.cfg")))
            sites = [site for site in base.site_folders() if not site.is_relative_to(venv)]
            contents = self._on_top_of(sites, base) | contents
        return contents | _IGNORE_ALL

    def overlay(self, python: Interpreter) -> FolderContents:
        """Describe a venv on top of `python`, whose packages need nearby libraries and cannot be copied."""
        home, version, folder = python.base_executable.parent, python.version, shlex.quote(str(self.target))
        settings = f"home = {home}\ninclude-system-site-packages = false\nversion = {version}\n"
        return {
            **self._programs_of(python),
            **self._on_top_of(python.site_folders(), python),
            "pyvenv.cfg": TextFile(settings),
            "lib64": Link("lib"),
            "bin/activate": TextFile(f'export VIRTUAL_ENV={folder}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\n'),
            "bin/python": Link(str(python.base_executable)),
            "bin/python3": Link("python"),
            f"bin/python{version.rpartition('.')[0]}": Link("python"),
            **_IGNORE_ALL,
        }

    def has_project(self, sites: Sequence[Path]) -> bool:
        """Whether these site-packages folders lead to the checkout's code, or hold a copy of that code."""
        for site in sites:
            pths = [read_exactly(pth) for pth in site.glob("*.pth") if pth.is_file()]
            unmoved = Relocation({})
            if any(self.relocation.in_pth(text, site) != unmoved.in_pth(text, site) for text in pths):
                return True
            if self._installs(site) or self._finders(site) or self._symlinks(site):
                return True
        return False

    def _installs(self, site: Path) -> list[ProjectInstall]:
        """Return the installs whose project is in the worktree."""
        installs = project_installs([site], self.checkout, self.project)
        return [found for found in installs if self.relocation.path(str(found.project)) != str(found.project)]

    def _relocate_link(self, venv: Path, name: str, link: Link) -> Link:
        path = os.path.normpath(venv / name / ".." / link.target)
        if Path(path).is_relative_to(venv):
            return Link(os.path.relpath(path, (venv / name).parent))
        return Link(path if name.startswith("bin/python") else self.relocation.path(path))

    def _relocate_script(self, text: str) -> str:
        if not interpreter_of(text):
            return self.relocation.in_shell(text)
        return replace_shebang(self.target / "bin/python", self.relocation.in_python(text))

    def _programs_of(self, python: Interpreter) -> FolderContents:
        """Return the console scripts of `python`, and its other programs too if it is in the checkout."""
        programs: FolderContents = {}
        home = python.executable.parent.resolve()
        for folder in dict.fromkeys(scripts.resolve() for scripts in reversed(python.scripts)):
            for program in folder.glob("*"):
                text = _script_text(program)
                if (interpreter := interpreter_of(text)) and interpreter.parent.resolve() == home:
                    programs[f"bin/{program.name}"] = TextFile(self._relocate_script(text), 0o755)
                elif folder.is_relative_to(self.checkout):
                    programs[f"bin/{program.name}"] = Link(str(program))
        return programs

    def _on_top_of(self, sites: Sequence[Path], python: Interpreter) -> FolderContents:
        """Return the files that make a venv import from `sites` too. Installers do not modify `sites`."""
        contents: FolderContents = {}
        own, hidden, others = list[str](), list[str](), list[str]()
        for site in sites:
            contents = self._redirections(site) | contents
            others.append(f"{site}\n")
            # The .pth files of old namespace packages work only in place, and Python 3 needs none.
            pths = (pth for pth in sorted(site.glob("[!.]*.pth")) if not pth.name.endswith("-nspkg.pth"))
            others += [self.relocation.in_pth(read_exactly(pth), site) for pth in pths if pth.is_file()]
            for install in self._installs(site):
                own += [f"{root}\n" for root in install.import_roots(self.relocation)]
                tops = (re.fullmatch(r"(\w+)(/__init__)?\.py", path) for path in install.copied_files())
                hidden += [top[1] for top in tops if top]
            hidden += [name.removesuffix(".py") for name in self._symlinks(site)]
        # A package that a task deletes must not be found in `sites`.
        contents |= {f"{_MISSING}/{name}.py": TextFile(_NOT_FOUND) for name in hidden}
        contents[_BASE_PTH] = TextFile("".join([*own, f"{_MISSING}\n", *others]))
        return _under(python.site_in_venv, contents)

    def _redirections(self, site: Path) -> FolderContents:
        """Return the files of editable installs other than .pth files, redirected to the worktree."""
        contents = self._finders(site) | self._symlinks(site)
        for link in site.glob("*.egg-link"):
            contents |= {name: TextFile(text) for name, text in egg_link_files(link).items()}
        return contents

    def _symlinks(self, site: Path) -> FolderContents:
        """Return the links that `flit install --symlink` makes, redirected to the worktree."""
        targets = {link.name: os.path.realpath(link) for link in site.iterdir() if link.is_symlink()}
        moved = {name: self.relocation.path(target) for name, target in targets.items()}
        return {name: Link(target) for name, target in moved.items() if target != targets[name]}

    def _finders(self, site: Path) -> FolderContents:
        """Return the finder modules of setuptools, Hatch, PDM and others, redirected to the worktree."""
        texts = {module.name: read_exactly(module) for module in site.glob("_*.py") if module.is_file()}
        moved = {name: self.relocation.in_python(text) for name, text in texts.items()}
        return {name: TextFile(text) for name, text in moved.items() if text != texts[name]}

    def _absolute_records(self, site: Path, subdir: Path) -> FolderContents:
        """Make Poetry's absolute RECORD paths relative, or an uninstall would delete the user's files."""
        contents: FolderContents = {}
        for record in site.glob("*.dist-info/RECORD"):
            if re.search(rb'(^|\n)"?/', record.read_bytes()):
                contents[f"{record.parent.name}/RECORD"] = _record(self._removable(record.parent, subdir))
        return contents

    def _removable(self, info: Path, subdir: Path) -> list[str]:
        """Return the files that an uninstall may remove, relative to site-packages."""
        site = self.target / subdir
        paths = (os.path.normpath(site / self.relocation.path(row[0])) for row in read_record(info))
        return [os.path.relpath(path, site) for path in paths if path.startswith(f"{self.target}/")]

    def _as_editable(self, install: ProjectInstall, subdir: Path) -> FolderContents:
        """Turn a copied install into an editable one, so that a module that a task adds is found too."""
        info, pth = install.info.name, f"_taskplane_{install.info.stem}.pth"
        origin = {"url": Path(self.relocation.path(str(install.project))).as_uri()}
        origin_file, copied = f"{info}/direct_url.json", set(install.copied_files())
        kept = [path for path in self._removable(install.info, subdir) if path not in copied]
        return {
            pth: TextFile("".join(f"{root}\n" for root in install.import_roots(self.relocation))),
            origin_file: TextFile(json.dumps({**origin, "dir_info": {"editable": True}})),
            f"{info}/RECORD": _record(dict.fromkeys([*kept, pth, origin_file])),
        }


def _script_text(file: Path) -> str:
    """Return a script's text, or "" for a binary, large or unreadable file."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size < LARGE_BYTES:
            with file.open("rb") as opened:
                if b"\0" not in (start := opened.read(256)):
                    return os.fsdecode(start + opened.read())
    return ""


def _record(paths: Iterable[str]) -> TextFile:
    text = io.StringIO()
    csv.writer(text).writerows((path, "", "") for path in paths)
    return TextFile(text.getvalue())


def _under(folder: Path, contents: FolderContents) -> FolderContents:
    return {f"{folder}/{name}": entry for name, entry in contents.items()}


def _without(contents: FolderContents, folder: Path, files: Sequence[str]) -> FolderContents:
    """Drop the files and their folders, which Python would import as empty packages."""
    # `synchronize` still creates any of these folders that another file needs.
    gone = {str(folder / path) for file in map(Path, files) for path in (file, *file.parents[:-1])}
    return {name: entry for name, entry in contents.items() if name not in gone}
