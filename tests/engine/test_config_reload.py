import json

import pytest
from support.simulation import Simulation, task

from taskplane.core.state.batch import BatchState
from taskplane.engine.config_reload import config_change_event
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("before", "after", "news"), [("", "head:6379", "trouble_seen"), ("head:6379", "", "config_edited")]
)
def test_a_workers_agent_must_be_here_only_if_the_batch_began_here(
    tmp_path, monkeypatch, before, after, news
):
    monkeypatch.setenv("HOME", str(tmp_path))
    start = Simulation(task("A-1")).journal[0]
    batch = BatchState(
        start.model_copy(update={"config": Config.model_validate({"cluster": {"address": before}})})
    )
    edited = {
        "agents": {"here": {"command": ["sh"]}, "elsewhere": {"command": ["only-on-the-nodes"]}},
        "defaultAgent": "here",
        "taskRunner": {"worker": {"agent": "elsewhere"}},
        "cluster": {"address": after},
    }
    for folder in (".git", ".pi"):
        (tmp_path / folder).mkdir()
    (tmp_path / ".pi/taskplane-config.json").write_text(json.dumps(edited))

    assert config_change_event(Workspace(tmp_path), batch).type == news
