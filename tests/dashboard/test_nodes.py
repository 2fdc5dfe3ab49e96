"""What the dashboard shows of lanes on nodes."""

from playwright.sync_api import expect
from support.staged import LOST_HEAD, NO_ROOM, StagedBatch

from taskplane.core import events as e


def test_a_task_on_a_node_is_shown_as_of_its_checkpoint(project, page):
    project.commit()
    base = project.git("rev-parse", "HEAD")
    project.write("TP-1/STATUS.md", "- [x] Saved on the node\n")
    project.write("out/new", "From afar\n")
    project.commit()
    checkpoint = project.git("rev-parse", "HEAD")
    project.git("reset", "-q", "--hard", base)
    run = StagedBatch(project)
    with run.engine:
        run.feed(e.BranchesMoved(tips={".": base}))
        lanes, main = page.get_by_role("region", name="Lanes"), page.locator("main")
        expect(lanes).to_contain_text("on alpha · preparing its worktree")
        expect(lanes).to_contain_text(f"waits for {NO_ROOM}")
        expect(lanes).to_contain_text("1 busy, 1 waiting")

        lanes.get_by_role("link", name="TP-1").click()
        expect(main).to_contain_text("Nodealpha")
        expect(main).to_contain_text("There is no STATUS.md yet")
        project.git("update-ref", run.batch.names.pin("TP-1", 1), checkpoint)
        for tab, words in (("Status", "Saved on the node"), ("Diff", "+From afar")):
            page.get_by_role("link", name=tab, exact=True).click()
            expect(main).to_contain_text(words)
            expect(main).to_contain_text("As of its latest checkpoint")

        run.feed(LOST_HEAD)
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_role("region", name="Progress")).to_contain_text("Cluster lost")
        expect(page.get_by_role("region", name="Needs you")).to_contain_text("waits for the cluster's head")
