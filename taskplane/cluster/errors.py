"""The ways in which a cluster can be out of reach."""

from taskplane.errors import UserError


class HeadLost(UserError):
    pass


class TokenRefused(HeadLost):
    pass


class NoAnswer(UserError):
    """From a node that may yet give one."""


class NodeLost(UserError):
    pass
