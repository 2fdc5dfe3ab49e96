"""The tmux commands that set up the key bindings and the status line of Taskplane's sessions.

The server may be the user's own, so every option is set on our session, window or pane, and the bindings are
in key tables that no other session uses. No binding ends a pane.
"""

from collections.abc import Sequence

TmuxCommand = Sequence[str]

NOTICE_OPTION = "@notice"  # The status line shows this session option.
TILED_OPTION = "@tiled"  # This option is set on a session that shows the tiled view.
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
        # The tiled view closes when its client leaves, so there these keys only change the pane.
        "(": f"if-shell -F '#{{{TILED_OPTION}}}' 'select-pane -Z -t :.-' 'switch-client -p'",
        ")": f"if-shell -F '#{{{TILED_OPTION}}}' 'select-pane -Z -t :.+' 'switch-client -n'",
        **{arrow: f"select-pane -Z -{arrow[0]}" for arrow in ("Up", "Down", "Left", "Right")},
    },
}
_PREFIXES_MARKER = "prefixes"
PREFIXES_FORMAT = _PREFIXES_MARKER + " #{prefix} #{prefix2}"
UNBIND_UNUSED_KEYS: TmuxCommand = [  # Removes the key tables if no session uses them.
    "if-shell",
    "-F",
    "#{==:#{S:#{?#{==:#{key-table}," + _TABLE + "},used,}},}",
    " ; ".join(f"unbind-key -q -a -T {table}" for table in _KEYS),
]


def parse_prefix_keys(printed: str) -> list[str]:
    """Parse tmux's expansion of `PREFIXES_FORMAT`. Return no keys if tmux printed something else."""
    marker, *keys = printed.split(" ")
    if marker != _PREFIXES_MARKER:
        return []
    return [key for key in keys if key and key != "None"] or ["C-b"]


def lock_session(session: str, title: str) -> list[TmuxCommand]:
    """Disable the server's key bindings in a session, by giving it no prefix and its own key table."""
    options = {"destroy-unattached": "off", "prefix": "None", "prefix2": "None", "key-table": _TABLE}
    return [*_set_options(f"={session}:", options), *lock_pane(f"={session}:", title)]


def lock_pane(target: str, title: str) -> list[TmuxCommand]:
    """Give a pane its title, and stop typed or pasted text from reaching its program."""
    return [
        ["select-pane", "-d", "-t", target],
        ["select-pane", "-T", title, "-t", target],
        *_set_options(target, {"remain-on-exit": "off", "allow-set-title": "on"}, "-pq"),
    ]


def configure_session(session: str, prefixes: Sequence[str], *, mouse: bool) -> list[TmuxCommand]:
    options = {
        "@prefix": prefixes[0].replace("C-", "Ctrl-").replace("M-", "Alt-").replace("#", "##"),
        "status": "on",
        "status-format[0]": _status_line(),
    }
    return [
        *(["bind-key", "-T", _TABLE, key, f"switch-client -T {_PREFIX_TABLE}"] for key in prefixes),
        *(["bind-key", "-T", table, *pair] for table, keys in _KEYS.items() for pair in keys.items()),
        *_set_options(f"={session}:", options | ({"mouse": "on"} if mouse else {})),
    ]


def label_tiles(target: str) -> list[TmuxCommand]:
    label = "#[bold]#{?pane_active,#[reverse],} #{pane_title} #[default]"
    return _set_options(target, {"pane-border-status": "top", "pane-border-format": label}, "-w")


def _status_line() -> str:
    """Show the notice and the pane's title, truncated so that the hint on how to detach always fits."""
    # Inside another tmux, the outer one may take the first press. A second press does no harm.
    prefix = "#{@prefix}#{?#{m/r:^(tmux|screen),#{client_termname}}, #{@prefix},}"
    more = "#{?client_last_session, · L back,}#{?#{!=:#{window_panes},1}, · z zoom,}"
    more = "#{?#{e|>=:#{client_width},60}," + more + ",}"
    keys = "#{?pane_in_mode,q ends scrolling," + prefix + " d detach" + more + "}"
    width = "#{e|-:#{client_width},#{e|+:#{w:" + keys + "},5}}"
    # To tmux a length of 0 means no limit, and a negative one keeps the end.
    title = "#{?#{e|>:" + width + ",0},#{=/" + width + "/…:#{" + NOTICE_OPTION + "}#{pane_title}},}"
    return "#[align=left bold] " + title + "#[default]#[align=right]" + keys + " "


def _set_options(target: str, options: dict[str, str], *flags: str) -> list[TmuxCommand]:
    return [["set-option", *flags, "-t", target, name, value] for name, value in options.items()]
