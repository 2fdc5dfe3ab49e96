"""Each key, command and tool of the TypeScript Taskplane is in use here, or its page says why not."""

import re

import pytest
from support.cli_inventory import REPOSITORY, commands, flags

from taskplane.cli.mcp import acting, reading
from taskplane.settings.models.ignored_keys import IGNORED_KEYS
from taskplane.settings.models.known_keys import KeyNode, known_keys

pytestmark = pytest.mark.quick

ROLE = "model tools thinking excludeExtensions"
KEYS = {
    "taskRunner": "project paths referenceDocs selfDocTargets neverLoad protectedDocs modelFallback",
    "taskRunner.taskAreas.NAME": "path prefix context repoId",
    "taskRunner.testing": "commands",
    "taskRunner.standards": "docs rules",
    "taskRunner.standardsOverrides.NAME": "docs rules",
    "taskRunner.worker": f"{ROLE} spawnMode",
    "taskRunner.reviewer": ROLE,
    "taskRunner.context": "workerContextWindow warnPercent killPercent maxWorkerIterations noProgressLimit "
    "maxReviewCycles maxWorkerMinutes",
    "taskRunner.qualityGate": "enabled reviewModel maxReviewCycles maxFixCycles passThreshold",
    "orchestrator.orchestrator": "maxLanes worktreeLocation worktreePrefix batchIdFormat spawnMode "
    "sessionPrefix operatorId integration",
    "orchestrator.dependencies": "source cache",
    "orchestrator.assignment": "strategy sizeWeights",
    "orchestrator.preWarm": "autoDetect commands always",
    "orchestrator.merge": f"{ROLE} verify order timeoutMinutes",
    "orchestrator.failure": "onTaskFailure onMergeFailure stallTimeout maxWorkerMinutes abortGracePeriod",
    "orchestrator.monitoring": "pollInterval",
    "orchestrator.verification": "enabled mode flakyReruns",
    "orchestrator.supervisor": "model autonomy",
    "workspace.repos.NAME": "path defaultBranch",
    "workspace.routing": "tasksRoot defaultRepo taskPacketRepo strict",
}
COMMANDS = {
    **dict.fromkeys(("orch", "orch-status", "orch-pause", "orch-sessions", "orch-takeover"), ""),
    **dict.fromkeys(("task", "task-status", "task-pause", "task-resume", "taskplane-settings"), ""),
    **dict.fromkeys(("doctor", "uninstall", "version", "help"), ""),
    "orch-plan": "--refresh",
    "orch-deps": "--refresh --task",
    "orch-resume": "--force",
    "orch-abort": "--hard",
    "orch-integrate": "--merge --pr --force",
    "init": "--preset=minimal --preset=full --preset=runner-only --tasks-root --no-examples "
    "--include-examples --force --dry-run",
    "dashboard": "--port --no-open",
    "config": "--save-as-defaults",
}
TOOLS = (
    "orch_start orch_status orch_pause orch_resume orch_abort orch_integrate orch_retry_task orch_skip_task "
    "orch_force_merge send_agent_message broadcast_message read_agent_replies read_agent_status "
    "read_lane_logs list_active_agents trigger_wrap_up supervisor_takeover"
)


def explained(heading):
    """The names in the first column of the table under that heading."""
    section = (REPOSITORY / "docs/migrating.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|") for line in section.splitlines() if line.startswith("| ")]
    return {name for _, names, why, *_ in rows if why.strip() for name in re.findall(r"`(.+?)`", names)}


def is_known(key):
    slot = known_keys()
    for name in key.split("."):
        found, slot = slot.child(name) or (None, KeyNode())
    return found is not None


def test_every_key_is_known():
    keys = (f"{section}.{name}" for section, names in KEYS.items() for name in names.split())
    assert [key for key in keys if not is_known(key)] == []


def test_the_page_explains_exactly_the_keys_that_do_nothing():
    inert = {
        f"{each.section}.{name}".replace("*", "NAME") for each in IGNORED_KEYS for name in each.names.split()
    }
    assert explained("Keys that do nothing") == inert | {"dashboardPort"}


def test_the_page_explains_exactly_the_commands_and_flags_that_are_missing():
    theirs = {*COMMANDS, *(f"{name} {flag}" for name, own in COMMANDS.items() for flag in own.split())}
    missing = {name.replace("=", " ") for name in theirs - {*commands(), *flags()}}
    assert explained("Commands and flags that are not here") == missing | {"orch"}  # With no target.


def test_the_page_explains_each_tool_that_is_missing():
    ours = {tool.__name__ for tool in reading.TOOLS} | set(vars(acting))
    assert set(TOOLS.split()) - ours <= explained("The agents' tools")
