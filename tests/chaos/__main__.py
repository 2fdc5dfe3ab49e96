"""`make chaos`: runs a campaign, and prints its figures."""

import argparse
import random
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from chaos.campaign import campaign
from chaos.workload import WORKLOADS


def main():
    parser = argparse.ArgumentParser(prog="chaos")
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--workload", choices=WORKLOADS, default="repository")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the batch is ended too.
    scratch = Path(tempfile.mkdtemp(prefix="taskplane-chaos-")).resolve()
    print(f"Seed {options.seed}, in {scratch}", flush=True)
    for tally in campaign(scratch, WORKLOADS[options.workload], options.seed, options.kills):
        print(f"Batch {tally.batches}: {tally.kills.total()} kills so far, {tally.seconds:.0f} s", flush=True)
    print(_figures(tally))
    if tally.violations:
        sys.exit("\n".join(["Violations:", *tally.violations, f"The batch is kept in {scratch}"]))
    scratch.rmdir()
    print("Nothing was lost or redone.")


def _figures(tally):
    cut, idle = sum(call.was_cut_short for call in tally.calls), sum(call.was_idle for call in tally.calls)
    return (
        f"Kills:       {_split(tally.kills)}; {tally.reboots} times all at once\n"
        f"Batches:     {tally.batches}, with {tally.tasks} tasks\n"
        f"Early:       {tally.early_starts} attempts started on work that had not landed\n"
        f"Calls:       {_split(Counter(call.role for call in tally.calls))}\n"
        f"Extra calls: {cut} were cut short, and {idle} found nothing left to do\n"
        f"Mistakes:    {sum('errs' in call.verbs for call in tally.calls)} calls made one or more with git\n"
        f"Commands:    {_split(tally.commands)}\n"
        f"Time:        {tally.seconds:.0f} s"
    )


def _split(counts):
    return f"{counts.total()} ({', '.join(f'{name} {number}' for name, number in counts.most_common())})"


main()
