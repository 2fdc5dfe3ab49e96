"""The ways in which a cluster can be out of reach."""

from taskplane.util.errors import UserError


class ClusterUnreachable(UserError):
    pass


class HeadLost(ClusterUnreachable):
    pass


class TokenRefused(HeadLost):
    pass


class NodeSilent(ClusterUnreachable):
    """From a node that may yet give one."""


class NodeLost(ClusterUnreachable):
    @classmethod
    def of_node(cls, name: str) -> "NodeLost":
        return cls(f"the node {name} has left the cluster")
