"""The settings of lanes on a Ray cluster."""

from typing import Annotated

from pydantic import Field

from taskplane.model import Model
from taskplane.settings.values import NO_NULL, Amount, OptionalText, PositiveAmount, VariableName

NO_CLUSTER = "local"  # Given this address, Ray would start a cluster of its own.


class Cluster(Model):
    address: OptionalText = Field(
        default="", description="The Ray head, as HOST:PORT. Empty or `local`: workers run on this machine."
    )
    cpus: PositiveAmount = Field(default=1, description="The cores that one lane takes of its node.")
    memory_gb: Amount = Field(default=1, description="The memory that one lane takes of its node, in GiB.")
    resources: dict[str, PositiveAmount] = Field(
        default_factory=dict, description="What else one lane takes, by the names that the nodes declare."
    )
    send_variables: Annotated[tuple[VariableName, ...], NO_NULL] = Field(
        default=(), description="The variables of your environment that are sent to the nodes."
    )
    rejoin_seconds: Amount = Field(
        default=120, description="How long a node has to join a restarted head before it counts as lost."
    )

    def chosen(self, flag: str | None) -> str | None:
        """The address in use, given `--cluster`."""
        address = (self.address if flag is None else flag).strip()
        return address if address.lower() not in ("", NO_CLUSTER) else None
