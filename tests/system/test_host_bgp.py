"""Hosts that announce routes to their DPUs, with BIRD, which is also Calico's speaker."""

import contextlib
import json
import os
import socket
import subprocess

import pytest

from bird import Bird, announcements, session
from manual import blocks
from rig import in_private_directories
from support import ROOT, echoes, eventually, in_background, run, tcp_connection

PODS = ["10.64.2.0/24", "fd00:64:2::/64"]
POD_ADDRESSES = ["10.64.2.1", "fd00:64:2::1"]
SESSIONS = session("v4", "10.10.0.2") + session("v6", "fd00:10::2", "multihop;")
PREFIXES = [{"name": "pods", "value": "10.64.0.0/14"}, {"name": "pods6", "value": "fd00:64::/32"},
            {"name": "closed", "value": "10.70.0.0/16", "disableHostBgpPeering": True}]
GOBGP = ROOT / "build/tools/gobgp/usr/bin"
GOBGP_CONFIG = """
global: {config: {as: 64512, router-id: 10.10.0.3, port: -1}}
neighbors:
  - config: {neighbor-address: 10.10.0.2, peer-as: 65534}
    timers: {config: {connect-retry: 1}}
    afi-safis: [{config: {afi-safi-name: ipv4-unicast}}, {config: {afi-safi-name: ipv6-unicast}}]
"""
FRR_CONFIG = f"""
router bgp 64512
 no bgp ebgp-requires-policy
 no bgp network import-check
 neighbor 10.10.0.2 remote-as 65534
 neighbor 10.10.0.2 timers connect 1
 neighbor 10.10.0.2 bfd
 address-family ipv4 unicast
  network {PODS[0]}
 address-family ipv6 unicast
  neighbor 10.10.0.2 activate
  network {PODS[1]}
"""
FRR_DAEMONS = """install --directory --owner=frr /run/frr; printf %s "$0" >/run/frr/bgpd.conf
cd /usr/lib/frr
for daemon in zebra bfdd; do ./$daemon --daemon --config_file /dev/null --vty_port 0; done
./bgpd --config_file /run/frr/bgpd.conf --vty_port 0 --listenon 127.0.0.1"""


@pytest.fixture(scope="module")
def pods(two_tenants):
    """Both tenants have the prefixes, and host-2 and host-4 have the addresses."""
    lab = two_tenants
    for tenant in ["acme", "globex"]:
        lab.kubectl("patch", "vpc", "training", "--type=merge", "--patch",
                    json.dumps({"spec": {"vpcPrefixes": PREFIXES}}), tenant=tenant)
        lab.await_reason("vpc", "training", namespace=tenant)
    changes = [(host, f"{address} dev lo") for host in ["host-2", "host-4"]
               for address in POD_ADDRESSES]
    for host, change in changes:
        lab.box(host).ip(f"address add {change}")
    yield lab
    for host, change in changes:
        lab.box(host).ip(f"address delete {change}")


@pytest.fixture
def bird(pods, tmp_path):
    with Bird(tmp_path, "10.10.0.3").running(pods.box("host-2"),
                                             announcements(*PODS) + SESSIONS) as made:
        for address in POD_ADDRESSES:
            pods.box("host-1").await_reach(address)
        yield made
    eventually(lambda: not routes_of(pods, "dpu-1") & set(PODS), "its routes to go")


def routes_of(lab, dpu):
    return {route["prefix"] for vpc in lab.dataplane(dpu, "routes")["vpcs"]
            for route in vpc["routes"]}


def bgp_of(lab, tenant="acme", name="machine-2"):
    return lab.report(tenant, "flows", name)["bgp"]


def test_a_host_gets_the_traffic_for_what_it_may_announce_and_for_nothing_else(pods, bird):
    lab = pods
    for address in POD_ADDRESSES:
        with tcp_connection(lab.box("host-1"), lab.box("host-2"), address) as ends:
            echoes(*ends, bytes(60_000))
        assert lab.trace("acme", "machine-1", "--to", address)["verdict"] == "delivered"
    assert not lab.box("host-3").reaches("10.64.2.1")

    stolen = ["10.10.0.1/32", "0.0.0.0/0", "10.70.1.0/24", "198.51.100.53/32", "fd00:10::1/128"]
    before = {dpu: routes_of(lab, dpu) for dpu in ["dpu-1", "dpu-2"]}
    bird.reconfigure(announcements(PODS[1], *stolen) + SESSIONS)
    eventually(lambda: bgp_of(lab)["refused"] == len(stolen), "the refusals")
    for dpu, routes in before.items():
        eventually(lambda: routes_of(lab, dpu) == routes - {PODS[0]}, "the withdrawal alone")
    assert not lab.box("host-1").reaches("10.10.0.3", "-I", "10.64.2.1")
    assert not lab.box("host-2").reaches("10.10.0.1", "-I", "10.64.2.1")


@pytest.mark.full
def test_the_manuals_config_works(pods, tmp_path):
    (config,) = blocks(ROOT / "docs" / "host-bgp.md", "bird")
    with Bird(tmp_path).running(pods.box("host-2"), config):
        pods.box("host-1").await_reach(POD_ADDRESSES[0])


@contextlib.contextmanager
def speaking(lab, *command):
    """Runs it on host-2, and then kills it with all its children."""
    with lab.box("host-2").entered():
        process = subprocess.Popen(["unshare", "--pid", "--kill-child", *command])
    try:
        yield
    finally:
        process.kill()
        process.wait()


@pytest.mark.full
def test_gobgp_as_in_cilium_announces_both_families_in_one_session(pods, tmp_path):
    config, api = tmp_path / "gobgp.yaml", f"unix://{tmp_path}/api"
    config.write_text(GOBGP_CONFIG)
    with speaking(pods, GOBGP / "gobgpd", "--config-file", config, "--config-type=yaml",
                  "--api-hosts", api, "--pprof-disable"):
        eventually(lambda: bgp_of(pods)["state"] == "Established", "its session")
        for prefix, address, family in zip(PODS, POD_ADDRESSES, ["ipv4", "ipv6"]):
            rib = [GOBGP / "gobgp", "--target", api, "global", "rib", "-a", family]
            run(*rib, "add", prefix)
            pods.box("host-1").await_reach(address)
            run(*rib, "del", prefix)
            eventually(lambda: prefix not in routes_of(pods, "dpu-1"), "the withdrawal")


@pytest.mark.full
def test_frr_as_in_metallb_announces_both_families_and_runs_bfd(pods):
    with speaking(pods, *in_private_directories(["/run", "/var/tmp"], "sh", "-ec", FRR_DAEMONS,
                                                FRR_CONFIG)):
        for address in POD_ADDRESSES:
            pods.box("host-1").await_reach(address)
        eventually(lambda: bgp_of(pods)["bfd"], "BFD")
    eventually(lambda: not routes_of(pods, "dpu-1") & set(PODS), "its routes to go")


@pytest.mark.full
def test_every_host_can_use_the_same_neighbour_address(pods, tmp_path):
    config = announcements(PODS[0]) + session(
        "common", "169.254.69.80", "multihop; source address 10.10.0.3;")
    with Bird(tmp_path, "10.10.0.3").running(pods.box("host-2"), config):
        pods.box("host-1").await_reach(POD_ADDRESSES[0])


@pytest.mark.full
@pytest.mark.parametrize("how", ["upgrade", "crash"])
def test_sessions_and_routes_outlive_the_data_plane(pods, bird, how):
    since = bird.await_state("v4")
    with tcp_connection(pods.box("host-1"), pods.box("host-2"), POD_ADDRESSES[0]) as ends:
        pods.replace_dataplane("dpu-2", how)
        echoes(*ends)
    bird.reconfigure(announcements(*PODS, "10.64.9.0/24") + SESSIONS)
    eventually(lambda: "10.64.9.0/24" in routes_of(pods, "dpu-1"), "a further route")
    assert bird.await_state("v4") == since


@pytest.mark.full
def test_routes_outlive_the_speaker(pods, bird):
    with pods.stopped("dpu-2/speaker"):
        eventually(lambda: "Established" not in bird.ask("show", "protocols", "v4"), "its end")
        assert pods.box("host-1").reaches(POD_ADDRESSES[0])
    bird.await_state("v4")
    eventually(lambda: bgp_of(pods)["state"] == "Established", "the session to show")
    assert pods.box("host-1").reaches(POD_ADDRESSES[0])
    # Each family's are kept until its own session has returned.
    bird.reconfigure(SESSIONS)
    eventually(lambda: not routes_of(pods, "dpu-1") & set(PODS), "what is withdrawn to go")


@pytest.mark.full
def test_a_hostile_speaker_harms_no_one_else(pods, bird, tmp_path):
    lab, hostile = pods, pods.box("host-4")

    def send_rubbish(stop):
        while not stop.is_set():
            with hostile.socket() as one, contextlib.suppress(OSError):
                one.settimeout(0.2)
                one.connect(("10.10.0.2", 179))
                one.sendall(b"\xff" * 16 + os.urandom(50_000))
            with hostile.udp_socket() as one:
                one.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
                one.sendto(os.urandom(24), ("10.10.0.2", 3784))

    since, on_switch = bird.await_state("v4"), routes_of(lab, "dpu-3")
    many = [f"10.65.{n // 256}.{n % 256}/32" for n in range(5000)]
    with Bird(tmp_path, "10.10.0.4").running(hostile, announcements(*many) + SESSIONS):
        eventually(lambda: "more than 256 routes" in bgp_of(lab, "globex", "machine-4")["problem"],
                   "its session to be ended")
    with in_background(send_rubbish):
        eventually(lambda: routes_of(lab, "dpu-3") == on_switch, "none of its routes to stay")
        for client, server, address in [("host-3", "host-4", "10.10.0.3"),
                                        ("host-1", "host-2", POD_ADDRESSES[0])]:
            with tcp_connection(lab.box(client), lab.box(server), address) as ends:
                echoes(*ends, bytes(60_000))
    assert bird.await_state("v4") == since
