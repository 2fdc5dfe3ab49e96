"""All that can happen in a batch, with one file for each source of events.

The journal stores these for good. So nothing is removed or renamed, and a new field has a default.
"""

# ruff: noqa: F403, F405

from typing import Annotated, get_args

from pydantic import Field

from taskplane.batch.events.base import *
from taskplane.batch.events.decisions import *
from taskplane.batch.events.hosts import *
from taskplane.batch.events.moves import *
from taskplane.batch.events.outcomes import *
from taskplane.batch.events.parts import *
from taskplane.batch.events.reports import *
from taskplane.batch.events.requests import *

Event = Annotated[
    RequestEvent | DecisionEvent | ConductorEvent | LaneReport | HostEvent | EngineEvent,
    Field(discriminator="type"),
]

# A reader takes the model that it needs, as the schema of all takes long to build.
MODELS_BY_TYPE: dict[str, type[Event]] = {
    model.model_fields["type"].default: model for model in get_args(get_args(Event)[0])
}
