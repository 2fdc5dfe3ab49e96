import json
import venv

from support import fixtures
from support.workspace import segments

workspace = fixtures.workspace


def install_editable(environment, project):
    """As pip records it."""
    (site,) = environment.glob("lib/*/site-packages")
    (site / "orders.pth").write_text(f"{project}\n")
    (info := site / "orders-1.dist-info").mkdir()
    (info / "direct_url.json").write_text(
        json.dumps({"url": project.as_uri(), "dir_info": {"editable": True}})
    )


def test_checks_import_an_editable_install_of_another_repository_from_its_merged_tree(workspace):
    workspace.write("api/orders.py", "LIMIT = 1\n")
    workspace.write("web/.gitignore", ".venv\n")
    venv.create(environment := workspace.scratch / "environment", symlinks=True)
    install_editable(environment, workspace.root / "api")
    environment.rename(workspace.root / "web/.venv")
    workspace.define(web={"verify": [".venv/bin/python -Bc 'import orders; assert orders.LIMIT == 1'"]})
    workspace.configure(failure={"maxRetries": 0})
    change = 'if [ "$TASKPLANE_REPO" = api ]; then echo LIMIT = 2 > orders.py; else work; fi; tick_one'
    workspace.task("TP-1", repo="web")
    workspace.task("TP-2", change, steps=segments("api", "web"))

    workspace.finish(code=1)

    assert workspace.statuses() == {"TP-1": "succeeded", "TP-2": "failed"}
    assert "AssertionError" in workspace.about("TP-2")["exitReason"]
