"""A script that stays in a sandbox and runs commands there, one at a time. Its stdin is a socket.

A request is its size with three open files, and then the arguments and the environment. The answers are a
line with the command's process ID, and a line with its exit code. The script runs without site-packages.
"""

import marshal
import os
import select
import signal
import socket

SIZE_BYTES = 4
_IDLE_SECONDS = 10


def main() -> None:
    client = socket.socket(fileno=0)
    while select.select([client], [], [], _IDLE_SECONDS)[0]:
        size, streams, _, _ = socket.recv_fds(client, SIZE_BYTES, 3)
        if not size:
            return
        argv, environment = marshal.loads(client.recv(int.from_bytes(size), socket.MSG_WAITALL))
        client.sendall(b"%d\n" % (pid := _spawn(argv, environment, streams)))
        client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _spawn(argv: list[str], environment: dict[str, str], streams: list[int]) -> int:
    """Start the command in a process group of its own. `subprocess` is slower, and this runs often."""
    for stream in streams:
        os.set_inheritable(stream, False)
    actions = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    pid = os.posix_spawn(
        argv[0], argv, environment, file_actions=actions, setpgroup=0, setsigdef=ignored_by_python
    )
    for stream in streams:
        os.close(stream)
    return pid


if __name__ == "__main__":
    main()
