from contextlib import closing

import pytest
from support.simulated_project import SimulatedFleet, SimulatedStudio


@pytest.fixture
def project(tmp_path):
    with closing(SimulatedStudio(tmp_path)) as project:
        yield project.prepare()


@pytest.fixture
def fleet(tmp_path):
    with closing(SimulatedFleet(tmp_path)) as fleet:
        yield fleet.prepare()
