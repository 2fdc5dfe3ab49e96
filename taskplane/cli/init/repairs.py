"""Changing a toolchain until its checks pass in a clean room, and keeping only the changes that help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.cli.context import say_aside
from taskplane.cli.init.attempts import Attempt, Attempts
from taskplane.cli.init.ignored import Ignored, as_pattern, named_in
from taskplane.cli.init.installs import setups_after_failed_setup, setups_for_missing
from taskplane.settings.detection.commands import VENV_NAMES, generators
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.util.text import listed

_MOST_ATTEMPTS = 10
_MOST_COPIES = 6  # Each costs a run of the checks, to see whether it is needed.


@dataclass(frozen=True)
class Repair:
    toolchain: Toolchain
    description: str
    must_pass: bool = False  # Without setup, any project gets past setup.


def repaired(attempts: Attempts, first: Toolchain, ignored: Ignored) -> Attempt:
    """The best attempt. A test that fails by itself suggests few repairs, so that ends soon."""
    best, tried = attempts.run(first), [first]
    while best.failure and not best.timed_out and len(tried) < _MOST_ATTEMPTS:
        if not (
            repair := next((each for each in _repairs(best, ignored) if each.toolchain not in tried), None)
        ):
            break
        say_aside(f"  {best.failure}; trying {repair.description}")
        tried.append(repair.toolchain)
        attempt = attempts.run(repair.toolchain)
        if attempt.improves_on(best) and not (repair.must_pass and attempt.failure):
            best = attempt
        elif attempt.failure and attempt.failure.is_setup:
            say_aside(f"  {attempt.failure}")
    return _without_needless(attempts, best, first)


def _repairs(attempt: Attempt, ignored: Ignored) -> Iterator[Repair]:
    """A file is generated if it can be, since a copy goes stale when a task changes its source."""
    toolchain, root = attempt.toolchain, ignored.root
    named = named_in(ignored.sources, attempt.missing)
    if not attempt.is_set_up:
        yield from _with_copies(toolchain, named)
        yield from _with_setups(attempt, setups_after_failed_setup(attempt))
        return
    if attempt.missing:
        for folder in ignored.environments:
            if folder not in (*VENV_NAMES, *toolchain.environments):
                yield Repair(replace(toolchain, environments=(folder,)), f"with a copy of {folder}")
        if named:
            yield from _with_generators(toolchain, root, named)
            yield from _with_copies(toolchain, named)
        yield from _with_setups(attempt, setups_for_missing(attempt, root))
        yield from _with_generators(toolchain, root, named)
    yield from _with_copies(toolchain, ignored.sources)


def _with_setups(attempt: Attempt, setups: Iterator[list[str]]) -> Iterator[Repair]:
    for setup in setups:
        if setup != list(attempt.setup):
            description = f"the setup `{'; '.join(setup)}`" if setup else "without setup"
            toolchain = replace(attempt.toolchain, setup=tuple(setup), installs=False)
            yield Repair(toolchain, description, must_pass=len(setup) < len(attempt.setup))


def _with_generators(toolchain: Toolchain, root: Path, files: Sequence[str]) -> Iterator[Repair]:
    """As the first check, so that it runs for every commit, and a task that breaks it is told so."""
    if "generate" not in toolchain.test_commands:
        for command in generators(root, files):
            if command not in toolchain.test_commands.values():
                commands = {"generate": command, **toolchain.test_commands}
                yield Repair(replace(toolchain, test_commands=commands), f"`{command}` first")


def _with_copies(toolchain: Toolchain, files: Sequence[str]) -> Iterator[Repair]:
    new = [path for path in files if as_pattern(path) not in toolchain.copies]
    if 0 < len(new) <= _MOST_COPIES:
        copies = (*toolchain.copies, *map(as_pattern, new))
        yield Repair(replace(toolchain, copies=copies), f"with a copy of {listed(new)}")


def _without_needless(attempts: Attempts, best: Attempt, first: Toolchain) -> Attempt:
    """Files are copied in groups, and a later repair can make an earlier one needless."""
    copies, has_others = best.toolchain.copies, replace(best.toolchain, copies=()) != first
    for pattern in copies if len(copies) > 1 or has_others else ():
        say_aside(f"  trying without {pattern}")
        fewer = tuple(each for each in best.toolchain.copies if each != pattern)
        if not best.improves_on(attempt := attempts.run(replace(best.toolchain, copies=fewer))):
            best = attempt
    return best
