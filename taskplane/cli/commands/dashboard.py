"""`taskplane dashboard`."""

from typing import Annotated

import typer

from taskplane.cli.context import Directory, current_workspace, say, say_aside


def dashboard(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help="The port; 0 picks a free one. Default: 8099, if it is free."
        ),
    ] = None,
    no_open: Annotated[
        bool, typer.Option("--no-open", help="Only print the address, and open no browser.")
    ] = False,
    _directory: Directory = None,
) -> None:
    """Show this project's batches in the browser, until Ctrl-C."""
    from taskplane.dashboard.server import Server  # noqa: PLC0415

    server = Server(current_workspace(), port)
    say(server.url)
    say_aside("Whoever has this link can steer the batch. Ctrl-C ends the dashboard, and the batch goes on.")
    if not no_open:
        server.open_browser()
    server.serve()
