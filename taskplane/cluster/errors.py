"""The ways in which a cluster can be out of reach."""

from taskplane.errors import UserError


class OutOfReach(UserError):
    pass


class HeadLost(OutOfReach):
    pass


class TokenRefused(HeadLost):
    pass


class NoAnswer(OutOfReach):
    """From a node that may yet give one."""


class NodeLost(OutOfReach):
    @classmethod
    def of_node(cls, name: str) -> "NodeLost":
        return cls(f"the node {name} has left the cluster")
