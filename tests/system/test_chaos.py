"""A seeded run of failures and edits, under two tenants' traffic. `make chaos` runs a long one.

    host-1, host-2 (acme, encrypted) ═ dpu-N ─ tor-1, tor-2 ─ dpu-N ═ host-3, host-4 (globex)
"""

import json
import os
import random
import sys

import pytest

from chaos import DPUS, HOSTS, SWITCHES, Chaos, MarkedTraffic, fill_ports
from hostile import HostileTenant
from lab import attachment, manifest, policy, vpc
from pools import GPU_TYPE, Acme, node_pool
from support import echoes, eventually, in_background, longer_timeout, tcp_connection

SEED = int(os.environ.get("NIMBUS_CHAOS_SEED", 1))
STEPS = int(os.environ.get("NIMBUS_CHAOS_STEPS", 24))

# An HTTP client keeps as many connections as it has ever used at once, at three descriptors each.
# An operator may come to need two more watches and a request, and the controller its eight writers.
POOLED = {"nimbus-operator": 3 * 3 * len(DPUS), "nimbus-controll": 3 * 8}
DESCRIPTORS = """
import collections, glob, json, os
counts = collections.Counter()
for process in glob.glob("/proc/[0-9]*"):
    try:
        name = open(process + "/comm").read().strip()
        if name[:11] in ["nimbus-data", "nimbus-oper", "nimbus-cont"]:
            counts[name] += len(os.listdir(process + "/fd"))
    except OSError:
        pass
print(json.dumps(counts))
"""


@pytest.fixture
def one_encrypted(lab):
    """Clearing the lab checks that no buffer, flow or route is left."""
    lab.start_two_tenants()
    lab.patch("vpc", "training", {"encryption": "Required"})
    lab.await_reason("vpc", "training")
    fill_ports(lab)
    yield lab
    lab.clear()


def holdings(lab):
    counts = json.loads(lab.exec("mgmt", sys.executable, "-c", DESCRIPTORS).stdout)
    for box in [*DPUS, *SWITCHES]:
        table = lab.exec(box, "vtysh", "-c", "show bgp l2vpn evpn json").stdout
        counts[f"FRR's routes on {box}"] = json.loads(table)["numPrefix"]
    for dpu in DPUS:
        counts[f"routes on {dpu}"] = lab.dataplane(dpu)["evpn"]["routes"]
    return counts


def test_tenants_stay_apart_and_all_converges(one_encrypted):
    lab = one_encrypted
    print(f"make chaos SEED={SEED} STEPS={STEPS}")
    before = holdings(lab)
    chaos = Chaos(lab, random.Random(SEED))
    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as of_acme, \
            tcp_connection(lab.box("host-3"), lab.box("host-4"), "10.10.0.3") as of_globex, \
            MarkedTraffic(lab) as traffic:
        try:
            chaos.make_all()
            eventually(lambda: len(traffic.crossed) == 2
                       and traffic.had_tagged >= {"host-2", "host-4"}, "the peering and the VLANs")
            for _ in range(STEPS):
                chaos.step()
                traffic.await_rounds(chaos.random.choice([1, 10, 25, 100]))
        finally:
            chaos.end_all()
        lab.kubectl("delete", "vpcpeerings", "--all", tenant="acme")
        lab.await_health()
        traffic.await_all_hosts()
        echoes(*of_acme)
        echoes(*of_globex)

    # Each host has seen its own tenant's packets only, and the switches only those in clear.
    assert set(traffic.sightings) == {*HOSTS.items(), *((name, "globex") for name in SWITCHES)}
    assert traffic.crossed == {("host-1", "eth1"), ("host-3", "eth1")}

    def has_grown():
        grown = {name: (before[name], count) for name, count in holdings(lab).items()
                 if count > before[name] + POOLED.get(name, 0)}
        print("grown:", grown)
        return grown
    eventually(lambda: not has_grown(), "routes and descriptors to be let go")


def serve_acme(lab, name):
    """It gets a VPC, an address and a Node, and each carries traffic once it says Ready."""
    made = [vpc(name, "10.30.0.0/24"), attachment(f"{name}-1", name, "machine-1"),
            attachment(f"{name}-2", name, "machine-2"),
            manifest("PublicIP", name, {"attachment": "machine-1"}),
            policy(name, ingress=[{"action": "Allow"}])]
    eventually(lambda: lab.apply(*made, tenant="acme", check=False).returncode == 0, "the API")
    lab.enforce(*made, tenant="acme")
    lab.box("host-1").await_reach("10.30.0.3")
    lab.box("internet").await_reach(lab.get("publicip", name)["status"]["address"])

    cluster = Acme(lab)
    cluster.apply(node_pool(targetNodes=1))
    (number,) = cluster.await_nodes(1)
    lab.box(f"host-{number}").await_reach("198.51.100.1")
    cluster.kubectl("delete", "nodepool", "gpu")
    for item in reversed(made):
        eventually(lambda: lab.kubectl("delete", item["kind"], item["metadata"]["name"],
                                       tenant="acme", check=False).returncode == 0, "it to go")


@pytest.mark.full
def test_a_tenant_is_served_throughout_beside_a_hostile_one(own_lab):
    lab = own_lab
    print(f"make chaos SEED={SEED} STEPS={STEPS}")
    lab("up", "--machines=7")
    lab.start_two_tenants()
    # Its two bare-metal Machines count too, so it may have one Node.
    lab.kubectl("patch", "cluster", "globex", "-n", "globex", "--type=merge", "-p",
                json.dumps({"spec": {"quota": [{"instanceType": GPU_TYPE, "nodes": 3}]}}))
    chaos = Chaos(lab, random.Random(SEED))
    hostile = HostileTenant(lab, random.Random(SEED))
    with longer_timeout(300), MarkedTraffic(lab) as traffic, in_background(hostile.run):
        serve_acme(lab, "while-it-fills")
        eventually(lambda: hostile.forgeries, "it to fill its quotas and forge a fault")
        for turn in range(max(STEPS // 12, 1)):
            try:
                for _ in range(12):
                    chaos.step()
                    traffic.await_rounds(chaos.random.choice([1, 10, 25]))
            finally:
                chaos.end_all()
            serve_acme(lab, f"turn-{turn}")
            traffic.await_all_hosts()

    for kind in ["publicips", "vpcs", "vpcattachments", "vpcpeerings", "firewallpolicies",
                 "traces"]:
        assert f"limited: count/{kind}.nimbus.dev" in hostile.refusals
    assert not {lab.machine(number)["state"] for number in range(1, 8)} & {"triage", "fail"}
    assert {key for key in traffic.sightings if key[0] in HOSTS} == set(HOSTS.items())
