"""Settings that say how long something is waited for, with the clock in the test's hands."""

from contextlib import nullcontext
from types import SimpleNamespace

import anyio
import pytest
from support import fixtures
from support.simulation import Simulation, task

from taskplane.core.live_settings import live_settings_for
from taskplane.engine.health_monitor import HealthMonitor
from taskplane.hosts.ray import nodes
from taskplane.hosts.ray.errors import NodeLost, NodeSilent
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.run_paths import RunPaths

pytestmark = pytest.mark.quick
project = fixtures.in_process_project


def test_a_workers_call_gets_the_minutes_of_the_failure_section():
    batch = Simulation(task("A-1"), failure={"maxWorkerMinutes": 7}).batch
    assert live_settings_for(batch, batch.work_item("A-1"), wind_down=False).call_minutes == 7


def test_an_edited_config_is_seen_after_each_poll_interval(project, monkeypatch):
    sim, seen = Simulation(task("A-1"), monitoring={"pollInterval": 42}), []
    project.configure({"defaultAgent": "shell", "orchestrator": {"monitoring": {"pollInterval": 7}}})

    async def sleep(seconds):
        seen.append(seconds)
        if seconds != 42:
            raise TimeoutError

    def feed(event):
        seen.append(event.type)
        sim.feed(event)

    monkeypatch.setattr(anyio, "sleep", sleep)
    with pytest.raises(TimeoutError):
        anyio.run(HealthMonitor(sim.batch, RunPaths.of(Workspace(project.root), sim.batch), feed).run)

    assert seen == [42, "config_edited", 7]


@pytest.mark.parametrize(("waited", "verdict"), [(29, NodeSilent), (31, NodeLost)])
def test_a_node_is_lost_only_once_its_time_to_rejoin_is_up(monkeypatch, waited, verdict):
    empty_head = SimpleNamespace(list_nodes=list)
    connection = SimpleNamespace(is_open=True, opened_at=0, driver=lambda: nullcontext(empty_head))
    monkeypatch.setattr(nodes, "ClusterConnection", lambda address: connection)
    monkeypatch.setattr(nodes, "awake", lambda: waited)
    absent = nodes.ClusterNode.model_construct(key="alpha", name="alpha", member="before the restart")

    with pytest.raises(verdict) as raised:
        nodes.ClusterNodes("head", rejoin_seconds=30).find(absent)

    assert raised.type is verdict
