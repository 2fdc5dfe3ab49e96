"""Reserves a block of ten ports for each lane and clean room on this machine."""

import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from taskplane.util.errors import UserError

_PORTS_PER_BLOCK = 10
# The blocks lie below the ephemeral ports. Binding the port after a block marks the block as taken.
_BLOCKS = range(20_000, 32_000, 20)


@contextmanager
def reserve_ports(slot: str) -> Iterator[int]:
    """Reserve a free block and yield its first port. The system releases the block if this process dies."""
    first = zlib.crc32(slot.encode()) % len(_BLOCKS)
    for port in (*_BLOCKS[first:], *_BLOCKS[:first]):
        with socket.socket() as marker:
            end = port + _PORTS_PER_BLOCK
            if _try_bind(marker, end) and all(map(_is_free, range(port, end))):
                yield port
                return
    raise UserError(f"no ten ports are free between {_BLOCKS.start} and {_BLOCKS.stop}")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return _try_bind(probe, port)


def _try_bind(endpoint: socket.socket, port: int) -> bool:
    try:
        endpoint.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True
