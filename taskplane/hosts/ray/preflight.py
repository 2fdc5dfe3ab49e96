"""Checks that run before a batch starts on a cluster."""

import os
from contextlib import closing

from taskplane.git.repository import Repository
from taskplane.git.submodules import declares_submodules
from taskplane.hosts.ray.errors import HeadLost, TokenRefused
from taskplane.hosts.ray.nodes import ClusterNodes
from taskplane.hosts.ray.reservations import describe_resources, lane_resources
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import batches_on_nodes
from taskplane.worktrees.untracked_files import INCLUDE_FILE

_HINT = "run it on this machine, with `--cluster local`"


def check_cluster(workspace: Workspace, config: Config, address: str) -> list[Problem]:
    """Raise if the batch cannot run on the cluster, and otherwise return any warnings."""
    check_portable(workspace)
    request = lane_resources(config.cluster)
    with closing(ClusterNodes(address)) as nodes, nodes.connect().driver() as driver:
        members = nodes.live_nodes()
        driver.reserve(0, request, 0)  # This only checks that Ray accepts the request.
        driver.release(0)
    warnings = cluster_warnings(workspace, config)
    if not any(map(request.capacity_of, members)):
        needs = describe_resources(config.cluster)
        warnings.append(Problem(f"no node has {needs}, so the tasks wait until one joins"))
    return warnings


def check_token(address: str) -> None:
    """Raise if the cluster refuses our token, since a running engine cannot pick up another."""
    with closing(ClusterNodes(address)) as nodes:
        try:
            nodes.connect()
        except TokenRefused:
            raise
        except HeadLost:
            pass  # The engine waits for a head that is down.


def check_portable(workspace: Workspace) -> None:
    """Refuse submodules and LFS files, as what a lane committed to them would stay on its node."""
    for repo, root in workspace.repositories().items():
        if declares_submodules(root):
            raise UserError(f"a bundle cannot carry the submodules{in_repo(repo)} to a node", hint=_HINT)
        if Repository(root).uses_lfs():
            raise UserError(f"a bundle cannot carry the LFS files{in_repo(repo)} to a node", hint=_HINT)


def cluster_warnings(workspace: Workspace, config: Config) -> list[Problem]:
    warnings = []
    if unset := [name for name in config.cluster.send_variables if name not in os.environ]:
        message = f"cluster.sendVariables names {listed(unset)}, which this shell does not set"
        warnings.append(Problem(message))
    if batch_ids := sorted(batches_on_nodes(workspace)):
        message = f"batch {listed(batch_ids)} has lanes on nodes; if it has ended, run `taskplane clean`"
        warnings.append(Problem(message))
    for repo, root in workspace.repositories().items():
        settings = config.worktrees_in(repo)
        has_include_file = any((folder / INCLUDE_FILE).is_file() for folder in (root, workspace.root))
        if settings.copy_files or settings.link_files or has_include_file:
            message = f"the untracked files{in_repo(repo)} are not sent, so each node needs its own"
            warnings.append(Problem(f"{message} in its mirror; `taskplane doctor` says where that is"))
    return warnings
