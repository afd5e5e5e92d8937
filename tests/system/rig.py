"""The data plane from a config file, with two workers, and Linux's own VXLAN as its peer.

    host 10.10.0.1 ═ pf0hpf ═ dpu, VTEP 192.0.2.1 ─ p0 ─ peer, VTEP 192.0.2.2, 10.10.0.3
"""

import json
import socket
import subprocess

import yaml

from support import BIN, ROOT, Network, eventually

HOST_MAC = "02:00:00:00:01:00"


def in_private_directories(directories, *command):
    mounts = "".join(f"mount -t tmpfs none {directory} && " for directory in directories)
    return ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "-", *map(str, command)]


class Rig:
    def __init__(self, directory):
        self.directory = directory
        self.host, self.dpu, self.peer = Network.new(), Network.new(), Network.new()
        self.config = yaml.safe_load((ROOT / "examples" / "dataplane.yaml").read_text())
        self.config["platform"].update(workers=2, controlSocket=str(directory / "control"))
        self.vpc = self.config["network"]["vpcs"][0]
        self.program = BIN / "nimbus-dataplane"
        self.environment = {}
        self.process = None
        self.dpu.ip(f"link add pf0hpf type veth peer eth0 address {HOST_MAC}"
                    f" netns {self.host.path}",
                    f"link add p0 up type veth peer uplink netns {self.peer.path}",
                    "address add 198.51.100.1/24 dev p0", "route add 192.0.2.2 via 198.51.100.2")
        self.peer.ip(
            "link set uplink up", "address add 198.51.100.2/24 dev uplink",
            "address add 192.0.2.2/32 dev lo", "route add 192.0.2.1 via 198.51.100.1",
            "link add blue up address 02:00:00:00:00:02 mtu 1450 type vxlan id 100100"
            " local 192.0.2.2 remote 192.0.2.1 dstport 4789",
            "address add 10.10.0.3/24 dev blue", "address add fd00:10::3/56 dev blue nodad",
            *(f"neighbour add {address} lladdr 02:6e:c0:00:02:01 dev blue"
              for address in ["10.10.0.1", "fd00:10::1"]))
        self.host.ip("link set eth0 up")
        for network, interface in [(self.host, "eth0"), (self.peer, "blue"), (self.peer, "uplink")]:
            network.run("/usr/sbin/ethtool", "--offload", interface, "tx", "off")

    def write_config(self):
        (self.directory / "config.yaml").write_text(yaml.dump(self.config))

    def start(self):
        self.write_config()
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        command = in_private_directories(["/run"], "env", *variables, self.program, "--config",
                                         self.directory / "config.yaml")
        with self.dpu.entered(), open(self.directory / "log", "w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        eventually(lambda: self._has_started() or self.process.poll() is not None, "a start")
        assert self.process.poll() is None, self.log()

    def _has_started(self):
        if "network" in self.config:
            return "in force" in self.log()
        with socket.socket(socket.AF_UNIX) as control:
            return control.connect_ex(str(self.directory / "control")) == 0

    def log(self):
        return (self.directory / "log").read_text()

    def call(self, call, **arguments):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.directory / "control"))
            control.sendall(json.dumps({"call": call, **arguments}).encode() + b"\n")
            return json.loads(control.makefile().readline())

    def address_host(self):
        """By hand for IPv4; the IPv6 default route comes from a router advertisement."""
        self.host.ip("address add 10.10.0.1/31 dev eth0", "route add default via 10.10.0.0",
                     "address add fd00:10::1/128 dev eth0 nodad")
        for address in ["10.10.0.3", "fd00:10::3"]:
            self.host.await_reach(address)
