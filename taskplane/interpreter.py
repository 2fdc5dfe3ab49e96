"""The command lines that start Taskplane's own processes."""

import sys

# With -P, no file in the user's project can shadow one of our modules.
# Most tests replace this with a program that forks a Python which has imported everything already.
LAUNCHER: tuple[str, ...] = (sys.executable, "-P", "-m")


def module_command(module: str, *arguments: str) -> list[str]:
    return [*LAUNCHER, module, *arguments]
