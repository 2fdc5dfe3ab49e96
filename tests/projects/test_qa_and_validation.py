"""A failing check in QA, and the worker that fixes it."""

from support import fixtures

project = fixtures.autopilot


def test_a_lint_that_no_config_names_is_run_and_its_failure_is_fixed(project):
    project.has_a_plan()
    project.write("Makefile", "lint:\n\t@! grep -r TP-001 out\nbuild:\n\t@echo It never built; false\n")
    project.commit()
    project.script("AP-001", "echo clean > out/TP-001; tick")

    project.autopilot("--skip-validation")

    fix = project.mission("AP-001")
    assert "`make lint` exited" in fix and "out/TP-001:TP-001" in fix and "make build" not in fix
    assert project.asked("verify") == ["verifier"]
    assert "`make build` exited with status 2" in project.heard("verifier", "verify")
    assert project.standing()["phases"][3]["outcome"].endswith(
        "cycle 2; still failing, as on the base: `make build`"
    )
