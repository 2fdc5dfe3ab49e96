"""What each real CLI says when its provider cannot be reached."""

import pytest
from agents.real_clis.setups import all_setups


@pytest.mark.parametrize("setup", all_setups(), ids=lambda setup: setup.name)
def test_a_provider_that_is_out_of_reach_is_named_as_the_fault(lane, server):
    lane.env["CLAUDE_CODE_MAX_RETRIES"] = "1"  # Or it takes three minutes.

    with server.offline():
        assert lane.run().failure.fault == "network"
