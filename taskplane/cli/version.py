"""`taskplane version`."""

import sys
from importlib import metadata

from taskplane.cli.context import AsJson, Directory, say, say_json


def version(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the version of Taskplane."""

    number, python = metadata.version("taskplane"), sys.version.split()[0]
    if as_json:
        say_json({"version": number, "python": python})
    else:
        say(f"taskplane {number} (Python {python})")
