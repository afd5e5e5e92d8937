"""A tenant's own router, which runs BIRD, on two links to the edge.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ─ edge ═ dc0, dc1 ═ router (172.20.0.1, fd00:dc::1)
"""

import contextlib
import os

import pytest
import yaml

from bird import Bird
from lab import policy
from manual import blocks
from office import (IN_OFFICE, IN_VPC, OFFICE, bird_config, connect, is_up, link, set_up_router,
                    status_of)
from support import ROOT, Network, echoes, eventually, tcp_connection
from vlan import vlan_interface

LINKS = range(2)
SILENCE = """table netdev silence {{
  chain deaf {{ type filter hook ingress device {0} priority 0; policy drop; }}
  chain mute {{ type filter hook egress device {0} priority 0; policy drop; }}
}}"""


@pytest.fixture
def router(tenants):
    router = tenants.box("router")
    set_up_router(router, {n: f"eth{n}" for n in LINKS})
    return router


@pytest.fixture
def bird(router, tmp_path):
    with Bird(tmp_path, "172.20.0.1").running(router, bird_config(LINKS)) as made:
        yield made


@contextlib.contextmanager
def silent(lab, port):
    """Nothing passes, and its carrier stays up."""
    lab.exec("router", "/usr/sbin/nft", "--file", "-", input=SILENCE.format(port))
    try:
        yield
    finally:
        lab.exec("router", "/usr/sbin/nft", "delete table netdev silence")


def test_routes_and_packets_pass_both_ways_for_one_tenant_alone(tenants, router, bird):
    lab = tenants
    assert "forbidden" in lab.apply(link(0), tenant="acme", check=False).stderr.lower()
    connect(lab, link(0))
    assert bird.learned("v4_0") | bird.learned("v6_0") == {"10.10.0.0/24", "fd00:10::/56"}
    eventually(lambda: is_up(lab, "dc0"), "BFD")
    for office, own in zip(IN_OFFICE, IN_VPC):
        for client, server, address in [(lab.box("host-1"), router, office),
                                        (router, lab.box("host-1"), own)]:
            with tcp_connection(client, server, address) as ends:
                echoes(*ends, bytes(60_000))
        assert lab.trace("acme", "machine-1", "--to", office)["verdict"] == "delivered"
    assert not lab.box("host-3").reaches(IN_OFFICE[0])

    lab.enforce(policy("closed", ingress=[]))
    assert not router.reaches(IN_VPC[0])
    lab.delete(link(0))
    assert not lab.box("host-1").reaches(IN_OFFICE[0])


@pytest.mark.full
def test_two_tenants_with_the_same_addresses_share_a_port_by_vlan(tenants, tmp_path_factory):
    lab, offices = tenants, {}
    with contextlib.ExitStack() as stack:
        for tenant, tag, host in [("acme", 200, "host-1"), ("globex", 201, "host-3")]:
            office = offices[host] = Network.new()
            stack.callback(os.close, office.fd)
            name = stack.enter_context(vlan_interface(lab.box("router"), "eth0", tag, office))
            set_up_router(office, {0: name})
            bird = Bird(tmp_path_factory.mktemp(tenant), IN_OFFICE[0])
            stack.enter_context(bird.running(office, bird_config([0])))
            declared = link(0, vlan=tag)
            declared["metadata"]["namespace"] = tenant
            lab.enforce(declared)
        for host, office in offices.items():
            for theirs, own in zip(IN_OFFICE, IN_VPC):
                lab.box(host).await_reach(theirs)
                for way in [(lab.box(host), office, theirs), (office, lab.box(host), own)]:
                    with tcp_connection(*way) as ends:
                        echoes(*ends, bytes(60_000))
        eventually(lambda: is_up(lab, "dc0"), "BFD")


@pytest.mark.full
def test_the_manuals_manifest_and_config_work(tenants, router, tmp_path):
    page = ROOT / "docs" / "direct-connect.md"
    with Bird(tmp_path).running(router, blocks(page, "bird")[0]):
        tenants.enforce(yaml.safe_load(blocks(page, "yaml")[0]))
        tenants.box("host-1").await_reach(IN_OFFICE[0])


@pytest.mark.full
def test_routes_stay_within_the_stated_prefixes_and_the_limit(tenants, router, bird):
    lab = tenants
    connect(lab, link(0, exportPrefixes=["10.10.0.0/31", "fd00:10::/127"], maxRoutes=4))
    assert bird.learned("v4_0") == {"10.10.0.0/31"}
    router.ip("route add 10.10.0.3 via 172.31.0.0")
    assert not router.reaches("10.10.0.3") and not lab.box("host-2").reaches(IN_OFFICE[0])
    router.ip("route delete 10.10.0.3")

    bird.reconfigure(bird_config(LINKS, [*OFFICE, "0.0.0.0/0", "10.10.0.2/31", "172.20.1.0/24"]))
    eventually(lambda: status_of(lab)["routes"] == 3, "the one that is allowed")
    assert all(lab.box("host-1").reaches(address) for address in ["10.10.0.3", "198.51.100.1"])

    bird.reconfigure(bird_config(LINKS, [f"172.20.{n}.0/24" for n in range(5)]))
    bird.await_state("v4_0", "Maximum number of prefixes reached")
    eventually(lambda: not lab.box("host-1").reaches(IN_OFFICE[0]), "its routes to go")


@pytest.mark.full
def test_two_links_fail_over_by_bfd(tenants, bird):
    lab = tenants
    connect(lab, link(0), link(1))
    with contextlib.ExitStack() as stack:
        connections = [
            stack.enter_context(tcp_connection(lab.box("host-1"), lab.box("router"), address))
            for address in IN_OFFICE * 4]
        for n in range(2):
            eventually(lambda: is_up(lab, "dc0") and is_up(lab, "dc1"), "both to be up")
            with silent(lab, f"eth{n}"):
                assert "BFD" in lab.await_reason("directconnect", f"dc{n}", "SessionDown")
                for ends in connections:
                    echoes(*ends)


@pytest.mark.full
def test_two_links_without_bfd_fail_over_by_carrier(tenants, router, bird):
    lab = tenants
    bird.reconfigure(bird_config(LINKS).replace("bfd on;", ""))
    connect(lab, link(0), link(1))
    with tcp_connection(lab.box("host-1"), router, IN_OFFICE[0]) as ends:
        for n in LINKS:
            lab.await_health()
            with lab.unplugged(f"edge/dc{n}"):
                assert "carrier" in lab.await_reason("directconnect", f"dc{n}", "SessionDown")
                echoes(*ends)


@pytest.mark.full
@pytest.mark.parametrize("how", ["upgrade", "crash"])
def test_a_connection_outlives_the_edges_data_plane(tenants, bird, how):
    connect(tenants, link(0))
    since = bird.await_state("v4_0")
    with tcp_connection(tenants.box("host-1"), tenants.box("router"), IN_OFFICE[0]) as ends:
        tenants.replace_dataplane("edge", how)
        echoes(*ends, bytes(60_000))
    assert how == "crash" or bird.await_state("v4_0") == since


@pytest.mark.full
def test_it_carries_an_encrypted_vpc(tenants, bird):
    with tenants.changed("vpc", "training", {"encryption": "Required"}, {"encryption": "None"}):
        connect(tenants, link(0))
        steps = tenants.trace("acme", "machine-1", "--to", IN_OFFICE[0])["steps"]
        assert any(step.get("encrypted") for step in steps)
    tenants.box("host-1").await_reach(IN_OFFICE[0])


@pytest.mark.full
def test_a_flood_past_its_limit_starves_neither_bgp_nor_bfd(tenants, router, bird):
    lab = tenants
    connect(lab, link(0, bandwidth={"egressMbps": 1, "ingressMbps": 1}))
    eventually(lambda: status_of(lab)["bfd"], "BFD")
    since = bird.await_state("v4_0")
    with router.tap("eth0") as tap, router.udp_socket() as flood, \
            lab.box("host-1").udp_socket() as back:
        tap.setblocking(False)
        heard = 0

        def has_heard_bfd_throughout():
            nonlocal heard
            for _ in range(500):
                flood.sendto(bytes(1200), (IN_VPC[0], 9))
                back.sendto(bytes(1200), (IN_OFFICE[0], 9))
            with contextlib.suppress(BlockingIOError):
                while frame := tap.recv(99):
                    heard += frame[26:30] == bytes([172, 31, 0, 0]) and frame[36:38] == b"\x0e\xc8"
            return heard >= 15
        eventually(has_heard_bfd_throughout, "BFD's packets")
    assert lab.drops("edge", "dc0")["over_limit"] > 1000
    assert bird.await_state("v4_0") == since


@pytest.mark.full
def test_mistakes_are_named(tenants):
    lab = tenants
    for spec, reason, named in [
            ({"port": "dc9"}, "PortNotFound", "dc0"), ({"port": "wan"}, "LinkInUse", "wan"),
            ({"importPrefixes": ["10.10.0.0/16"]}, "PrefixOverlap", "10.10.0.0/24"),
            ({}, "SessionDown", "BGP")]:
        lab.apply(link(0, **spec))
        assert named in lab.await_reason("directconnect", "dc0", reason)
    assert lab.box("host-1").reaches("198.51.100.1")
