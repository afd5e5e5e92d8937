"""VPCs joined by peerings.

    host-1 acme/training 10.10 ─┐                            ┌─ host-3 globex/storage 10.50
    host-2 acme/other    10.30 ─┴─ dpu-N ─ tor-1, tor-2 ─ dpu-N ─┴─ host-4 globex/twin    10.10
"""

import pytest

from captures import esp_in, switch_captures
from lab import allow, attachment, peering, policy, primary, vpc
from names import addresses_of, name_of
from support import echoes, eventually, tcp_connection, web_server

TRAINING, OTHER, STORAGE, TWIN = "acme/training", "acme/other", "globex/storage", "globex/twin"
IN_STORAGE = ["10.50.0.1", "fd00:50::1"]
MARKER = b"the quick brown secret"


@pytest.fixture(scope="module")
def four_vpcs(lab):
    lab.give("acme", "acme", "globex", "globex")
    made = []
    for number, (full_name, n) in enumerate(
            [(TRAINING, 10), (OTHER, 30), (STORAGE, 50), (TWIN, 10)], 1):
        namespace, name = full_name.split("/")
        routed = {"name": "routed", "type": "ROUTED", "prefixes": [f"10.{n + 1}.0.0/24"]}
        made += [vpc(name, namespace=namespace,
                     hostPrefixes=[primary(f"10.{n}.0.0/24", f"fd00:{n}::/56"), routed]),
                 attachment(f"machine-{number}", name, f"machine-{number}", namespace)]
    lab.enforce(*made)
    for number, n in enumerate([10, 30, 50, 10], 1):
        for gateway in [f"10.{n}.0.0", f"fd00:{n}::"]:
            lab.box(f"host-{number}").await_reach(gateway)
    yield lab
    lab.clear()


@pytest.fixture
def apart(four_vpcs):
    yield four_vpcs
    four_vpcs.remove_additions()


def join(lab, one, other):
    lab.enforce(peering(one, other), peering(other, one))


@pytest.fixture
def joined(apart):
    join(apart, TRAINING, STORAGE)
    for address in IN_STORAGE:
        apart.box("host-1").await_reach(address)
    return apart


def test_it_takes_both_halves_and_packets_go_straight_from_dpu_to_dpu(apart):
    lab, host = apart, apart.box("host-1")
    lab.apply(peering(TRAINING, STORAGE), tenant="acme")
    lab.await_reason("vpcpeering", "training-storage", "AwaitingPeer")
    assert lab.trace("acme", "machine-1", "--to", "10.50.0.1")["verdict"] != "delivered"

    lab.enforce(peering(STORAGE, TRAINING), tenant="globex")
    lab.await_reason("vpcpeering", "training-storage")
    for address, own in zip(IN_STORAGE, ["10.10.0.1", "fd00:10::1"]):
        host.await_reach(address)
        with switch_captures(lab) as captures, \
                tcp_connection(host, lab.box("host-3"), address) as (near, far):
            assert far.getpeername()[0] == own
            echoes(near, far, MARKER + bytes(60_000))
        vteps = {(frame[29], frame[33]) for frames in captures.values() for frame in frames
                 if MARKER in frame}
        assert vteps == {(1, 3), (3, 1)}
        trace = lab.trace("acme", "machine-1", "--to", address)
        assert trace["verdict"] == "delivered"
        assert STORAGE in [step.get("peer") for step in trace["steps"]]
        assert "machine-3" not in str(trace), "another tenant's Machines are not named"


def test_a_peer_has_names_that_no_one_else_gets(joined):
    name, host = "machine-3.storage.globex.internal", joined.box("host-1")
    eventually(lambda: addresses_of(host, name) == IN_STORAGE, "its addresses")
    assert [name_of(host, address) for address in IN_STORAGE] == [name + "."] * 2
    assert not addresses_of(host, "machine-3.storage.internal")
    for stranger in ["host-2", "host-4"]:
        assert not addresses_of(joined.box(stranger), name)
        assert not name_of(joined.box(stranger), "10.50.0.1")


def test_one_vpc_serves_two_that_cannot_see_each_other(joined):
    lab, other = joined, joined.box("host-2")
    lab.enforce(peering(OTHER, STORAGE), peering(STORAGE, OTHER, prefixes=["10.51.0.0/24"]))
    assert lab.get("vpcpeering", "other-storage")["status"]["imported"] == ["10.51.0.0/24"]
    lab.box("host-3").ip("address add 10.51.0.5/32 dev lo")
    try:
        for host in [lab.box("host-1"), other]:
            host.await_reach("10.51.0.5")
    finally:
        lab.box("host-3").ip("address delete 10.51.0.5/32 dev lo")
    for address in ["10.50.0.1", "10.10.0.1"]:
        assert not other.reaches(address)
    assert not lab.box("host-3").reaches("10.30.0.1", "-I", "10.50.0.1")
    assert lab.trace("globex", "machine-3", "--to", "10.30.0.1")["verdict"] == "not_exported"


def test_an_overlap_is_refused_by_its_prefixes_and_the_first_peering_goes_on(joined):
    lab = joined
    lab.apply(peering(TWIN, STORAGE), peering(STORAGE, TWIN))
    for name in ["storage-twin", "twin-storage"]:
        assert "10.10.0.0/24" in lab.await_reason("vpcpeering", name, "PrefixOverlap", "globex")
    assert not lab.box("host-4").reaches("10.50.0.1")
    with tcp_connection(lab.box("host-3"), lab.box("host-1"), "10.10.0.1") as ends:
        echoes(*ends)


def test_deleting_either_half_ends_its_flows_and_waits_for_the_dpus(joined):
    lab, host = joined, joined.box("host-1")
    with tcp_connection(host, lab.box("host-3"), "10.50.0.1") as ends:
        echoes(*ends, bytes(60_000))
        with lab.stopped("dpu-1/operator"):
            lab.kubectl("delete", "vpcpeering", "storage-training", "--wait=false", tenant="globex")
            lab.await_reason("vpcpeering", "training-storage", "AwaitingPeer")
            lab.await_reason("vpcpeering", "storage-training", "Deleting", "globex")
        lab.kubectl("delete", "vpcpeering", "storage-training", "--ignore-not-found",
                    tenant="globex")
        for dpu, remote in [("dpu-1", "10.50.0.1"), ("dpu-3", "10.10.0.1")]:
            assert not [flow for flow in lab.dataplane(dpu, "flows")["flows"]
                        if flow["remote"]["address"] == remote and flow["state"] == "established"]
        assert not host.reaches("10.50.0.1")


@pytest.mark.full
def test_both_firewalls_apply(joined):
    lab, host = joined, joined.box("host-1")
    with web_server(lab.box("host-3"), "a") as allowed, \
            web_server(lab.box("host-3"), "b") as not_sent, \
            web_server(lab.box("host-3"), "c") as not_taken:
        lab.enforce(policy("out", egress=[allow(allowed, not_taken)]),
                    policy("in", "storage", "globex", ingress=[allow(allowed, not_sent)]))
        for address in IN_STORAGE:
            assert host.curl(address, allowed).startswith("a ")
            assert not host.curl(address, not_sent, 0.5) + host.curl(address, not_taken, 0.5)
    trace = lab.trace("acme", "machine-1", "--to", "10.50.0.1", "--tcp", not_taken)
    assert trace["verdict"] == "firewall_denied" and "globex/in" not in str(trace)


@pytest.mark.full
def test_a_label_names_the_tenants_own_attachments_in_peers_too(joined):
    lab = joined
    join(lab, OTHER, TRAINING)
    lab.enforce(policy("by-label", ingress=[
        {"action": "Allow", "fromAttachments": {"matchLabels": {"role": "client"}}}]))
    targets = ["10.10.0.1", "fd00:10::1"]
    assert not lab.box("host-2").reaches(targets[0])
    for tenant, name in [("globex", "machine-3"), ("acme", "machine-2")]:
        lab.kubectl("label", "vpcattachment", name, "role=client", tenant=tenant)
    for address in targets:
        lab.box("host-2").await_reach(address)
        assert not lab.box("host-3").reaches(address), "a label is its own tenant's word"
    (rule,) = lab.report("acme", "rules", "machine-1")["rules"]
    assert rule["hits"] >= 2 and rule["peers"] == ["10.30.0.0/31", "10.31.0.0/28", "fd00:30::/127"]
    lab.kubectl("label", "vpcattachment", "machine-2", "role-", tenant="acme")
    eventually(lambda: not lab.box("host-2").reaches(targets[0]), "the label's loss to count")


@pytest.mark.full
@pytest.mark.parametrize("requiring", [TRAINING, STORAGE])
def test_it_is_encrypted_if_either_requires_that(apart, requiring):
    lab, (namespace, name) = apart, requiring.split("/")

    def require(mode):
        lab.kubectl("patch", "vpc", name, "--type=merge", "--patch",
                    f'{{"spec": {{"encryption": "{mode}"}}}}', tenant=namespace)
        lab.await_reason("vpc", name, namespace=namespace)

    require("Required")
    with switch_captures(lab) as captures:
        join(lab, TRAINING, STORAGE)
        for address in IN_STORAGE:
            lab.box("host-1").await_reach(address, "-p", MARKER[:16].hex())
            with tcp_connection(lab.box("host-1"), lab.box("host-3"), address) as ends:
                echoes(*ends, MARKER * 3000)
    require("None")
    frames = captures["tor-1"] + captures["tor-2"]
    assert esp_in(frames) and not any(MARKER[:16] in frame for frame in frames)
    lab.box("host-1").await_reach("10.50.0.1")
    for host in ["host-1", "host-3"]:
        lab.box(host).ip("route flush cache")


@pytest.mark.full
@pytest.mark.parametrize("how", ["upgrade", "crash"])
def test_a_connection_and_names_outlive_both_data_planes(joined, how):
    lab, host = joined, joined.box("host-1")
    with tcp_connection(host, lab.box("host-3"), "fd00:50::1") as ends, \
            lab.stopped("dpu-1/operator", "dpu-3/operator"):
        for dpu in ["dpu-1", "dpu-3"]:
            lab.replace_dataplane(dpu, how)
            echoes(*ends, bytes(60_000))
        assert addresses_of(host, "machine-3.storage.globex.internal") == IN_STORAGE
