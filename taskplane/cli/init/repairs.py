"""Changes a toolchain until its checks pass in a clean room, and keeps only the changes that help."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.cli.context import say_aside
from taskplane.cli.init.ignored_files import IgnoredFiles, as_pattern, paths_mentioned_in
from taskplane.cli.init.setup_candidates import setups_after_failed_setup, setups_for_missing
from taskplane.cli.init.trial_runs import TrialRun, TrialRunner
from taskplane.settings.detection.commands import VENV_NAMES, generator_commands
from taskplane.settings.detection.starter_config import Toolchain
from taskplane.util.text import listed

_MAX_RUNS = 10
_MAX_COPIES = 6  # Each copy costs a run of the checks, to see whether it is needed.


@dataclass(frozen=True)
class ToolchainRepair:
    """A changed toolchain to try."""

    toolchain: Toolchain
    description: str
    must_pass: bool = False  # Set if setup was removed, since getting past setup then proves nothing.


def run_with_repairs(runner: TrialRunner, detected: Toolchain, ignored: IgnoredFiles) -> TrialRun:
    """Try repairs in turn and return the best run. A real test failure suggests few, so it ends soon."""
    best, tried = runner.run(detected), [detected]
    while best.failure and not best.timed_out and len(tried) < _MAX_RUNS:
        untried = (repair for repair in _repairs(best, ignored) if repair.toolchain not in tried)
        if not (repair := next(untried, None)):
            break
        say_aside(f"  {best.failure}; trying {repair.description}")
        tried.append(repair.toolchain)
        run = runner.run(repair.toolchain)
        if run.improves_on(best) and not (repair.must_pass and run.failure):
            best = run
        elif run.failure and run.failure.is_setup:
            say_aside(f"  {run.failure}")
    return _drop_needless_copies(runner, best, detected)


def _repairs(run: TrialRun, ignored: IgnoredFiles) -> Iterator[ToolchainRepair]:
    """Yield repairs, the best first. Generating a file beats copying it, since a copy can go stale."""
    toolchain, root = run.toolchain, ignored.root
    named = paths_mentioned_in(ignored.sources, run.missing)
    if not run.is_set_up:
        yield from _with_copies(toolchain, named)
        yield from _with_setups(run, setups_after_failed_setup(run))
        return
    if run.missing:
        for folder in ignored.environments:
            if folder not in (*VENV_NAMES, *toolchain.environments):
                yield ToolchainRepair(replace(toolchain, environments=(folder,)), f"with a copy of {folder}")
        if named:
            yield from _with_generators(toolchain, root, named)
            yield from _with_copies(toolchain, named)
        yield from _with_setups(run, setups_for_missing(run, root))
        yield from _with_generators(toolchain, root, named)
    yield from _with_copies(toolchain, ignored.sources)


def _with_setups(run: TrialRun, setups: Iterator[list[str]]) -> Iterator[ToolchainRepair]:
    for setup in setups:
        if setup != list(run.setup):
            description = f"the setup `{'; '.join(setup)}`" if setup else "without setup"
            toolchain = replace(run.toolchain, setup=tuple(setup), installs=False)
            yield ToolchainRepair(toolchain, description, must_pass=len(setup) < len(run.setup))


def _with_generators(toolchain: Toolchain, root: Path, files: Sequence[str]) -> Iterator[ToolchainRepair]:
    """Run a generator as the first check, so that it runs for every commit and can fail a task."""
    if "generate" not in toolchain.test_commands:
        for command in generator_commands(root, files):
            if command not in toolchain.test_commands.values():
                commands = {"generate": command, **toolchain.test_commands}
                yield ToolchainRepair(replace(toolchain, test_commands=commands), f"`{command}` first")


def _with_copies(toolchain: Toolchain, files: Sequence[str]) -> Iterator[ToolchainRepair]:
    new = [path for path in files if as_pattern(path) not in toolchain.copies]
    if 0 < len(new) <= _MAX_COPIES:
        copies = (*toolchain.copies, *map(as_pattern, new))
        yield ToolchainRepair(replace(toolchain, copies=copies), f"with a copy of {listed(new)}")


def _drop_needless_copies(runner: TrialRunner, best: TrialRun, detected: Toolchain) -> TrialRun:
    """Drop needless copies. Files are copied in groups, and a later repair can replace an earlier one."""
    copies, has_other_repairs = best.toolchain.copies, replace(best.toolchain, copies=()) != detected
    if len(copies) == 1 and not has_other_repairs:
        return best
    for pattern in copies:
        say_aside(f"  trying without {pattern}")
        fewer = tuple(other for other in best.toolchain.copies if other != pattern)
        run = runner.run(replace(best.toolchain, copies=fewer))
        if not best.improves_on(run):
            best = run
    return best
