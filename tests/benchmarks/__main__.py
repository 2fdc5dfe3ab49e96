"""Measure, and print the table. A missed target makes the exit status 1."""

import argparse
import os
import platform
import subprocess
import sys
from functools import partial
from pathlib import Path

from support.cluster import is_isolated

from benchmarks import commands, hops, limits, load, schedules

TESTS = Path(__file__).parents[1]
WITH_RAY = (hops.remote, limits.remote_landings, limits.remote_growth)
GROUPS = {
    each.__name__: each
    for each in (
        hops.hop,
        hops.sandbox,
        hops.large,
        hops.skewed,
        schedules.replay,
        commands.plan,
        commands.status,
        commands.resume,
        load.throughput,
        load.checked,
        load.lanes,
        limits.landings,
        limits.growth,
        *WITH_RAY,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; default: all")
parser.add_argument(
    "--batches", type=Path, metavar="FILE", help="real batches, in the place of generated ones"
)
given = parser.parse_args()
if unknown := [name for name in given.groups if name not in GROUPS]:
    parser.error(f"{unknown[0]} is none of {', '.join(GROUPS)}")
try:
    GROUPS["replay"] = partial(schedules.replay, given.batches and schedules.read_batches(given.batches))
except (OSError, ValueError) as error:
    parser.error(f"{given.batches} is no list of batches: {error}")

chosen = [GROUPS[name] for name in given.groups or GROUPS]
if {*chosen} & {*WITH_RAY} and not is_isolated():
    isolated = ["sh", TESTS.parent / "scripts/isolated.sh", f"PYTHONPATH={TESTS}"]
    os.execvp("sh", [*isolated, sys.executable, "-m", "benchmarks", *sys.argv[1:]])

tools = (subprocess.check_output(each.split(), text=True).strip() for each in ("git --version", "tmux -V"))
machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
print(f"{machine}; Python {platform.python_version()}, {', '.join(tools)}.\n")
print("| Work | Measured | Beside it | Target |\n|---|---|---|---|", flush=True)
is_met = True
for group in chosen:
    for figure in group():
        print(figure.row(), flush=True)
        is_met &= figure.is_met
sys.exit(not is_met)
