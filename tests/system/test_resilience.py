"""Forwarding outlives control.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ─ dpu-2 ═ host-2        mgmt ─ out of band ─ DPUs
"""

import contextlib
import json
import random

import pytest

from lab import attachment, vpc
from support import eventually, in_background, tcp_connection

pytestmark = pytest.mark.usefixtures("two_tenants")


@contextlib.contextmanager
def transfer(lab):
    """One TCP connection that runs throughout. Yields a call that checks that data still moves."""
    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as (near, far):
        progress = {"chunks": 0, "error": None}

        def pump(stop):
            source = random.Random(1)
            try:
                with far.makefile("rb") as received:
                    while not stop.wait(0.002):
                        chunk = source.randbytes(30_000)
                        near.sendall(chunk)
                        assert received.read(len(chunk)) == chunk
                        progress["chunks"] += 1
            except (OSError, AssertionError) as error:
                progress["error"] = error

        def still_runs():
            goal = progress["chunks"] + 100
            eventually(lambda: progress["chunks"] >= goal or progress["error"], "data to move")
            assert progress["error"] is None

        with in_background(pump):
            still_runs()
            yield still_runs
            still_runs()


def uplinks_to_peer(lab, dpu):
    peer = {"dpu-1": "100.64.0.2", "dpu-2": "100.64.0.1"}[dpu]
    vteps = lab.dataplane(dpu, "routes")["underlay"]
    return [path["uplink"] for vtep in vteps if vtep["vtep"] == peer for path in vtep["paths"]]


def test_a_transfer_runs_on_while_each_uplink_is_pulled(lab):
    with transfer(lab) as still_runs:
        for port, other in [("p0", "p1"), ("p1", "p0")]:
            with lab.unplugged(f"dpu-1/{port}"):
                still_runs()
                eventually(lambda: uplinks_to_peer(lab, "dpu-2") == [other], "the far end to know")
                assert port in lab.await_reason("dpu", "dpu-1", "UplinkDown")
                assert lab.status()["problems"][0]["name"] == "dpu-1"
            for dpu in ["dpu-1", "dpu-2"]:
                eventually(lambda: uplinks_to_peer(lab, dpu) == ["p0", "p1"], "both uplinks")
            # The status trails the data plane, and the next round must not read this one's.
            lab.await_reason("dpu", "dpu-1")
    lab.await_health()


def test_bfd_watches_both_uplinks(lab):
    peers = ("vtysh", "-c", "show bfd peers")
    eventually(lambda: lab.exec("dpu-1", *peers).stdout.count("Status: up") == 2, "BFD")


@pytest.mark.slow
def test_h12_a_dpu_that_gets_only_a_default_route_still_has_its_vpc(lab):
    def configure_switches(no):
        for switch in ["tor-1", "tor-2"]:
            lab.exec(switch, "vtysh", input=f"""configure
                ip prefix-list default permit 0.0.0.0/0
                router bgp 65000
                address-family ipv4 unicast
                {no} neighbor swp1 default-originate
                {no} neighbor swp1 prefix-list default out
                do clear bgp swp1
            """)

    def learnt():
        return set(json.loads(lab.exec("dpu-1", "vtysh", "-c", "show ip route bgp json").stdout))

    configure_switches("")
    try:
        eventually(lambda: learnt() == {"0.0.0.0/0"}, "only a default route")
        lab.box("host-1").await_reach("10.10.0.3")
    finally:
        configure_switches("no")
    eventually(lambda: "100.64.0.2/32" in learnt(), "the usual routes")
    lab.await_health()


def test_a_transfer_runs_on_while_the_control_plane_is_killed(lab):
    processes = ["dpu-1/operator", "dpu-2/operator", "mgmt/controller", "mgmt/apiserver",
                 "mgmt/etcd"]
    before = {dpu: lab.dataplane(dpu) for dpu in ["dpu-1", "dpu-2"]}
    with transfer(lab) as still_runs:
        for process in processes:
            lab("kill", process)
            still_runs()
        for process in processes:
            lab("stop", process)
        still_runs()
        for process in processes:
            lab("start", process)
        lab.await_health()

        # Only a whole control plane can do this, and it must have disturbed no one. With IPv4,
        # the attachment would be news to those who share its NAT address.
        lab.apply(vpc("later", "fd00:99::/56", namespace="globex"),
                  attachment("later", "later", "machine-3", "globex"))
        lab.await_reason("vpcattachment", "later", namespace="globex")
    for dpu, earlier in before.items():
        now = lab.dataplane(dpu)
        assert now["version"] == earlier["version"]
        assert now["evpn"]["sessionsLost"] == earlier["evpn"]["sessionsLost"]


def test_a_data_plane_resumes_alone_from_what_it_saved(lab):
    version = lab.dataplane("dpu-1")["version"]
    with transfer(lab) as still_runs:
        lab("stop", "dpu-1/operator")
        try:
            lab("kill", "dpu-1/dataplane")
            still_runs()
            assert lab.dataplane("dpu-1")["version"] == version
        finally:
            lab("start", "dpu-1/operator")
    lab.await_health()


def test_an_upgrade_of_every_dpu_breaks_no_connection_and_withdraws_no_route(lab):
    def state():
        reports = [lab.dataplane(f"dpu-{number}") for number in [1, 2]]
        return ({report["process"] for report in reports},
                [(report["run"], report["encryption"]["publicKeys"]) for report in reports])

    def withdrawals():
        return lab("logs", "tor-1/bgpd").stdout.count("-- withdrawn")

    def configure_switch(*lines):
        lab.exec("tor-1", "vtysh", "-c", "\n".join(["configure", *lines]))

    configure_switch("log stdout debugging", "debug bgp updates in")
    try:
        processes, identities = state()
        before = withdrawals()
        with transfer(lab) as still_runs:
            everywhere = lab.run("nimbus", "upgrade", "--all", "--at-once", "4")
            assert everywhere.stdout.count(": upgraded") == 5
            still_runs()
            assert "dpu-1: upgraded" in lab.run("nimbus", "upgrade", "dpu-1").stdout
        assert not state()[0] & processes and state()[1] == identities
        lab.await_health()
        assert withdrawals() == before
        lab("stop", "dpu-2/dataplane")
        eventually(lambda: withdrawals() > before, "a crash to show where an upgrade did not")
    finally:
        lab("start", "dpu-2/dataplane")
        configure_switch("no debug bgp updates in", "log stdout notifications")
    lab.box("host-1").await_reach("10.10.0.3")  # The status may not have shown the crash yet.
    lab.await_health()


def test_no_upgrade_begins_after_one_has_failed(lab):
    config = "/etc/nimbus/dataplane.yaml"
    lab.exec("dpu-3", "sed", "-i", r"s/^platform:/&\n  flows: 4096/", config)
    try:
        outcome = lab.run("nimbus", "upgrade", "dpu-3", "dpu-4", "--at-once", "2", check=False)
    finally:
        lab.exec("dpu-3", "sed", "-i", "/flows: 4096/d", config)
    assert outcome.returncode == 1
    assert outcome.stdout == (f"dpu-3: not upgraded: {config} has changed outside `network`, "
                              "which needs a restart\nnot begun: dpu-4\n")


def test_a_transfer_survives_a_restart_of_frr(lab):
    with transfer(lab) as still_runs:
        for daemons in [["bgpd"], ["zebra", "bfdd", "bgpd"]]:
            for daemon in daemons:
                lab("kill", f"dpu-1/{daemon}")
            still_runs()
            eventually(lambda: uplinks_to_peer(lab, "dpu-1") == ["p0", "p1"], "the underlay")
    lab.await_health()


def test_a_dpu_restarts_from_its_disk_while_the_management_cluster_is_down(lab):
    before = lab.dataplane("dpu-2")
    login = lab.bmc_login("dpu-2")
    for process in ["mgmt/controller", "mgmt/apiserver"]:
        lab("stop", process)
    try:
        lab.redfish("dpu-2", "Systems/Bluefield/Actions/ComputerSystem.Reset", "--json",
                    '{"ResetType": "ForceRestart"}', login=login)
        eventually(lambda: (status := lab.exec("dpu-2", "nimbus", "dataplane", "status", "-o",
                                               "json", check=False).stdout)
                   and before["run"] not in status, "a new data plane")
        for address in ["10.10.0.3", "fd00:10::3"]:
            lab.box("host-1").await_reach(address)
        lab.box("host-2").await_reach("198.51.100.1")
        assert lab.dataplane("dpu-2")["version"] == before["version"]
    finally:
        for process in ["mgmt/apiserver", "mgmt/controller"]:
            lab("start", process)
    lab.await_health()


def test_the_operator_repairs_frr(lab):
    def running():
        return lab.exec("dpu-3", "vtysh", "-c", "show running-config").stdout

    wanted = running()
    lab.exec("dpu-3", "vtysh", "-c", "configure", "-c", "router bgp 4200000003",
             "-c", "neighbor p0 shutdown", "-c", "no bgp bestpath as-path multipath-relax")
    eventually(lambda: running() == wanted, "the drift to be undone")
    lab.await_health()


def test_a_dead_data_plane_or_operator_shows_in_the_status(lab):
    lab("stop", "dpu-4/dataplane")
    try:
        assert "data plane is down" in lab.await_reason("machine", "machine-4", "DpuNotReady")
        lab.await_reason("vpcattachment", "machine-4", "DpuNotReady", "globex")
        lab("stop", "dpu-4/operator")
        assert "silent since" in lab.await_reason("machine", "machine-4", "DpuSilent")
        eventually(lambda: "DpuSilent" in [event["reason"] for event
                                           in lab.status("machine-4")["events"]], "an event")
    finally:
        lab("start", "dpu-4/dataplane")
        lab("start", "dpu-4/operator")
    lab.await_health()
