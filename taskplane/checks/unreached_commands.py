"""Detecting whether a failed test kept a command, or a script that it started, from running later steps."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_STOPS_EARLY = re.compile(
    r"--(exitfirst|maxfail|bail|fail-fast)\b|-failfast\b|\b(unittest\b.* -f|(mocha|jest)\b.* -b)\b"
    r"|\bmvnw? .*\b(verify|install)\b"  # Integration tests and linters come after the unit tests.
)
_RUNS_TESTS = re.compile(r"test|jest|mocha|\b(tox|nox|mvnw?)\b", re.I)
_NOT_A_CHECK = re.compile(r"(cd|echo|export|set|source|exit|rm|mkdir|fi|done|esac)\b|[#.] |#|\w+=\S*$|[})]*$")
_SHELL_SCRIPT = re.compile(r"[\w./-]+\.(?:ba)?sh\b")
# npm and pnpm print a script as `> jest && eslint .`, and yarn as `$ jest && eslint .`
_ECHOED_SCRIPT = re.compile(r"[>$] (\S.*)")
_MAKE_ERROR = re.compile(r"g?make(?:\[\d+\])?: \*\*\* \[(?:(.+):(\d+): )?(.+)\] Error")
_MAX_SCRIPT_CHARACTERS = 1_000_000


def skips_later_steps(command: str, lines: Sequence[str], folder: Path) -> bool:
    """Whether steps may have been skipped. In doubt it is True, so the run is partial and blames nobody."""
    scripts = [command, *(_read_script(folder / name) for name in _SHELL_SCRIPT.findall(command))]
    echoed = filter(None, map(_ECHOED_SCRIPT.match, lines))
    scripts += [match[1] for match in echoed if _RUNS_TESTS.search(match.string)]
    if any(_STOPS_EARLY.search(script) or not _ends_with_its_tests(script) for script in scripts):
        return True
    errors = filter(None, map(_MAKE_ERROR.match, lines))
    return not all(_was_last_for_make(error, command, folder) for error in errors)


def _ends_with_its_tests(script: str) -> bool:
    *earlier, last = list(_steps(script)) or [""]
    return not earlier or (bool(_RUNS_TESTS.search(last)) and not any(map(_RUNS_TESTS.search, earlier)))


def _steps(script: str) -> Iterator[str]:
    steps = (step.strip() for step in re.split(r"&&|;|\n", script.replace("\\\n", " ")))
    return (step for step in steps if not _NOT_A_CHECK.match(step))


def _was_last_for_make(error: re.Match[str], command: str, folder: Path) -> bool:
    """Whether the failed line ends the recipe of the last target that the command asked for."""
    file, number, target = error.groups("")
    if not file or command.split()[-1] != target:
        return False
    rest = "\n".join(_read_script(folder / file).split("\n")[int(number) - 1 :])
    recipe = re.match(r".*(\n(\t.*|#.*|))*", rest)
    return bool(recipe and len(list(_steps(recipe[0].replace("\t@", "\t")))) == 1)


def _read_script(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open(errors="replace") as file:
                return file.read(_MAX_SCRIPT_CHARACTERS)
    return ""
