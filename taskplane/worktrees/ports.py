"""Blocks of ten ports, each with one user on this machine."""

import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from taskplane.util.errors import UserError

PORTS_PER_BLOCK = 10
# Below the ports that systems give to outgoing connections. The port after each block marks it as taken.
_BLOCKS = range(20_000, 32_000, 20)


@contextmanager
def reserve_ports(slot: str) -> Iterator[int]:
    """The first port of a free block. The system lets go of it when this process ends."""
    first = zlib.crc32(slot.encode()) % len(_BLOCKS)
    for port in (*_BLOCKS[first:], *_BLOCKS[:first]):
        with socket.socket() as mark:
            if _binds(mark, port + PORTS_PER_BLOCK) and all(
                map(_is_free, range(port, port + PORTS_PER_BLOCK))
            ):
                yield port
                return
    raise UserError(f"no ten ports are free between {_BLOCKS.start} and {_BLOCKS.stop}")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return _binds(probe, port)


def _binds(endpoint: socket.socket, port: int) -> bool:
    try:
        endpoint.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
