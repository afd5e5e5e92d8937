"""Bandwidth limits in the lab. `nimbus-bench bandwidth` measures how closely they are held."""

import contextlib
import copy
import socket
import time

import pytest

from support import eventually, in_background

BURST = 128 * 1024
SIZE = 1200


def passes_no_more_than(lab, mbps, server, address, dpu):
    """Floods from host-1 until `dpu` has dropped much. A slow machine only widens the bound."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    before = lab.drops(dpu, "eth0")["over_limit"]
    with lab.box("host-1").socket(family, socket.SOCK_DGRAM) as near, \
            lab.box(server).socket(family, socket.SOCK_DGRAM) as far:
        far.bind((address, 0))
        far.setblocking(False)
        start, received = time.monotonic(), 0

        def has_dropped_much():
            nonlocal received
            for _ in range(1000):
                near.sendto(bytes(SIZE), far.getsockname())
                with contextlib.suppress(BlockingIOError):
                    received += len(far.recv(SIZE))
            return lab.drops(dpu, "eth0")["over_limit"] > before + 1000
        eventually(has_dropped_much, "drops")
        assert 0 < received <= BURST + SIZE + (time.monotonic() - start) * mbps * 1e6 / 8


def limits_in_trace(lab, address):
    steps = lab.trace("acme", "machine-1", "--to", address)["steps"]
    return [(step["at"], step["mbps"]) for step in steps if step["stage"] == "bandwidth"]


@pytest.mark.parametrize("number, way", [(1, "egressMbps"), (2, "ingressMbps")])
def test_an_attachment_is_limited_each_way(two_tenants, number, way):
    lab, name = two_tenants, f"machine-{number}"
    with lab.changed("vpcattachment", name, {"bandwidth": {way: 1}}, {"bandwidth": None}):
        eventually(lambda: limits_in_trace(lab, "10.10.0.3") == [(name, 1)], "it to show")
        for address in ["10.10.0.3", "fd00:10::3"]:
            passes_no_more_than(lab, 1, "host-2", address, f"dpu-{number}")


@pytest.mark.full
def test_the_zone_limits_traffic_with_the_internet_and_a_quota_replaces_that(two_tenants):
    lab = two_tenants

    def set_quota(value):
        lab.kubectl("patch", "quota", "nimbus", "-n", "acme", "--type=merge", "--patch",
                    f'{{"spec": {{"hard": {{"nimbus.dev/internet-mbps": {value}}}}}}}')

    with lab.changed("zone", "lab-01a", {"internet": {"defaultBandwidth": {"egressMbps": 1}}},
                     {"internet": {"defaultBandwidth": None}}):
        eventually(lambda: limits_in_trace(lab, "198.51.100.1") == [("machine-1", 1)], "a limit")
        assert not limits_in_trace(lab, "10.10.0.3")
        for how in ["upgrade", "crash"]:
            lab.replace_dataplane("dpu-1", how)
            lab.box("host-1").await_reach("198.51.100.1")
            passes_no_more_than(lab, 1, "internet", "198.51.100.1", "dpu-1")
        set_quota(500)
        eventually(lambda: limits_in_trace(lab, "198.51.100.1") == [("machine-1", 500)], "more")
        set_quota("null")


@pytest.mark.full
def test_a_tenant_that_floods_an_edge_leaves_another_its_share(two_tenants):
    lab, usual = two_tenants, two_tenants.get("zone", "lab-01a")["spec"]["internet"]["borders"]
    narrow = copy.deepcopy(usual)
    narrow[0]["edge"]["link"]["capacityMbps"] = 10

    def over_share():
        return sum(port["drops"]["over_share"] for port in lab.dataplane("edge")["ports"])

    def flood(stop):
        with lab.box("host-1").udp_socket() as one, lab.box("host-2").udp_socket() as other:
            while not stop.wait(0.001):
                for sender in [one, other] * 4:
                    sender.sendto(bytes(SIZE), ("198.51.100.1", 9))

    with lab.changed("zone", "lab-01a", {"internet": {"borders": narrow}},
                     {"internet": {"borders": usual}}), in_background(flood), \
            lab.box("host-3").udp_socket() as near, lab.box("internet").udp_socket() as far:
        before = eventually(over_share, "the flood to be cut")
        far.bind(("198.51.100.1", 0))
        for _ in range(200):  # One that is lost is never sent again.
            near.sendto(bytes(SIZE), far.getsockname())
            far.recv(SIZE)
            time.sleep(0.01)  # That keeps it to a tenth of the link.
        assert over_share() > before
