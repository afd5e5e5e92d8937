"""Large segments, which Linux leaves to a NIC, through the data plane and into Linux's VXLAN."""

import os
import socket
import struct

import pytest

from support import drops, echoes, tcp_connection

UDP_SEGMENT = 103


@pytest.fixture
def offloading(rig):
    rig.host.run("/usr/sbin/ethtool", "--offload", "eth0", "tx", "on", "tso", "on")
    rig.start()
    rig.address_host()
    return rig


def frames_sent_by(network, interface):
    (line,) = [line for line in network.run("cat", "/proc/net/dev").stdout.splitlines()
               if line.strip().startswith(interface + ":")]
    return int(line.split()[10])


@pytest.mark.parametrize("address", ["10.10.0.3", "fd00:10::3"])
def test_tcp_crosses_in_large_segments_and_arrives_whole(offloading, address):
    rig = offloading
    with tcp_connection(rig.host, rig.peer, address) as ends:
        for _ in range(50):
            echoes(*ends, os.urandom(60_000))
    host = rig.call("status")["ports"][-1]
    assert host["received"] > 50 * 60_000 / 1450
    assert frames_sent_by(rig.host, "eth0") < host["received"], "some were cut up"
    assert not any(drops(rig.call("status"), port)[reason] for port in ["p0", "eth0"]
                   for reason in ["malformed", "too_big", "out_of_window"])


def test_a_large_udp_segment_arrives_as_its_datagrams(offloading):
    rig = offloading
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 2):
        pytest.skip("this kernel gives packet sockets no large UDP segments")
    with rig.host.udp_socket() as sender, rig.peer.udp_socket() as receiver:
        receiver.bind(("10.10.0.3", 9))
        data = os.urandom(10_500)
        sender.sendmsg([data], [(socket.IPPROTO_UDP, UDP_SEGMENT, struct.pack("H", 1000))], 0,
                       ("10.10.0.3", 9))
        assert [receiver.recv(2000) for _ in range(11)] == [
            data[at:at + 1000] for at in range(0, len(data), 1000)]
