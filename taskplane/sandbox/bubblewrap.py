"""The bubblewrap back end, which builds the policy from mounts in a user namespace."""

import os
import shutil

from taskplane.sandbox.policy import Policy, accelerators

_SYSTEM_PROGRAM = "/usr/bin/bwrap"  # Ubuntu's AppArmor profile allows namespaces by this path.


def program() -> str | None:
    return shutil.which(_SYSTEM_PROGRAM) or shutil.which("bwrap")


def launcher(policy: Policy) -> list[str]:
    arguments = [program() or "bwrap", "--unshare-user-try", "--cap-drop", "ALL"]
    if not policy.keeps_processes:  # Then `pkill` cannot reach the user's processes, or another lane's.
        arguments.append("--unshare-pid")
    emptied = []
    for path, access in policy.rules.items():
        name = str(path)
        match access:
            case "read":
                arguments += ["--ro-bind-try", name, name]  # Another lane may remove a path meanwhile.
            case "write":
                arguments += ["--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", name, name]
            case "private":
                arguments += ["--bind", str(policy.temp), name]
            case "hidden" if path.is_dir():
                arguments += ["--tmpfs", name]
                emptied.append(name)
            case "hidden":  # It reads as empty. Several tools stop at a settings file that they cannot open.
                arguments += ["--dev-bind", os.devnull, name]
        if name == "/":
            arguments += ["--proc", "/proc", "--dev", "/dev"]
    for device in map(str, accelerators()):
        arguments += ["--dev-bind-try", device, device]
    for name in emptied:  # Otherwise a write there would seem to work, and be lost.
        arguments += ["--remount-ro", name]
    return [*arguments, "--"]
