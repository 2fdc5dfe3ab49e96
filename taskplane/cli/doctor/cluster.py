"""Whether a cluster can be reached, and whether each of its nodes could run a lane."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from taskplane.agents.adapters.protocol import AgentChoice
from taskplane.agents.adapters.registry import adapter_for
from taskplane.agents.selection import AgentSelector, agents_in, staffing_key
from taskplane.cli.doctor.check import Check, failure
from taskplane.cli.doctor.staff import LOGIN_WORDS
from taskplane.hosts.ray import node_info
from taskplane.hosts.ray.driver import RayNode
from taskplane.hosts.ray.nodes import Node, Nodes
from taskplane.hosts.ray.placements import project_name
from taskplane.hosts.ray.preflight import caveats, check_portable
from taskplane.hosts.ray.remote_lane import mirror_name
from taskplane.hosts.ray.reservations import room_of, wish_of
from taskplane.hosts.ray.transfer import sent_variables
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.text import counted

_AT_ONCE = 16


def cluster_checks(
    staffing: AgentSelector,
    address: str,
    tasks: Sequence[Task] = (),
    *,
    logins: bool = False,
    unstarted: Sequence[str] = (),
) -> Iterator[Check]:
    """The nodes only look for the agents that `unstarted` names, as they do for any plain program."""
    workspace, config = staffing.workspace, staffing.config
    try:
        check_portable(workspace)
        with closing(Nodes(address)) as nodes, ThreadPoolExecutor(_AT_ONCE) as pool:
            members = sorted(nodes.members(), key=lambda each: each.name)
            yield from _whole(workspace, config, address, members)
            agents = [
                each.model_copy(update={"protocol": "text"}) if each.name in unstarted else each
                for each in _agents(staffing, tasks)
            ]
            visitor = _Visitor(nodes, workspace, config, agents, logins)
            for checks in pool.map(visitor.visit, members):
                yield from checks
    except UserError as error:
        yield failure("cluster", error)


def _whole(workspace: Workspace, config: Config, address: str, members: list[RayNode]) -> Iterator[Check]:
    lanes = sum(map(room_of(config.cluster).times_in, members))
    room = f"room for {counted(lanes, 'lane')} of {wish_of(config.cluster)}"
    finding = f"{address}: {counted(len(members), 'node')}, with {room}"
    yield Check("cluster", "ok", finding) if lanes else Check("cluster", "failed", finding, "start a node")
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        finding = "it asks for no token, so whoever reaches it can run any code on its nodes"
        yield Check("cluster", "warning", finding, "start it, and Taskplane, with RAY_AUTH_MODE=token")
    for caveat in caveats(workspace, config):
        yield Check("cluster", "warning", str(caveat))


def _agents(staffing: AgentSelector, tasks: Sequence[Task]) -> list[AgentChoice]:
    seats = [] if tasks else list(staffing.for_work(reviewed=True).values())
    for task in {staffing_key(task, staffing.config): task for task in tasks}.values():
        seats += replace(staffing, task=task).for_work(reviewed=bool(task.review_level)).values()
    return list({agent.name: agent for agent in agents_in(seats)}.values())


class _Visitor:
    def __init__(
        self, nodes: Nodes, workspace: Workspace, config: Config, agents: list[AgentChoice], logins: bool
    ) -> None:
        self._nodes, self._config, self._agents, self._logins = nodes, config, agents, logins
        self._mirrors = [
            f"{project_name(workspace.root)}/{mirror_name(id)}" for id in workspace.repositories()
        ]

    def visit(self, member: RayNode) -> list[Check]:
        """What is amiss on a node that is too small for a lane, such as a mere head, stops nothing."""
        checks = [replace(each, finding=f"{member.name}: {each.finding}") for each in self._checks(member)]
        if room_of(self._config.cluster).times_in(member):
            return checks
        return [
            replace(each, status="ok", finding=f"{each.finding}; it has no room for a lane anyway", next=None)
            if each.status == "failed"
            else each
            for each in checks
            if each.name == "node"
        ]

    def _checks(self, member: RayNode) -> Iterator[Check]:
        try:
            node = self._nodes.greet(member)
            found, faults = self._nodes.call(node, node_info.examine, self._agents)
            yield from (failure("node", fault) for fault in faults)
            if not faults:
                mirrors = (f"mirror: {node.folder / each}" for each in self._mirrors)
                yield Check("node", "ok", "\n".join(["; ".join(found), *mirrors]))
                yield from (self._login(node, agent) for agent in self._agents if self._logins)
        except UserError as error:
            yield failure("node", error)

    def _login(self, node: Node, agent: AgentChoice) -> Check:
        login = self._nodes.call(node, node_info.login, agent, sent_variables(self._config))
        finding = f"{agent.name}: {LOGIN_WORDS[login.kind]}"
        if login.kind == "none":
            return Check("login", "failed", finding, f"on that node, {adapter_for(agent.protocol).login}")
        return Check("login", "unknown" if login.kind == "unknown" else "ok", finding)
