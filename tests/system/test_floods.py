"""A host floods one of its VPCs. Its other VPC, the fabric and its DPU's memory do not notice.

    host-1 eth0 ═╗         training: unaffected      ╔═ eth0 host-2
                 dpu-1 ─ tor-1, tor-2 ─ dpu-2
           eth1 ═╝         flooded                   ╚═ eth1
"""

import contextlib
import json
import re
import socket

import pytest
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import ARP, Ether

from lab import attachment, primary, vpc
from support import GATEWAY_MAC, echoes, eventually, in_background, tcp_connection

CONFIG = "/etc/nimbus/dataplane.yaml"
FLOWS = 16384
WARM_UP = 10_000
PACKETS = 100_000
TO_FILL_NEIGHBOURS = 5000
# Less than if each packet left even a small allocation behind.
MAX_GROWTH = PACKETS * 16
# BFD gives up after three are missed.
BFD_PACKETS = 7

MAC = "02:00:00:00:01:01"
TO_GATEWAY = Ether(src=MAC, dst=GATEWAY_MAC)
TO_ALL = Ether(src=MAC, dst="ff:ff:ff:ff:ff:ff")
TO_PEER6 = TO_GATEWAY / IPv6(src="fd00:20::1", dst="fd00:20::3")

# Frames, the bytes that differ each time, and the drop that shows the limit.
FLOODS = {
    # With its checksum wrong, no host answers a SYN, and its flow stays half open.
    "SYN": ([TO_GATEWAY / IP(src="10.20.0.1", dst="10.20.0.3") / TCP(dport=0x100, chksum=1)],
            range(34, 37), "flow_table_full"),
    "fragments": ([TO_PEER6 / IPv6ExtHdrFragment(m=1) / UDP(sport=9, dport=9) / bytes(8),
                   TO_PEER6 / IPv6ExtHdrFragment(offset=9, nh=17, id=1 << 24) / bytes(1000)],
                  range(59, 62), "fragment_limit"),
    "ARP": ([TO_ALL / ARP(hwsrc=MAC, psrc="172.16.0.0", pdst="172.16.0.1")],
            range(30, 32), "rate_limited"),
    "DHCP": ([TO_ALL / IP(src="0.0.0.0", dst="255.255.255.255") / UDP(sport=68, dport=67, chksum=0)
              / BOOTP(chaddr=bytes.fromhex(MAC.replace(":", "")))
              / DHCP(options=[("message-type", "discover"), "end"])],
             range(46, 49), "rate_limited"),
}


def restart_with(lab, config):
    before = lab.dataplane("dpu-1")["run"]
    lab.exec("dpu-1", "tee", CONFIG, input=config)
    lab("kill", "dpu-1/dataplane")
    eventually(lambda: lab.get("dpu", "dpu-1")["status"]["run"] not in ["", before], "a restart")
    lab.await_health()


@pytest.fixture(scope="module")
def flooded(two_tenants):
    """With a segment, where ARP makes state, and a flow table that any machine can fill."""
    lab = two_tenants
    segment = {"name": "guests", "type": "ATTACHED", "prefixes": ["172.16.0.0/14"],
               "ipam": {"prefixLength": 16, "gatewayAddressPolicy": "FIRST_IP"}}
    lab.enforce(vpc("flooded", hostPrefixes=[primary("10.20.0.0/24", "fd00:20::/56"), segment]),
                attachment("flooded-1", "flooded", "machine-1"))
    lab.enforce(attachment("flooded-2", "flooded", "machine-2"))
    config = lab.exec("dpu-1", "cat", CONFIG).stdout
    restart_with(lab, f"{config}  flows: {FLOWS}\n")
    for address in ["10.20.0.3", "fd00:20::3"]:
        lab.box("host-1").await_reach(address)
    yield lab
    restart_with(lab, config)


@contextlib.contextmanager
def flood(host, frames, varied):
    buffers = [bytearray(bytes(frame)) for frame in frames]

    def send(stop):
        count = 0
        while not stop.is_set():
            count += 1
            for buffer in buffers:
                buffer[varied.start:varied.stop] = count.to_bytes(8, "big")[-len(varied):]
                with contextlib.suppress(BlockingIOError):
                    port.send(buffer)

    with host.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as port:
        port.bind(("eth1", 0))
        with in_background(send):
            yield


def flooded_port(lab):
    return next(port for port in lab.dataplane("dpu-1")["ports"] if port["name"] == "eth1")


def await_packets(lab, count):
    goal = flooded_port(lab)["received"] + count
    eventually(lambda: flooded_port(lab)["received"] >= goal, f"{count} packets")


def resident_bytes(lab):
    status = lab.exec("dpu-1", "cat", f"/proc/{lab.dataplane('dpu-1')['process']}/status").stdout
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10


def frr(lab, command):
    return json.loads(lab.exec("dpu-1", "vtysh", "-c", f"{command} json").stdout)


def bfd_counts(lab, name):
    return [peer[name] for peer in frr(lab, "show bfd peers counters")]


def session_losses(lab):
    peers = frr(lab, "show bgp l2vpn evpn summary")["peers"]
    status = lab.dataplane("dpu-1")
    return (status["run"], status["evpn"]["sessionsLost"], bfd_counts(lab, "session-down"),
            {name: peer["connectionsDropped"] for name, peer in peers.items()})


def bgp_and_bfd_work(lab):
    heard = bfd_counts(lab, "control-packet-input")
    assert len(heard) == 2
    updates = lab.dataplane("dpu-1")["evpn"]["updates"]
    lab.exec("dpu-1", "vtysh", "-c", "clear bgp l2vpn evpn * soft out")
    eventually(lambda: lab.dataplane("dpu-1")["evpn"]["updates"] > updates, "BGP's updates")
    eventually(lambda: all(now >= before + BFD_PACKETS for before, now
                           in zip(heard, bfd_counts(lab, "control-packet-input"))), "BFD's packets")


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_costs_bounded_memory_and_harms_nothing_else(flooded, kind):
    lab = flooded
    frames, varied, limit = FLOODS[kind]
    host, peer = lab.box("host-1"), lab.box("host-2")
    assert host.mac("eth1") == MAC
    losses, before = session_losses(lab), flooded_port(lab)

    with tcp_connection(host, peer, "10.10.0.3") as established, flood(host, frames, varied):
        await_packets(lab, WARM_UP)
        eventually(lambda: flooded_port(lab)["drops"][limit] > before["drops"][limit], limit)
        if kind == "ARP":
            eventually(lambda: flooded_port(lab)["toGateway"] - before["toGateway"]
                       > TO_FILL_NEIGHBOURS, "the table of neighbours to fill")
        resident, goal = resident_bytes(lab), flooded_port(lab)["received"] + PACKETS

        bgp_and_bfd_work(lab)
        host.ip("neighbour flush dev eth0")
        echoes(*established)
        for address in ["10.10.0.3", "fd00:10::3"]:
            with tcp_connection(host, peer, address) as new:
                echoes(*new)

        await_packets(lab, goal - flooded_port(lab)["received"])
        growth = resident_bytes(lab) - resident
        print(f"{kind}: the data plane grew by {growth >> 10} KiB")
        assert growth < MAX_GROWTH

    assert session_losses(lab) == losses
    after = flooded_port(lab)
    assert after["flows"] < FLOWS
    if limit == "rate_limited":
        assert after["sent"] > before["sent"] + 100, "the flood was of requests that are served"
    eventually(lambda: lab.dataplane("dpu-1")["buffersInUse"] == 0, "buffers to be freed")
