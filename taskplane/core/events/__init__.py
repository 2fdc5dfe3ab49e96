"""Every event that can happen in a run, with one file for each source of events.

The journal keeps events forever, so no field or value is removed or renamed, and a new field needs a default.
"""

# ruff: noqa: F403, F405

from typing import Annotated, get_args

from pydantic import Field

from taskplane.core.events.base import *
from taskplane.core.events.decisions import *
from taskplane.core.events.lane_reports import *
from taskplane.core.events.outcomes import *
from taskplane.core.events.requests import *
from taskplane.core.events.workflow import *

Event = Annotated[
    RequestEvent | DecisionEvent | WorkflowEvent | LaneReport | HostEvent | EngineEvent,
    Field(discriminator="type"),
]

# Readers look up the one model that they need, as the schema of the whole union is slow to build.
MODELS_BY_TYPE: dict[str, type[Event]] = {
    model.model_fields["type"].default: model for model in get_args(get_args(Event)[0])
}
