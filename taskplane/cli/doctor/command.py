"""`taskplane doctor`, which reports what is installed and whether a batch could run."""

from contextlib import closing
from typing import Annotated

import typer

from taskplane.cli.context import say, say_json, warn
from taskplane.cli.doctor.installation import basic_checks
from taskplane.cli.doctor.overnight import overnight_checks
from taskplane.cli.doctor.results import checks_json, conclude
from taskplane.cli.options import AgentName, AllowRedBase, AsJson, ClusterAddress, NoSandbox, Targets, flag
from taskplane.core.events import Overrides
from taskplane.util.errors import Problem, UserError

Overnight = Annotated[
    bool,
    flag(
        "--overnight",
        "Say whether a batch will run unattended: check the logins and the settings, "
        "and run setup and verification once in a scratch lane.",
    ),
]


def doctor(
    targets: Targets = None,
    overnight: Overnight = False,
    agent: AgentName = None,
    cluster: ClusterAddress = None,
    allow_red_base: AllowRedBase = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Check the tools, the repository, the config and the tasks.

    It exits with 1 if a check fails. Without --overnight, it runs nothing that the project's config names.

    Targets, --agent and --allow-red-base are for --overnight.
    """
    if (targets or agent or allow_red_base) and not overnight:
        message = "targets, --agent and --allow-red-base need --overnight"
        raise UserError(message, hint="add it, or leave them out")
    warnings: list[Problem] = []
    flags = Overrides(agent=agent, cluster=cluster, allow_red_base=allow_red_base or None)
    if overnight:
        results = overnight_checks(warnings, targets or ["all"], flags)
    else:
        results = basic_checks(warnings, cluster)
    checks, warned = [], 0
    with closing(results):  # Closing the generator removes the scratch lane, even after Ctrl-C.
        for result in results:
            check = result.redact()
            checks.append(check)
            if not as_json:
                warn(warnings[warned:])
                warned = len(warnings)
                say("\n".join(check.lines()))
    verdict, sentence = conclude(checks)
    if as_json:
        say_json(checks_json(checks, warnings, overnight=overnight))
    elif overnight:
        say(f"\n{sentence}")
    if verdict == "no":
        raise typer.Exit(1)
