from typing import get_args

import pytest

from taskplane.agents.adapters.base import SHELL, Adapter
from taskplane.agents.adapters.registry import adapter_for
from taskplane.settings.models.agents import AgentProtocol

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("protocol", [*get_args(AgentProtocol), SHELL])
def test_every_protocol_that_a_config_may_name_has_its_adapter(protocol):
    assert adapter_for(protocol).converse is not Adapter.converse
