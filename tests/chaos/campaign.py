"""Batch after batch, each in a new project, until enough has been killed."""

import shutil
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from random import Random

from chaos.attendant import Attendant
from chaos.checks import CHECKS, Evidence
from chaos.diary import calls_in, read_diary
from chaos.killer import Killer


@dataclass
class Tally:
    batches: int = 0
    tasks: int = 0
    early_starts: int = 0
    reboots: int = 0
    seconds: float = 0
    kills: Counter = field(default_factory=Counter)
    commands: Counter = field(default_factory=Counter)
    calls: list = field(default_factory=list)
    violations: list = field(default_factory=list)


def campaign(scratch, workload, seed, kills, size=8):
    """Yields the tally after each batch. A batch with a violation is the last, and keeps its folder.

    The seed sets the workloads and the killer's dice; what a kill meets depends on timing too.
    """
    tally, start = Tally(), time.monotonic()
    for number in count(1):
        folder = scratch / f"batch-{number}"
        project, tasks = workload(folder, random := Random(f"{seed}.{number}"), size)
        try:
            _batch(project, tasks, random, kills - tally.kills.total(), tally)
        finally:
            project.close()
        tally.batches, tally.seconds = number, time.monotonic() - start
        yield tally
        if tally.violations:
            return
        shutil.rmtree(folder)
        if tally.kills.total() >= kills:
            return


def _batch(project, tasks, random, kills, tally):
    checkout = project.checkout()
    killer = Killer(project, Random(random.random()), kills)
    attendant = Attendant(project, random, killer)
    try:
        with killer.at_large():
            attendant.see_through()
        evidence = Evidence(project, tasks, checkout)
        tally.early_starts += sum(bool(event.get("buildsOn")) for event in evidence.events)
        tally.violations += [violation for check in CHECKS for violation in check(evidence)]
    except AssertionError as violation:
        tally.violations.append(str(violation))
    tally.tasks += len(tasks)
    tally.kills += killer.kills
    tally.reboots += killer.reboots
    tally.commands += attendant.commands
    tally.calls += calls_in(read_diary(project))
