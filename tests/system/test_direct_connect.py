"""A tenant's own router, which runs BIRD, on two links to the edge.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ─ edge ═ dc0, dc1 ═ router (172.20.0.1, fd00:dc::1)
"""

import contextlib

import pytest
import yaml

from bird import Bird, announcements, session
from lab import manifest, policy
from manual import blocks
from support import ROOT, echoes, eventually, tcp_connection

OFFICE = ["172.20.0.0/24", "fd00:dc::/64"]
IN_OFFICE = ["172.20.0.1", "fd00:dc::1"]
IN_VPC = ["10.10.0.1", "fd00:10::1"]
SESSIONS = 'protocol bfd { interface "*" { interval 300 ms; multiplier 5; }; }\n' + "".join(
    session(f"v4_{n}", f"172.31.{n}.0", "bfd on;")
    + session(f"v6_{n}", f"fd00:31:{n + 1}::", "bfd on;") for n in range(2))
SILENCE = """table netdev silence {{
  chain deaf {{ type filter hook ingress device {0} priority 0; policy drop; }}
  chain mute {{ type filter hook egress device {0} priority 0; policy drop; }}
}}"""


def link(n, **spec):
    return manifest("DirectConnect", f"dc{n}", {
        "vpc": "training", "edge": "edge", "port": f"dc{n}", "mac": f"02:00:00:00:fe:0{n}",
        "addresses": [
            {"address": f"172.31.{n}.1", "subnet": f"172.31.{n}.0/31", "gateway": f"172.31.{n}.0"},
            {"address": f"fd00:31:{n + 1}::1", "subnet": f"fd00:31:{n + 1}::/127",
             "gateway": f"fd00:31:{n + 1}::"}],
        "routerAsn": 64512, "importPrefixes": ["172.20.0.0/16", "fd00:dc::/48"], **spec})


@pytest.fixture
def router(tenants):
    router = tenants.box("router")
    router.ip(*(f"address replace {address} dev lo" for address in IN_OFFICE),
              *(f"address replace {address} dev eth{n}" for n in range(2)
                for address in [f"172.31.{n}.1/31", f"fd00:31:{n + 1}::1/127"]))
    return router


@pytest.fixture
def bird(router, tmp_path):
    with Bird(tmp_path, "172.20.0.1").running(router, announcements(*OFFICE) + SESSIONS) as made:
        yield made


def connect(lab, *links):
    lab.enforce(*links)
    for address in IN_OFFICE:
        lab.box("host-1").await_reach(address)


def status_of(lab, name="dc0"):
    return lab.get("directconnect", name)["status"]


def is_up(lab, name):
    status = status_of(lab, name)
    return status["bfd"] and status["routes"] == len(OFFICE)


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

    bird.reconfigure(announcements(*OFFICE, "0.0.0.0/0", "10.10.0.2/31", "172.20.1.0/24")
                     + SESSIONS)
    eventually(lambda: status_of(lab)["routes"] == 3, "the one that is allowed")
    assert all(lab.box("host-1").reaches(address) for address in ["10.10.0.3", "198.51.100.1"])

    bird.reconfigure(announcements(*(f"172.20.{n}.0/24" for n in range(5))) + SESSIONS)
    bird.await_state("v4_0", "Maximum number of prefixes reached")
    eventually(lambda: not lab.box("host-1").reaches(IN_OFFICE[0]), "its routes to go")


@pytest.mark.full
def test_two_links_fail_over_by_bfd_and_by_carrier(tenants, bird):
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
        lab.await_health()
        lab("link", "edge/dc0", "down")
        stack.callback(lab, "link", "edge/dc0", "up")
        for ends in connections:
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
