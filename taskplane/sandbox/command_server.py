"""A script that stays in a sandbox and runs commands there, one at a time. Its stdin is a socket.

A request is its size with three open files, and then the arguments and the environment. The answers are a
line with the command's process ID, and a line with its exit code. The script runs without site-packages.
"""

import marshal
import os
import select
import socket
import subprocess

SIZE_BYTES = 4
_IDLE_SECONDS = 10


def main() -> None:
    client = socket.socket(fileno=0)
    while select.select([client], [], [], _IDLE_SECONDS)[0]:
        size, streams, _, _ = socket.recv_fds(client, SIZE_BYTES, 3)
        if not size:
            return
        argv, environment = marshal.loads(client.recv(int.from_bytes(size), socket.MSG_WAITALL))
        stdin, stdout, stderr = streams
        process = subprocess.Popen(
            argv, env=environment, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
        for stream in streams:
            os.close(stream)
        client.sendall(b"%d\n" % process.pid)
        client.sendall(b"%d\n" % process.wait())


if __name__ == "__main__":
    main()
