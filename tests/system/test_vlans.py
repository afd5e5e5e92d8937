"""More VPCs than ports. The kernel may lack 802.1Q, so frames are tagged here.

test_vms.py has a host that sets its VLANs up by itself.
"""

import contextlib
import socket

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

from lab import attachment, vpc
from support import GATEWAY_MAC, eventually
from vlan import PACKET_AUXDATA, SOL_PACKET, receive_tagged

VPCS = range(6)


@pytest.fixture(scope="module")
def six_vpcs(lab):
    """host-1 is in all of them, and host-2 has each of the last two on a port."""
    lab.give("acme", "acme", "acme", "acme")
    lab.enforce(*(vpc(f"v{n}", f"10.{n + 1}.0.0/24", f"fd00:{n + 1}::/56") for n in VPCS))
    for machine, numbers in [(1, VPCS), (2, VPCS[4:])]:
        for n in numbers:
            lab.enforce(attachment(f"v{n}-{machine}", f"v{n}", f"machine-{machine}"))
    for n in [5, 6]:
        for gateway in [f"10.{n}.0.2", f"fd00:{n}::2"]:
            lab.box("host-2").await_reach(gateway)
    yield lab
    lab.clear()


def place_of(lab, n):
    status = lab.get("vpcattachment", f"v{n}-1")["status"]
    return status["interface"], status.get("vlan")


def send(lab, tag, source, destination, port=9, interface="eth0"):
    host, layer = lab.box("host-1"), IPv6 if ":" in source else IP
    host.send(interface, Ether(src=host.mac(interface), dst=GATEWAY_MAC) / Dot1Q(vlan=tag)
              / layer(src=source, dst=destination) / UDP(sport=7, dport=port) / b"question")


def tag_of_frame_with(tap, marker):
    while True:
        frame, tag = receive_tagged(tap)
        if marker in frame:
            return tag


def converses(lab, tag, source, destination):
    family = socket.AF_INET6 if ":" in source else socket.AF_INET
    with lab.box("host-2").socket(family, socket.SOCK_DGRAM) as far, \
            lab.box("host-1").tap("eth0") as tap:
        tap.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        far.bind((destination, 0))
        far.settimeout(0.5)

        def sender():
            send(lab, tag, source, destination, far.getsockname()[1])
            with contextlib.suppress(TimeoutError):
                return far.recvfrom(99)[1]
        far.sendto(b"the answer", eventually(sender, "the question"))
        assert tag_of_frame_with(tap, b"the answer") == tag


def test_vpcs_beyond_the_ports_get_vlans_that_carry_both_families(six_vpcs):
    assert [place_of(six_vpcs, n) for n in VPCS] == [
        *((f"eth{n}", None) for n in range(4)), ("eth0", 101), ("eth0", 102)]
    for tag, n in [(101, 5), (102, 6)]:
        converses(six_vpcs, tag, f"10.{n}.0.1", f"10.{n}.0.3")
        converses(six_vpcs, tag, f"fd00:{n}::1", f"fd00:{n}::3")
    assert six_vpcs.trace("acme", "v5-1", "--to", "10.6.0.3")["verdict"] == "delivered"


def test_a_tag_only_chooses_among_the_vpcs_of_its_port(six_vpcs):
    lab = six_vpcs
    for tag, interface, link, reason in [(103, "eth0", "eth0", "vlan_tagged"),
                                         (101, "eth1", "eth1", "vlan_tagged"),
                                         (102, "eth0", "eth0.102", "wrong_source_address")]:
        before = lab.drops("dpu-1", link)[reason]
        send(lab, tag, "10.5.0.1", "10.5.0.3", interface=interface)
        eventually(lambda: lab.drops("dpu-1", link)[reason] == before + 1, reason)


@pytest.mark.full
@pytest.mark.parametrize("how", ["upgrade", "crash"])
def test_vlans_outlive_the_data_plane(six_vpcs, how):
    with six_vpcs.stopped("dpu-1/operator"):
        six_vpcs.replace_dataplane("dpu-1", how)
        converses(six_vpcs, 102, "10.6.0.1", "10.6.0.3")


@pytest.mark.full
def test_attachments_keep_their_places_when_another_goes(six_vpcs):
    lab = six_vpcs
    lab.kubectl("delete", "vpcattachment", "v1-1", "v4-1", tenant="acme")
    assert place_of(lab, 5) == ("eth0", 102)
    converses(lab, 102, "10.6.0.1", "10.6.0.3")
    lab.enforce(attachment("v4-1", "v4", "machine-1"))
    assert place_of(lab, 4) == ("eth1", None)
