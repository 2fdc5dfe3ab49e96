"""Where Python imports the checkout's code from, as it does after `pip install -e .`.

In a worktree it must not: a check would test the operator's files, and pass whatever a task has done.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

_SIGNS = [f"{depth}{name}" for depth in ("", "*/", "*/*/") for name in ("pyproject.toml", "setup.py")]
_PYTHONS = (".venv/bin/python", "venv/bin/python")
_PROBE_SECONDS = 20
# An install adds a folder to the path or, with setuptools, a module that maps each package to its folder.
_PROBE = """\
import os, sys
maps = [module.MAPPING for name, module in sys.modules.items() if name.startswith("__editable__")]
folders = sys.path + [os.path.dirname(path) for each in maps for path in each.values()]
print("\\n".join(each for each in folders if not each.startswith(os.path.join(sys.prefix, ""))))
"""


def imported_folders(root: Path, project: Path) -> list[Path]:
    """From `root`, the checkout's. The Python on PATH is asked, and that of the project's environment."""
    homes = dict.fromkeys([project, root])  # Mostly one folder.
    if not any(any(home.glob(sign)) for home in homes for sign in _SIGNS):
        return []
    pythons = dict.fromkeys([shutil.which("python3"), *(str(home / py) for home in homes for py in _PYTHONS)])
    folders = [folder for python in pythons if python for folder in _search_path(python, project)]
    root = root.resolve()
    return list(dict.fromkeys(each.relative_to(root) for each in folders if each.is_relative_to(root)))


def _search_path(python: str, project: Path) -> list[Path]:
    with suppress(OSError, subprocess.TimeoutExpired):  # A Python that does not run imports nothing.
        answer = subprocess.run(
            [python, "-"], cwd=project, input=_PROBE.encode(), capture_output=True, timeout=_PROBE_SECONDS
        )
        return [Path(line).resolve() for line in os.fsdecode(answer.stdout).splitlines() if line[:1] == "/"]
    return []
