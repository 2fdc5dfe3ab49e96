"""Measure, and print the table. A missed target makes the exit status 1."""

import argparse
import os
import platform
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import commands, hops, load, schedules

GROUPS = {
    each.__name__: each
    for each in (
        hops.hop,
        hops.large,
        hops.skewed,
        schedules.replay,
        commands.plan,
        commands.status,
        commands.resume,
        load.throughput,
        load.lanes,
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

tools = (subprocess.check_output(each.split(), text=True).strip() for each in ("git --version", "tmux -V"))
machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
print(f"{machine}; Python {platform.python_version()}, {', '.join(tools)}.\n")
print("| Work | Measured | Beside it | Target |\n|---|---|---|---|", flush=True)
is_met = True
for name in given.groups or GROUPS:
    for figure in GROUPS[name]():
        print(figure.row(), flush=True)
        is_met &= figure.is_met
sys.exit(not is_met)
