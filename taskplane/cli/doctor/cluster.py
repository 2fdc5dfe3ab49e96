"""Checks that a cluster can be reached, and that each of its nodes could run a lane."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.selection import AgentSelector, agents_in, assignment_key
from taskplane.cli.doctor.logins import LOGIN_DESCRIPTIONS
from taskplane.cli.doctor.results import Check, failed_check
from taskplane.hosts.ray import node_info
from taskplane.hosts.ray.driver import RayNode
from taskplane.hosts.ray.nodes import ClusterNode, ClusterNodes
from taskplane.hosts.ray.placements import project_folder_name
from taskplane.hosts.ray.preflight import check_portable, cluster_warnings
from taskplane.hosts.ray.remote_lane import mirror_name
from taskplane.hosts.ray.reservations import describe_resources, lane_resources
from taskplane.hosts.ray.transfer import sent_variables
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import counted

_MAX_THREADS = 16


def cluster_checks(
    selector: AgentSelector,
    address: str,
    tasks: Sequence[Task] = (),
    *,
    logins: bool = False,
    unstarted: Sequence[str] = (),
) -> Iterator[Check]:
    """Check the cluster and its nodes. Agents named in `unstarted` are looked for, but not started."""
    workspace, config = selector.workspace, selector.config
    try:
        check_portable(workspace)
        with closing(ClusterNodes(address)) as nodes, ThreadPoolExecutor(_MAX_THREADS) as pool:
            members = sorted(nodes.live_nodes(), key=lambda member: member.name)
            yield from _overview_checks(workspace, config, address, members)
            agents = [
                agent.model_copy(update={"protocol": "text"}) if agent.name in unstarted else agent
                for agent in _needed_agents(selector, tasks)
            ]
            project = project_folder_name(workspace.root)
            mirrors = [f"{project}/{mirror_name(repo)}" for repo in workspace.repositories()]
            for checks in pool.map(_NodeChecker(nodes, config, agents, mirrors, logins).check_node, members):
                yield from checks
    except UserError as error:
        yield failed_check("cluster", error)


def _overview_checks(
    workspace: Workspace, config: Config, address: str, members: list[RayNode]
) -> Iterator[Check]:
    lanes = sum(map(lane_resources(config.cluster).capacity_of, members))
    room = f"room for {counted(lanes, 'lane')} of {describe_resources(config.cluster)}"
    finding = f"{address}: {counted(len(members), 'node')}, with {room}"
    yield Check("cluster", "ok", finding) if lanes else Check("cluster", "failed", finding, "start a node")
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        finding = "it asks for no token, so whoever reaches it can run any code on its nodes"
        yield Check("cluster", "warning", finding, "start it, and Taskplane, with RAY_AUTH_MODE=token")
    for caveat in cluster_warnings(workspace, config):
        yield Check("cluster", "warning", str(caveat))


def _needed_agents(selector: AgentSelector, tasks: Sequence[Task]) -> list[AgentChoice]:
    assignments = [] if tasks else list(selector.assign_for_attempt(reviewed=True).values())
    for task in {assignment_key(task, selector.config): task for task in tasks}.values():
        by_role = replace(selector, task=task).assign_for_attempt(reviewed=bool(task.review))
        assignments += by_role.values()
    return list({agent.name: agent for agent in agents_in(assignments)}.values())


@dataclass(frozen=True)
class _NodeChecker:
    nodes: ClusterNodes
    config: Config
    agents: list[AgentChoice]
    mirrors: list[str]  # Relative to a node's folder.
    logins: bool

    def check_node(self, member: RayNode) -> list[Check]:
        """Check one node. A node with no room for a lane, such as a bare head node, cannot fail."""
        has_room = lane_resources(self.config.cluster).capacity_of(member)
        checks = []
        for check in self._checks(member):
            finding = f"{member.name}: {check.finding}"
            if has_room or (check.name == "node" and check.status != "failed"):
                checks.append(replace(check, finding=finding))
            elif check.name == "node":
                checks.append(Check("node", "ok", f"{finding}; it has no room for a lane anyway"))
        return checks

    def _checks(self, member: RayNode) -> Iterator[Check]:
        try:
            node = self.nodes.identify(member)
            found, errors = self.nodes.call(node, node_info.diagnose_node, self.agents, self.config.sandbox)
            yield from (failed_check("node", problem) for problem in errors)
            if not errors:
                mirrors = (f"mirror: {node.folder / mirror}" for mirror in self.mirrors)
                yield Check("node", "ok", "\n".join(["; ".join(found), *mirrors]))
                if self.logins:
                    yield from (self._login_check(node, agent) for agent in self.agents)
        except UserError as error:
            yield failed_check("node", error)

    def _login_check(self, node: ClusterNode, agent: AgentChoice) -> Check:
        login = self.nodes.call(
            node, node_info.login, agent, sent_variables(self.config), self.config.sandbox
        )
        finding = f"{agent.name}: {LOGIN_DESCRIPTIONS[login.kind]}"
        if login.kind == "none":
            hint = f"on that node, {adapter_for(agent.protocol).login_hint}"
            return Check("login", "failed", finding, hint)
        return Check("login", "unknown" if login.kind == "unknown" else "ok", finding)
