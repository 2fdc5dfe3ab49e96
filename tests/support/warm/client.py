"""Used like `python -m`:  client.py SOCKET MODULE [ARGUMENT]...

It imports only what is built into Python: `socket` and `signal` would slow each start.
"""

import _signal
import _socket
import marshal
import os
import sys

FORWARDED = (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM)


def open_files():
    found = []
    for fd in map(int, os.listdir("/dev/fd")):
        try:
            os.fstat(fd)
        except OSError:
            continue  # The listing itself used this descriptor.
        found.append(fd)
    return found


def forward(server, number):
    try:
        server.send(bytes([number]))
    except OSError:
        return  # The fork has just ended.


def exit_code(server):
    """It returns only when the fork is gone."""
    code = None
    try:
        while reply := server.recv(16):
            code = int(reply)
    except ConnectionResetError:
        pass  # It has left a forwarded signal unread.
    return code


def main(address, *argv):
    fds = open_files()
    request = marshal.dumps((argv, os.getcwdb(), dict(os.environb), os.umask(0), fds))
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(address)
    except OSError:  # In a sandbox, the server is out of reach.
        os.execv(sys.executable, [sys.executable, "-P", "-m", *argv])
    packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    server.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    server.sendall(request)
    for fd in fds:
        if fd > 2:  # A lock must be free as soon as the fork lets go of it.
            os.close(fd)

    for number in FORWARDED:
        _signal.signal(number, lambda number, _: forward(server, number))
    code = exit_code(server)
    if code is None:  # A signal has ended the fork.
        os.kill(os.getpid(), _signal.SIGKILL)
    os._exit(code)


main(*sys.argv[1:])
