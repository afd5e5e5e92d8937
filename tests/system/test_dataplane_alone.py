"""The data plane from a config file, with two workers, and Linux's own VXLAN as its peer.

    host 10.10.0.1 ═ pf0hpf ═ dpu, VTEP 192.0.2.1 ─ p0 ─ peer, VTEP 192.0.2.2, 10.10.0.3
"""

import json
import os
import signal
import socket
import struct
import subprocess

import pytest
import yaml
from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import Ether

from support import (BIN, GATEWAY_MAC, PATIENCE, ROOT, Network, drops, echoes, eventually, run,
                     tcp_connection)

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
        command = in_private_directories(["/run"], BIN / "nimbus-dataplane", "--config",
                                         self.directory / "config.yaml")
        with self.dpu.entered(), open(self.directory / "log", "w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        eventually(lambda: "in force" in self.log() or self.process.poll() is not None, "a start")
        assert self.process.poll() is None, self.log()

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


@pytest.fixture
def rig(tmp_path_factory):
    made = Rig(tmp_path_factory.mktemp("rig"))
    yield made
    try:
        if made.process:
            eventually(lambda: made.call("status")["buffersInUse"] == 0, "buffers to be freed")
            made.process.terminate()
            assert made.process.wait(PATIENCE) == 0
    finally:
        if made.process:
            made.process.kill()
        for network in [made.host, made.dpu, made.peer]:
            os.close(network.fd)


def test_it_carries_tcp_to_and_from_linux_vxlan(rig):
    rig.start()
    rig.address_host()
    for address in ["10.10.0.3", "fd00:10::3"] * 8:
        with tcp_connection(rig.host, rig.peer, address) as (near, far):
            echoes(near, far, b"x" * 20_000)


def test_its_workers_share_out_flows_and_fragments_under_a_policy(rig):
    rig.config["network"]["policies"] = [{"name": "ping", "ingress": [
        {"action": "Allow", "protocol": "ICMP"}]}]
    rig.vpc["interfaces"][0]["policies"] = ["ping"]
    rig.start()
    rig.address_host()
    for address in ["10.10.0.1", "fd00:10::1"] * 8:
        rig.peer.await_reach(address, "-s", "5000")
    with rig.peer.udp_socket() as sender:
        sender.sendto(bytes(4000), ("10.10.0.1", 9))
    eventually(lambda: drops(rig.call("status"), "eth0")["firewall_denied"] == 3, "three drops")
    first = rig.call("flows")
    assert first["flows"] and rig.call("flows", cursor=first["cursor"])["flows"]


def test_linux_understands_the_gateways_icmp(rig):
    rig.start()
    rig.address_host()
    for gateway, peer in [("10.10.0.0", "10.10.0.3"), ("fd00:10::", "fd00:10::3")]:
        rig.host.await_reach(gateway)
        eventually(lambda: "exceeded" in rig.host.ping(peer, "-t", "1").stdout, "time exceeded")
    rig.host.await_reach("10.10.0.3", "-M", "dont", "-s", "1460")
    assert not rig.host.reaches("10.10.0.3", "-M", "do", "-s", "1460")
    eventually(lambda: "mtu 1450" in rig.host.ip("route get 10.10.0.3"), "the path's MTU")


def test_a_flood_is_limited_and_starves_neither_arp_nor_forwarding(rig):
    rig.config["platform"]["repliesPerSecond"] = 10
    rig.start()
    rig.address_host()
    echo = Ether(src=HOST_MAC, dst=GATEWAY_MAC) / IP(src="10.10.0.1", dst="10.10.0.0") / ICMP()

    def flood_is_limited():
        rig.host.send("eth0", *[bytes(echo)] * 100)
        return drops(rig.call("status"), "eth0")["rate_limited"] > 200

    eventually(flood_is_limited, "the limit")
    rig.host.ip("neighbour flush dev eth0")
    rig.host.await_reach("10.10.0.3")


def test_a_reload_applies_whole_or_not_at_all(rig):
    rig.start()
    rig.address_host()
    rig.vpc["routes"] = []
    for mtu, cause in [(9001, "mtu: must be a whole number"), (1451, "needs 1501 on uplink p0")]:
        rig.vpc["mtu"] = mtu
        rig.write_config()
        rig.process.send_signal(signal.SIGHUP)
        eventually(lambda: cause in rig.log(), "a refusal")
        rig.host.await_reach("10.10.0.3")

    rig.vpc["mtu"] = 1400
    rig.write_config()
    rig.process.send_signal(signal.SIGHUP)
    eventually(lambda: "Net Unreachable" in rig.host.ping("10.10.0.3").stdout, "the route to go")
    assert "send SIGHUP" in rig.call("apply", network=rig.config["network"])["error"]


def test_field_case_b2_a_config_with_no_interfaces_is_refused_whole(rig):
    old = {**rig.config.pop("network"), "version": "old"}
    rig.config["platform"]["stateDirectory"] = str(rig.directory / "state")
    rig.start()
    assert rig.call("apply", network=old) == {"version": "old"}
    rig.address_host()

    new = {**old, "version": "new", "vpcs": [{"name": "next", "vni": 7, "interfaces": []}]}
    assert "has no interfaces" in rig.call("apply", network=new)["error"]
    assert rig.call("status")["version"] == "old"
    rig.host.await_reach("10.10.0.3")

    rig.process.kill()
    rig.process.wait()
    rig.start()
    assert rig.call("status")["version"] == "old"
    rig.host.await_reach("10.10.0.3")


def test_a_malformed_bgp_message_is_counted_and_survived(rig):
    def message(kind, body=b""):
        return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body

    capabilities = bytes([1, 4, 0, 25, 0, 70, 65, 4, 0, 0, 0xfd, 0xe9])
    hello = message(1, struct.pack("!BHH4sBBB", 4, 65001, 0, bytes([1, 1, 1, 1]), 14, 2, 12)
                    + capabilities) + message(4)
    bad_origin = message(2, bytes([0, 0, 0, 4, 0x40, 1, 1, 9]))
    rig.config["network"]["evpn"] = {"asn": 65001, "routeTargetAsn": 65000, "peer": "127.0.0.1"}

    def evpn():
        return rig.call("status")["evpn"]

    with rig.dpu.socket() as listener:
        listener.bind(("127.0.0.1", 179))
        listener.listen()
        rig.start()
        rig.address_host()
        with listener.accept()[0] as session:
            session.sendall(hello + bad_origin)
            eventually(lambda: evpn()["malformedMessages"] == 1, "the flaw to be counted")
            assert evpn()["established"]
            session.sendall(b"\0" * 19)
            eventually(lambda: evpn()["malformedMessages"] == 2, "the garbage to be counted")
        with listener.accept()[0] as session:
            session.sendall(hello)
            eventually(lambda: evpn()["established"], "a new session")
    rig.host.await_reach("10.10.0.3")


def test_a_bad_file_gets_one_line_with_its_place(tmp_path):
    example = ROOT / "examples" / "dataplane.yaml"
    run(BIN / "nimbus-dataplane", "--config", example, "--check")
    (tmp_path / "bad.yaml").write_text(example.read_text().replace("100100", "lots"))
    refusal = run(BIN / "nimbus-dataplane", "--config", "bad.yaml", cwd=tmp_path, check=False)
    assert refusal.returncode == 1
    assert refusal.stderr == ("nimbus-dataplane: bad.yaml:13: network.vpcs[0].vni: "
                              "must be a whole number from 1 to 16777215\n")


@pytest.mark.slow
def test_a_real_client_renews_and_releases_both_leases(rig):
    rig.vpc["leaseSeconds"] = 20
    rig.start()
    events = rig.directory / "events"
    hook = rig.directory / "hook"
    hook.write_text(f'#!/bin/sh\necho "$reason $new_interface_mtu" >> {events}\n')
    hook.chmod(0o755)
    events.touch()
    (rig.directory / "dhcpcd.conf").write_text(
        "nodelay\nnoarp\nnoipv6rs\nrelease\noption interface_mtu\ninterface eth0\nia_na\n")
    command = in_private_directories(
        ["/run", "/var/lib/dhcpcd"], "/usr/sbin/dhcpcd", "--nobackground", "--nodev", "--config",
        rig.directory / "dhcpcd.conf", "--script", hook, "eth0")
    with rig.host.entered():
        client = subprocess.Popen(command)
    try:
        for event in ["BOUND 1450", "BOUND6", "RENEW 1450", "RENEW6"]:
            eventually(lambda: event in events.read_text(), event)
        for address in ["10.10.0.3", "fd00:10::3"]:
            rig.host.await_reach(address)
        assert "EXPIRE" not in events.read_text()
    finally:
        client.terminate()
        client.wait(PATIENCE)
    assert "10.10.0.1" not in rig.host.ip("address show eth0")
