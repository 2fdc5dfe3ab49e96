"""`taskplane orch-integrate`."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json
from taskplane.text import counted, listed


def orch_integrate(
    branch: Annotated[
        str | None, typer.Argument(help="An orch branch. Default: the latest.", show_default=False)
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Make a merge commit if your branch has moved.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Allow a branch other than the batch's base.")
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Bring a batch's work into your branch, and delete its orch branch."""
    from taskplane.cli.session import Session
    from taskplane.engine.delivery import find_delivery

    workspace = current_workspace()
    delivery = find_delivery(workspace, branch)
    into = delivery.integrate(merge=merge, force=force)
    if delivery.batch:
        Session(workspace, delivery.batch.id).await_rest()
    landed, missing = delivery.tasks(landed=True), delivery.tasks(landed=False)
    if as_json:
        say_json({"branch": delivery.branch, "into": into, "landed": landed, "missing": missing})
        return
    say(
        f"Integrated {delivery.branch} into {into}"
        + (f": {counted(len(landed), 'task')}." if landed else ".")
    )
    if missing:
        say(f"Not included: {listed(missing)}. `taskplane orch all` runs what is still pending.")
