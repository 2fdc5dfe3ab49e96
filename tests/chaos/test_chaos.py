import pytest

from chaos.campaign import campaign
from chaos.workload import WORKLOADS

pytestmark = pytest.mark.real_exec


@pytest.mark.parametrize("workload", WORKLOADS)
def test_random_kills_lose_and_redo_nothing(tmp_path, workload):
    *_, tally = campaign(tmp_path.resolve(), WORKLOADS[workload], seed=1, kills=15, size=4)
    assert not tally.violations
    assert tally.kills.total() >= 15
