"""Where the sandbox's settings come from: the user's preferences and environment, and never a project."""

import os
from collections.abc import Mapping
from typing import get_args

from taskplane.sandbox.names import WantedBackend
from taskplane.settings.files.layer import Origin, SettingEntry, SettingsLayer
from taskplane.settings.models.known_keys import SANDBOX, Key, dotted
from taskplane.util.errors import Problem, UserError

SANDBOX_VARIABLE, WRITABLE_VARIABLE = "TASKPLANE_SANDBOX", "TASKPLANE_SANDBOX_WRITABLE"


def drop_sandbox_keys(layer: SettingsLayer) -> list[Problem]:
    """Remove the sandbox's keys from a project's file, which any committer can write, and say so."""
    dropped = {key: layer.entries.pop(key) for key in list(layer.entries) if key[:1] == SANDBOX}
    return [
        entry.origin.problem(f"{dotted(key)} is ignored; only you can set it, with `taskplane config --user`")
        for key, entry in dropped.items()
        if entry.value != {}
    ]


def sandbox_entries_from_environment(entries: Mapping[Key, SettingEntry]) -> dict[Key, SettingEntry]:
    """Return what the variables change in `entries`."""
    found: dict[Key, SettingEntry] = {}
    backends = get_args(WantedBackend)
    if mode := os.environ.get(SANDBOX_VARIABLE, "").strip().lower():
        if mode not in ("on", "off", *backends):
            raise UserError(
                f"${SANDBOX_VARIABLE} must be one of on, off, {', '.join(backends)}; found {mode}"
            )
        origin = Origin(f"${SANDBOX_VARIABLE}")
        found[*SANDBOX, "enabled"] = SettingEntry(mode != "off", origin)
        if mode in backends:
            found[*SANDBOX, "backend"] = SettingEntry(mode, origin)
    if paths := list(filter(None, os.environ.get(WRITABLE_VARIABLE, "").split(":"))):
        key = (*SANDBOX, "writable")
        preferred = (entries[key].value if key in entries else None) or []
        if isinstance(preferred, list):  # Anything else is reported as an error in the preferences.
            found[key] = SettingEntry([*preferred, *paths], Origin(f"${WRITABLE_VARIABLE}"))
    return found
