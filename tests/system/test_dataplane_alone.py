"""The data plane from a config file, with Linux's own VXLAN as its peer."""

import itertools
import os
import random
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.l2 import Ether

from rig import HOST_MAC, in_private_directories
from support import (BIN, GATEWAY_MAC, ROOT, SO_RCVBUFFORCE, TIMEOUT, drops, echoes, eventually,
                     run, tcp_connection)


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


def test_four_workers_keep_every_byte_while_their_tables_are_swapped(rig):
    network = rig.config.pop("network")
    rig.config["platform"]["workers"] = 4
    rig.vpc["interfaces"][0]["policies"] = ["changing"]
    lasting_routes = rig.vpc["routes"]

    def change(number):
        rig.vpc["routes"] = lasting_routes + [
            {"prefix": f"10.10.0.{last}/32", "vtep": "192.0.2.2"}
            for last in random.Random(number).sample(range(4, 256), 50)]
        network["policies"] = [{"name": "changing", "ingress": [
            {"action": "Deny", "protocol": "UDP", "ports": [1 + number % 1000]},
            {"action": "Allow"}]}]
        assert "error" not in rig.call("apply", network=network)

    def converse(seed):
        dice = random.Random(seed)
        for address in ["10.10.0.3", "fd00:10::3"] * 10:
            with tcp_connection(rig.host, rig.peer, address) as (near, far):
                for _ in range(20):
                    echoes(near, far, dice.randbytes(dice.randrange(1, 30_000)))
            rig.host.await_reach(address, "-s", "5000")

    rig.start()
    change(0)
    rig.address_host()
    with ThreadPoolExecutor(8) as pool:
        conversations = [pool.submit(converse, seed) for seed in range(8)]
        for number in itertools.count(1):
            change(number)
            if number >= 100 and all(one.done() for one in conversations):
                break
        for one in conversations:
            one.result()
    eventually(lambda: rig.call("status")["buffersInUse"] == 0, "every buffer to be free")
    lost = drops(rig.call("status"), "eth0")
    assert not any(lost[reason] for reason in
                   ["no_route", "firewall_denied", "malformed", "bad_checksum"]), lost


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


def test_ports_with_a_backlog_take_turns(rig):
    burst, sent = 64, {1: 5000, 2: 256, 3: 256}
    rig.config["platform"]["workers"] = 1
    # The host's own frames would use up part of a turn, so these links have no IPv6.
    rig.host.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6")
    for n in sent:
        rig.dpu.ip(f"link add pf{n}hpf type veth peer eth{n} netns {rig.host.path}")
        rig.host.ip(f"link set eth{n} up")
        rig.config["platform"]["hostPorts"].append({"name": f"eth{n}", "interface": f"pf{n}hpf"})
        rig.vpc["interfaces"].append({"port": f"eth{n}", "mac": HOST_MAC, "addresses": [
            {"address": f"10.10.0.{n}1", "subnet": f"10.10.0.{n}0/31",
             "gateway": f"10.10.0.{n}0"}]})
    rig.start()
    rig.address_host()
    eventually(lambda: rig.host.ip("link show").count("state UP") == 4, "their carriers")
    with rig.peer.udp_socket() as far:
        far.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
        far.bind(("10.10.0.3", 9))
        rig.process.send_signal(signal.SIGSTOP)
        os.waitpid(rig.process.pid, os.WUNTRACED)
        for n, count in sent.items():
            frame = bytes(Ether(src=HOST_MAC, dst=GATEWAY_MAC)
                          / IP(src=f"10.10.0.{n}1", dst="10.10.0.3")
                          / UDP(sport=9, dport=9) / bytes([n]))
            rig.host.send(f"eth{n}", *[frame] * count)
        rig.process.send_signal(signal.SIGCONT)
        arrived = dict.fromkeys(sent, 0)
        while min(arrived.values()) < 256:
            arrived[far.recv(1)[0]] += 1
            assert max(arrived.values()) - min(arrived.values()) <= burst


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
            eventually(lambda: evpn()["malformedMessages"] == 1, "the error to be counted")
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
        client.wait(TIMEOUT)
    assert "10.10.0.1" not in rig.host.ip("address show eth0")
