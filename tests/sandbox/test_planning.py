"""What only a planning run starts: its agents, diagnostics and extensions."""

import json

from support import fixtures
from support.autopilot_project import analysis, answering
from support.crossrepo_project import child
from support.reach import install_reach, recorded

autopilot, crossrepo = fixtures.autopilot, fixtures.crossrepo


def test_an_analyst_and_a_type_checker_are_confined(autopilot, backend):
    autopilot.env["TASKPLANE_SANDBOX"] = backend
    install_reach(autopilot)
    autopilot.write("mypy.ini", "[mypy]\n")
    autopilot.write("app.py", "")
    autopilot.program("mypy", "reach mypy")
    autopilot.says("analyst", "intake", f"reach analyst; {answering(analysis())}")
    autopilot.commit()

    autopilot.autopilot("--skip-validation")

    assert recorded(autopilot, "ran") == {"analyst", "mypy"}
    assert recorded(autopilot, "reached") == set()


def test_an_extension_is_confined(crossrepo, backend):
    crossrepo.env["TASKPLANE_SANDBOX"] = backend
    install_reach(crossrepo)
    config = crossrepo.root / ".pi/taskplane-config.json"
    extensions = {"look": {"at": "post-test", "command": "reach extension"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"extensions": extensions}))
    crossrepo.has_children(child("api"), contracts=[])

    crossrepo.hands_off()

    assert recorded(crossrepo, "ran") == {"extension"}
    assert recorded(crossrepo, "reached") == set()
