"""A script that restricts itself with Landlock, and then becomes a command.

    landlock_exec.py own|any [read=PATH | write=PATH]... -- COMMAND [ARGUMENT]...

The first argument says which processes the command may signal. The script runs without site-packages. The
Python libraries for Landlock lack the right that covers sockets, so it makes the three system calls itself.
"""

import ctypes
import os
import signal
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 38, 0x20080522
_MIN_VERSION = 3  # Before it, truncating a file is always allowed.

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_TRUNCATE, _IOCTL_DEVICE, _CONNECT_SOCKET = 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE | _CONNECT_SOCKET
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1 << 0, 1 << 1

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _syscall(*arguments: int | bytes | None) -> int:
    typed = (ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments)
    return _checked(_libc.syscall(*typed))


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, getattr(os, "O_PATH"))  # noqa: B009 (Only Linux has it.)
    except OSError:
        return  # It does not exist, or has just been removed.
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISDIR(mode):
        rights &= _FILE_RIGHTS
    if stat.S_ISSOCK(mode):  # As with a read-only mount, a socket that is granted by name can be used.
        rights |= _CONNECT_SOCKET & _known_rights()
    _syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def _version() -> int:
    return _syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)


def _known_rights() -> int:
    newest = _CONNECT_SOCKET if _version() >= 9 else _IOCTL_DEVICE if _version() >= 5 else _TRUNCATE
    return (newest << 1) - 1


def _restrict(signals: str, grants: list[str]) -> None:
    if _version() < _MIN_VERSION:
        sys.exit("landlock: it needs Linux 6.2 or later")
    everything = _known_rights()
    scopes = _SCOPE_ABSTRACT_SOCKETS | (_SCOPE_SIGNALS if signals == "own" else 0)
    attributes = struct.pack("=QQQ", everything, 0, scopes if _version() >= 6 else 0)
    ruleset = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    _allow(ruleset, "/", _READ_DIR)
    for access, _, path in (grant.partition("=") for grant in grants):
        rights = everything if access == "write" else _READ_FILE | _EXECUTE
        _allow(ruleset, path, rights | (_CONNECT_SOCKET & everything if path.startswith("/run/") else 0))
    for stream in (1, 2):  # `echo >/dev/stderr` opens the log file again.
        if stat.S_ISREG(os.fstat(stream).st_mode):
            _allow(ruleset, f"/proc/self/fd/{stream}", _WRITE_FILE | _TRUNCATE)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _syscall(_RESTRICT_SELF, ruleset, 0)
    # With its capabilities, root could read the environments of other processes.
    _checked(_libc.capset(ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION, 0)), bytes(24)))


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    try:
        _restrict(arguments[0], arguments[1:end])
    except OSError as error:
        sys.exit(f"landlock: {error.strerror}")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(arguments[end + 1], arguments[end + 1 :])
    except OSError as error:
        print(f"{arguments[end + 1]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(sys.argv[1:])
