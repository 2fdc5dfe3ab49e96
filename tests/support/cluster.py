"""A real Ray cluster on loopback, whose machines each have their own address, folders and environment."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from support.project import Project, eventually

RAY = str(Path(sys.executable).with_name("ray"))
CONFIG = ".pi/taskplane-config.json"
GIB = 2**30
SMALLEST_OBJECT_STORE = 80 * 2**20


def is_isolated():
    return [name for name, interface in psutil.net_if_stats().items() if interface.isup] == ["lo"]


def free_port(host):
    with socket.create_server((host, 0)) as server:
        return server.getsockname()[1]


def is_running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_together(find):
    """All are stopped first, so that none sees another end or starts one more."""
    stopped = set()
    while more := set(find()) - stopped:
        for process in more:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= more
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()
    eventually(lambda: not any(map(is_running, stopped)))


class Machine:
    """One `ray start`. What runs there finds the machine's name in $NODE."""

    def __init__(self, name, folder, host, options, env):
        self.name = name
        self.host = host
        self.home = folder / "home"
        self.node_dir = folder / "state"
        self.bin = folder / "bin"
        self.log = folder / "ray.log"
        for each in (self.home, self.bin, folder / "tmp"):
            each.mkdir(parents=True)
        self.env = {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TMPDIR": str(folder / "tmp"),
            "TMUX_TMPDIR": str(folder),
            "TASKPLANE_NODE_DIR": str(self.node_dir),
            "GIT_CONFIG_NOSYSTEM": "1",
            "NODE": name,
            **env,
        }
        self._options = [
            *options,
            f"--node-name={name}",
            f"--node-ip-address={host}",
            f"--temp-dir={folder / 'r'}",
            f"--object-store-memory={SMALLEST_OBJECT_STORE}",
            # Free ports, since the machines share the fixed ones.
            "--min-worker-port=0",
            "--max-worker-port=0",
            "--dashboard-agent-listen-port=0",
        ]
        self._ray = None

    def start(self):
        self.launch()
        self.await_started()

    def launch(self):
        with self.log.open("w") as log:
            # With --block, Ray's processes stay the descendants of this one.
            self._ray = psutil.Popen(
                [RAY, "start", "--block", *self._options],
                cwd=self.home,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def await_started(self):
        eventually(lambda: "Ray runtime started" in self.log.read_text() or not is_running(self._ray), 120)
        assert is_running(self._ray), self.log.read_text()

    def kill(self):
        """End Ray here. tmux, the runners and their agents live on."""
        kill_together(self.ray_processes)
        if self._ray:
            self._ray.wait()

    def power_cut(self):
        kill_together(self.processes)
        self.kill()

    def restart(self):
        self.kill()
        self.start()

    def tmux(self, *arguments):
        command = ["tmux", "-L", "taskplane", *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def ray_processes(self):
        with suppress(psutil.Error):
            if self._ray and is_running(self._ray):
                return [self._ray, *self._ray.children(recursive=True)]
        return []

    def processes(self):
        """Ray's, and those that have left its tree, known by the home that they inherited."""
        found = set(self.ray_processes())
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    found.add(process)
        return found


class Cluster:
    """A head without CPUs, and nodes. A driver on this machine attaches to the head, as Ray prefers it."""

    def __init__(self):
        assert is_isolated(), "Ray looks for the internet. Run this through scripts/isolated.sh."
        self.folder = Path(tempfile.mkdtemp(prefix="tp-", dir="/tmp"))  # A socket's path must be short.
        self.env = self.env_with_new_token()
        self.nodes = {}
        host = "127.0.0.2"
        port, client_port = free_port(host), free_port(host)
        self.address = f"{host}:{port}"
        self.client_address = f"ray://{host}:{client_port}"
        options = ["--head", f"--port={port}", f"--ray-client-server-port={client_port}"]
        options += ["--num-cpus=0", "--include-dashboard=false"]
        # With fork support, gRPC often aborts the server that the head forks for a `ray://` client.
        env = self.env | {"GRPC_ENABLE_FORK_SUPPORT": "0"}
        self.head = Machine("head", self.folder / "head", host, options, env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for machine in (*self.nodes.values(), self.head):
            machine.power_cut()
        shutil.rmtree(self.folder)

    def env_with_new_token(self):
        """What a driver needs. Any but the first, which is `env`, has a wrong token."""
        handle, path = tempfile.mkstemp(prefix="token-", dir=self.folder)
        with os.fdopen(handle, "w") as file:
            file.write(secrets.token_hex(32))
        return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": path, "RAY_USAGE_STATS_ENABLED": "0"}

    def start(self, *names, **declared):
        """The head, and these nodes side by side."""
        self.head.start()
        self._start_all([self._new_node(name, **declared) for name in names])
        eventually(self._takes_clients)  # Ray reports its start before that server listens.

    def _takes_clients(self):
        address = urlsplit(self.client_address)
        with socket.socket() as probe:
            return probe.connect_ex((address.hostname, address.port)) == 0

    def add_node(self, name, **declared):
        node = self._new_node(name, **declared)
        node.start()
        return node

    def restart(self):
        """A new head has a new identity, so the nodes must start again too."""
        for node in self.nodes.values():
            node.kill()
        self.head.restart()
        self._start_all(self.nodes.values())

    def _new_node(self, name, cpus=1, memory_gb=64, resources=None, env=None):
        options = [f"--address={self.address}", f"--num-cpus={cpus}", f"--memory={memory_gb * GIB}"]
        options += [f"--resources={json.dumps(resources or {})}"]
        host = f"127.0.0.{len(self.nodes) + 3}"
        self.nodes[name] = Machine(name, self.folder / name, host, options, {**self.env, **(env or {})})
        return self.nodes[name]

    @staticmethod
    def _start_all(nodes):
        for node in nodes:
            node.launch()
        for node in nodes:
            node.await_started()


class ClusterProject(Project):
    """Its workers run on the cluster, and are sent $CONTROL, so `processes` has theirs too."""

    def __init__(self, scratch, cluster, name="project"):
        self.cluster = cluster
        super().__init__(scratch, name)
        self.env |= cluster.env

    def configure(self, runner=None, lanes=None, cluster=None, **sections):
        cluster = {"address": self.cluster.address, **(cluster or {})}
        cluster["sendVariables"] = ["CONTROL", *cluster.get("sendVariables", ())]
        super().configure(runner, lanes, **sections)
        config = json.loads((self.root / CONFIG).read_text())
        self.write(CONFIG, json.dumps({**config, "cluster": cluster}))

    def script(self, id, does, role="worker"):
        super().script(id, f'echo "${{NODE:-local}}" >> "$CONTROL/nodes-$name"\n{does}', role)

    def nodes_of(self, id, role="worker"):
        """Where each call ran: a node's name, or `local`."""
        log = self.control / f"nodes-{role}-{id}"
        return log.read_text().split() if log.exists() else []
