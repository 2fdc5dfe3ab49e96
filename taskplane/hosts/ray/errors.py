"""The errors for a cluster or a node that cannot be reached."""

from taskplane.util.errors import UserError


class ClusterUnreachable(UserError):
    """The head or a node cannot be reached."""


class HeadLost(ClusterUnreachable):
    """The cluster's head cannot be reached."""


class TokenRefused(HeadLost):
    """The head does not accept this machine's authentication token."""


class NodeSilent(ClusterUnreachable):
    """A node does not answer, but may still come back."""


class NodeLost(ClusterUnreachable):
    @classmethod
    def of_node(cls, name: str) -> "NodeLost":
        return cls(f"the node {name} has left the cluster")
