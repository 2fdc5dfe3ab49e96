"""The names of the sandbox's back ends, and what each means for the user."""

from typing import Literal

BackendName = Literal["bubblewrap", "seatbelt", "landlock", "off"]  # From the strongest to the weakest.
WantedBackend = Literal["auto", "bubblewrap", "landlock", "seatbelt"]

BACKEND_DESCRIPTIONS: dict[BackendName, str] = {
    "bubblewrap": "bubblewrap",
    "seatbelt": "seatbelt (macOS), which is untested",
    "landlock": (
        "landlock, which cannot hide file names, protect the agent CLI's own settings or, "
        "before Linux 7.1, hide sockets such as tmux's"
    ),
    "off": "off, so agents and checks can do whatever you can",
}
