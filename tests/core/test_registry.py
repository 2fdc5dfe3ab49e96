from typing import get_args

import pytest

from taskplane.agents.protocol import SHELL, Adapter
from taskplane.agents.registry import adapter_for
from taskplane.settings.agents import Protocol


@pytest.mark.parametrize("protocol", [*get_args(Protocol), SHELL])
def test_every_protocol_that_a_config_may_name_has_its_adapter(protocol):
    assert adapter_for(protocol).converse is not Adapter.converse
