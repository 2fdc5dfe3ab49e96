"""The keys and the status line of our sessions.

The server may be the user's, so every option is set on our own session, window or pane, and the keys are
in tables that no other session uses. They hold nothing that ends a pane.
"""

from collections.abc import Sequence

TmuxCommand = Sequence[str]

NOTICE = "@notice"  # A session's option, which its status line shows.
TILED = "@tiled"  # Set on a session of tiles.
_TABLE, _PREFIX_TABLE = "taskplane", "taskplane-prefix"
_KEYS = {
    _TABLE: {
        "PPage": "copy-mode -eu",
        "WheelUpPane": "copy-mode -e -t =",
        "MouseDown1Pane": "select-pane -t =",
        "MouseDrag1Pane": "copy-mode -M",
    },
    _PREFIX_TABLE: {
        "d": "detach-client",
        "[": "copy-mode",
        "PPage": "copy-mode -eu",
        "z": "resize-pane -Z",
        "o": "select-pane -Z -t :.+",
        "L": "switch-client -l",
        # The tiles close when they are left, so there these keys stay among them.
        "(": f"if-shell -F '#{{{TILED}}}' 'select-pane -Z -t :.-' 'switch-client -p'",
        ")": f"if-shell -F '#{{{TILED}}}' 'select-pane -Z -t :.+' 'switch-client -n'",
        **{arrow: f"select-pane -Z -{arrow[0]}" for arrow in ("Up", "Down", "Left", "Right")},
    },
}
_PREFIXES_ARE = "prefixes"
PREFIXES = _PREFIXES_ARE + " #{prefix} #{prefix2}"
DROP_KEYS: TmuxCommand = [  # Once no session needs them.
    "if-shell",
    "-F",
    "#{==:#{S:#{?#{==:#{key-table}," + _TABLE + "},used,}},}",
    " ; ".join(f"unbind-key -q -a -T {table}" for table in _KEYS),
]


def prefix_keys(printed: str) -> list[str]:
    """From what tmux made of `PREFIXES`; none if it printed something else."""
    word, *keys = printed.split(" ")
    return ([key for key in keys if key and key != "None"] or ["C-b"]) if word == _PREFIXES_ARE else []


def guard(session: str, title: str) -> list[TmuxCommand]:
    """With no prefix and a key table of its own, none of the server's bindings applies in a session."""
    options = {"destroy-unattached": "off", "prefix": "None", "prefix2": "None", "key-table": _TABLE}
    return [*_set(f"={session}:", options), *guard_pane(f"={session}:", title)]


def guard_pane(target: str, title: str) -> list[TmuxCommand]:
    """Nothing that is typed or pasted reaches its program."""
    return [
        ["select-pane", "-d", "-t", target],
        ["select-pane", "-T", title, "-t", target],
        *_set(target, {"remain-on-exit": "off", "allow-set-title": "on"}, "-pq"),
    ]


def furnish(session: str, prefixes: Sequence[str], *, mouse: bool) -> list[TmuxCommand]:
    options = {
        "@prefix": prefixes[0].replace("C-", "Ctrl-").replace("M-", "Alt-").replace("#", "##"),
        "status": "on",
        "status-format[0]": _status_line(),
    }
    return [
        *(["bind-key", "-T", _TABLE, key, f"switch-client -T {_PREFIX_TABLE}"] for key in prefixes),
        *(["bind-key", "-T", table, *pair] for table, keys in _KEYS.items() for pair in keys.items()),
        *_set(f"={session}:", options | ({"mouse": "on"} if mouse else {})),
    ]


def label_tiles(target: str) -> list[TmuxCommand]:
    label = "#[bold]#{?pane_active,#[reverse],} #{pane_title} #[default]"
    return _set(target, {"pane-border-status": "top", "pane-border-format": label}, "-w")


def _status_line() -> str:
    """The notice and the pane's title, cut so that the way out always has room."""
    # Inside another tmux the first press may be that one's. If it is not, the second does no harm.
    prefix = "#{@prefix}#{?#{m/r:^(tmux|screen),#{client_termname}}, #{@prefix},}"
    more = "#{?client_last_session, · L back,}#{?#{!=:#{window_panes},1}, · z zoom,}"
    more = "#{?#{e|>=:#{client_width},60}," + more + ",}"
    keys = "#{?pane_in_mode,q ends scrolling," + prefix + " d detach" + more + "}"
    room = "#{e|-:#{client_width},#{e|+:#{w:" + keys + "},5}}"
    # To tmux a length of 0 means no limit, and a negative one keeps the end.
    title = "#{?#{e|>:" + room + ",0},#{=/" + room + "/…:#{" + NOTICE + "}#{pane_title}},}"
    return "#[align=left bold] " + title + "#[default]#[align=right]" + keys + " "


def _set(target: str, options: dict[str, str], *flags: str) -> list[TmuxCommand]:
    return [["set-option", *flags, "-t", target, name, value] for name, value in options.items()]
