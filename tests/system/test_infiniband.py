"""Partitions, on Debian's OpenSM and ibsim. What is in force is read with smpquery."""

import contextlib
import json
import os
import random

import pytest

from infiniband import (DEFAULT, FULL, MACHINES, OPTIONS, PARTITIONS, console, edited, full_keys,
                        guid, is_only_in, key_of, keys_in, leaks, place, read, set_switch_table,
                        tables)
from lab import attachment, vpc
from nodes import await_check, await_check_reason, await_cordon, check_of, node
from pools import GPU_TYPE, node_pool
from support import eventually, in_background

SEED = int(os.environ.get("NIMBUS_CHAOS_SEED", 1))
MANAGER = {"type": "OpenSM", "url": "https://192.168.0.10:8147", "secret": "fabric-lab"}

pytestmark = pytest.mark.slow


def fabric(name, **spec):
    return {"apiVersion": "nimbus.dev/v1alpha1", "kind": "Fabric", "metadata": {"name": name},
            "spec": spec}


@pytest.fixture
def rivals(lab):
    """acme's cluster has machine-1, and globex's has machine-3."""
    lab.give("acme/acme", None, "globex/globex", None)
    yield lab
    lab.await_health()


def await_waiting(lab, number, words):
    """Returns its status, once that says why it waits."""
    return eventually(lambda: words in (status := lab.machine(number))["conditions"][0]["message"]
                      and status, f"machine-{number} to wait for '{words}'")


def assert_undisturbed(lab):
    assert lab.machine(1)["state"] == "production"
    assert not node(lab, 1)["spec"].get("unschedulable")
    assert key_of(lab, "acme") in full_keys(lab, 1)


def test_each_cluster_and_the_spares_have_a_partition_and_bare_metal_has_none(lab):
    lab.give("acme/acme", None, "globex/globex", "acme")
    found = tables(lab)
    keys = [key_of(lab, tenant) for tenant in ["acme", "nimbus-system", "globex"]]
    assert len(set(keys)) == 3
    for number, key in enumerate(keys, 1):
        assert is_only_in(found[number], key)
    assert keys_in(found[4]) == {DEFAULT}
    assert not leaks(found, {number: number for number in MACHINES})

    status = lab.status()
    assert [(item["name"], item["machines"], item["switches"]) for item in status["fabrics"]] == [
        ("lab", 4, 18)]
    assert {(item["namespace"], int(item["pkey"], 16), item["machines"])
            for item in status["partitions"]} == {
                ("acme", keys[0], 1), ("nimbus-system", keys[1], 1), ("globex", keys[2], 1)}
    assert [(item["leafgroup"], item["machines"], item["free"])
            for item in status["leafgroups"]] == [("leaf-1-0", 2, 1), ("leaf-2-0", 2, 0)]
    own = lab.status(*lab.as_tenant("acme"))
    assert [item["namespace"] for item in own["partitions"]] == ["acme"] and not own["fabrics"]
    assert node(lab, 3, "globex")["metadata"]["labels"].items() >= {
        "ib.coreweave.cloud/fabric": "lab", "ib.coreweave.cloud/superpod": "spine-1",
        "backend.coreweave.cloud/leafgroup": "leaf-2-0"}.items()


def test_an_attachment_is_ready_only_once_its_ports_are_in_the_vpcs_partition(lab):
    lab.give("acme/acme", None, "globex/globex", "acme")
    try:
        lab.enforce(vpc("rdma", "10.30.0.0/24", infiniband=True))
        with lab.stopped("ib/opensm"):
            lab.apply(attachment("rdma", "rdma", "machine-4"))
            eventually(
                lambda: "InfiniBand" in lab.await_reason("vpcattachment", "rdma", "Applying"),
                "it to wait for its partition")
        lab.await_reason("vpcattachment", "rdma")
        key = key_of(lab, "acme", "rdma")
        assert is_only_in(tables(lab, [4])[4], key)

        lab.enforce(attachment("second", "rdma", "machine-1"))
        own = key_of(lab, "acme")
        assert all(table[0] == FULL | own and FULL | key in table for table in tables(lab, [1])[1])
    finally:
        lab.remove_vpcs()
    eventually(lambda: f"{key:#x}" not in json.dumps(lab.get("fabric", "lab")["status"]),
               "its key to be freed")
    assert full_keys(lab, 1) == {own} and not full_keys(lab, 4)


@pytest.mark.parametrize("process", ["ib/opensm", pytest.param("ib/agent", marks=pytest.mark.full)])
def test_with_the_manager_away_tenants_go_on_and_nothing_changes_hands(rivals, process):
    lab = rivals
    erasures = lab.machine(3)["host"].get("erased")
    with lab.stopped(process):
        lab.await_reason("fabric", "lab", "ManagerAway")
        lab.assign(2, "acme/acme")
        lab.assign(3, "acme/acme")
        for number in [2, 3]:
            status = await_waiting(lab, number, "waiting for the manager of Fabric lab")
            assert status.get("holder", {}).get("tenant") != "acme"
        assert status["host"].get("erased") in [None, erasures]
        assert_undisturbed(lab)
    for number in [2, 3]:
        eventually(lambda: node(lab, number), f"machine-{number} to join")
        assert is_only_in(tables(lab, [number])[number], key_of(lab, "acme"))


def test_a_port_that_is_put_in_another_tenants_partition_is_taken_out(rivals):
    lab = rivals
    ours, theirs = key_of(lab, "acme"), key_of(lab, "globex")
    with lab.stopped("ib/agent"):
        lab.exec("ib", "sh", "-c", f"echo 'extra={theirs:#x} : {guid(1, 0)}=full ;' >>{PARTITIONS}")
        lab("kill", "ib/opensm")
        eventually(lambda: theirs in full_keys(lab, 1), "OpenSM to take up the edit")
    eventually(lambda: is_only_in(tables(lab, [1])[1], ours), "the edit to be undone")
    lab.await_health()

    set_switch_table(lab, 1, 5, FULL | ours, DEFAULT, FULL | theirs)
    eventually(lambda: "resetting the link of port " + guid(1, 5) in lab("logs", "ib/agent").stdout,
               "the table to be noticed")
    eventually(lambda: is_only_in(tables(lab, [1])[1], ours), "the table to be mended")


@pytest.mark.full
def test_a_partition_that_is_not_ours_is_left_alone_and_a_leak_through_it_is_named(rivals):
    lab = rivals
    storage = "# Ask storage before changing this.\nstorage=0x0100 : {}=full, {}={} ;\nDefault="
    with edited(lab, PARTITIONS, "Default=", storage.format(guid(1, 0), guid(3, 0), "limited")):
        assert "machine-3 through the partition 0x0100" in await_check_reason(
            lab, 1, "FabricMembership", "ForeignPartition")
        lab.assign(2, "acme/acme")
        lab.await_state(2, "production")
        assert "# Ask storage before changing this.\nstorage=0x0100" in read(lab, PARTITIONS)
        assert 0x100 in full_keys(lab, 1)
        assert_undisturbed(lab)


@pytest.mark.parametrize("path, old, new, remedy", [
    (PARTITIONS, "ALL=limited", "ALL=full", "Default=0x7fff : ALL=limited"),
    (OPTIONS, "part_enforce both", "part_enforce off", "set part_enforce both"),
    (OPTIONS, r"(?m)^m_key \w+", "m_key 0", "set m_key in opensm.conf"),
    (OPTIONS, r"sa_key \w+", "# no key", "set sa_key in opensm.conf")],
    ids=["default", "enforcement", "m_key", "sa_key"])
def test_an_unsafe_fabric_says_what_to_set_and_delivers_nothing(rivals, path, old, new, remedy):
    lab = rivals
    with edited(lab, path, old, new):
        assert remedy in lab.await_reason("fabric", "lab", "Unsafe")
        await_check_reason(lab, 2, "FabricMembership", "UnsafeFabric")
        lab.assign(2, "acme/acme")
        assert await_waiting(lab, 2, remedy)["holder"]["tenant"] == "nimbus-system"
        assert_undisturbed(lab)
        lab.assign(2, None)


def test_with_no_fabric_no_machine_goes_to_a_tenant_until_an_admin_declares_one(rivals):
    lab = rivals
    before = lab.get("fabric", "lab")
    keys = [key_of(lab, tenant) for tenant in ["acme", "globex"]]
    everything = {"matchLabels": {}}
    lab.kubectl("delete", "fabric", "lab")
    try:
        assert guid(2, 0) in await_check_reason(lab, 2, "FabricMembership", "NoFabric")
        lab.assign(2, "acme/acme")
        assert await_waiting(lab, 2, "no Fabric covers")["state"] == "ready"
        assert lab.machine(1)["state"] == "production"
        assert not node(lab, 1)["spec"].get("unschedulable")

        lab.apply(fabric("by-hand", tenancy="SingleTenant", tenant="globex",
                         machineSelector=everything))
        assert await_waiting(lab, 2, "is for one other tenant")["state"] == "ready"
        lab.apply(fabric("by-hand", tenancy="Shared", machineSelector=everything))
        lab.await_state(2, "production")
    finally:
        lab.kubectl("delete", "fabric", "by-hand", "--ignore-not-found")
        lab.apply(fabric("lab", **before["spec"]))
    lab.await_health()
    assert [key_of(lab, tenant) for tenant in ["acme", "globex"]] == keys
    eventually(lambda: is_only_in(tables(lab, [2])[2], keys[0]), "machine-2 to join acme's")


@pytest.mark.parametrize("spec, cause", [
    ({}, "set either manager"),
    ({"manager": MANAGER, "tenancy": "Shared"}, "set either manager"),
    ({"tenancy": "SingleTenant"}, "spec.tenant"),
    ({"manager": {**MANAGER, "url": "http://192.168.0.10"}}, "not a server's URL"),
    ({"manager": MANAGER, "partitionKeys": {"first": 9000}}, "must run upwards"),
    ({"manager": MANAGER, "partitionKeys": {"first": 32700, "last": 32767}}, "partitionKeys.last")])
def test_a_fabric_that_makes_no_sense_is_refused(lab, spec, cause):
    assert cause in lab.apply(fabric("wrong", **spec), check=False).stderr


def test_the_agent_answers_only_to_its_token_and_to_one_fabric(lab):
    ask = ["curl", "--silent", "--insecure", "--noproxy", "*", MANAGER["url"] + "/v1/subnet"]
    for options in [[], ["--header", "Authorization: Bearer guess"], ["--data", "{}"]]:
        assert lab.box("mgmt").run(*ask, *options).stdout == "the token is wrong\n"
    lab.apply(fabric("twin", manager=MANAGER))
    try:
        assert "Fabric lab has this manager" in lab.await_reason("fabric", "twin", "Misconfigured")
    finally:
        lab.kubectl("delete", "fabric", "twin")


@contextlib.contextmanager
def moved(lab, adapter, home, *elsewhere):
    console(lab, f'Unlink "{adapter}"[1]', f'Link "{adapter}"[1] "{elsewhere[0]}"[{elsewhere[1]}]')
    try:
        yield
    finally:
        console(lab, f'Unlink "{adapter}"[1]', f'Link "{adapter}"[1] {home}')


def test_a_link_that_is_down_slow_or_miscabled_is_named_by_switch_and_port(rivals):
    lab = rivals
    lab("link", "host-1/ib2", "down")
    assert "port 1 of switch leaf-1-2" in await_check_reason(lab, 1, "FabricLinks", "LinkDown")
    await_cordon(lab, 1, "FabricLinks")
    lab("link", "host-1/ib2", "up")
    await_cordon(lab, 1, None)

    set_width = ["ibportstate", "--Direct", *place(2, 6), "width"]
    lab.exec("ib", *set_width, 1)
    assert "port 2 of switch leaf-1-6 runs at 50 Gb/s, not 200" in await_check_reason(
        lab, 2, "FabricLinks", "SlowLink")
    lab.exec("ib", *set_width, 2)
    await_check(lab, 2, "FabricLinks", "True")

    with moved(lab, "host-4-ib1", '"leaf-2-1"[2]', "leaf-1-1", 3):
        assert "port 3 of switch leaf-1-1" in await_check_reason(lab, 4, "FabricLinks", "Miscabled")
        assert lab.machine(4)["backend"]["leafgroup"] == "leaf-2-0"
        assert all(check_of(lab, number, "FabricLinks")["status"] == "True" for number in [1, 2, 3])


@pytest.mark.full
def test_a_link_that_flaps_fails_its_check_until_it_has_been_steady(rivals):
    lab = rivals
    for _ in range(3):
        lab("link", "host-2/ib7", "down")
        eventually(lambda: "lid" not in lab.machine(2)["fabricPorts"][7], "the link to go down")
        lab("link", "host-2/ib7", "up")
        eventually(lambda: lab.machine(2)["fabricPorts"][7]["lid"], "the link to come up")
    assert "port 2 of switch leaf-1-7" in await_check_reason(lab, 2, "FabricLinks", "Flapping")


def test_a_host_that_claims_another_tenants_guid_loses_its_link_and_gains_no_key(rivals):
    lab = rivals
    route, port = place(3, 0)

    def is_disabled():
        return "Disabled" in lab.exec("ib", "smpquery", "--Direct", "portinfo", route, port).stdout

    def claim(port_guid):  # ibsim gives a port the GUID after its adapter's.
        console(lab, f'Guid "host-3-ib0" {int(port_guid, 16) - 1:#x}')

    claim(guid(1, 0))
    try:
        assert "port 1 of switch leaf-2-0" in await_check_reason(lab, 3, "FabricLinks", "Impostor")
        eventually(is_disabled, "its switch port to be disabled")
        allowed = lab.exec("ib", "smpquery", "--Direct", "pkeys", route, port).stdout
        assert f"{FULL | key_of(lab, 'acme'):#x}" not in allowed
        assert_undisturbed(lab)
        assert is_only_in(tables(lab, [1])[1], key_of(lab, "acme"))
    finally:
        claim(guid(3, 0))
    lab.assign(3, None)
    eventually(lambda: not is_disabled(), "it to be enabled once the tenant has gone")
    for state in ["down", "up"]:  # ibsim trains no link by itself.
        lab("link", "host-3/ib0", state)


@pytest.mark.full
def test_a_pool_fills_the_fewest_leafgroups(lab, acme):
    lab.give("globex/globex", None, None, None)
    acme.apply(node_pool(targetNodes=2))
    assert acme.await_nodes(2) == [3, 4]
    assert [(item["type"], item["free"]) for item in lab.status()["leafgroups"]] == [
        (GPU_TYPE, 1), (GPU_TYPE, 0)]


def owners_of(lab):
    """For each Machine, who may be running software on it, and a mark that changes with that."""
    statuses = [item["status"] for item in lab.get("machines")["items"]]
    return {number: (status["holder"]["tenant"], status["since"], status["state"])
            for number, status in enumerate(statuses, 1) if "holder" in status}


@pytest.mark.parametrize("steps", [8, pytest.param(100, marks=pytest.mark.full)])
def test_no_two_tenants_ever_share_a_key_in_a_random_history(lab, steps):
    chance = random.Random(SEED + steps)
    readings = []

    def keep_reading(stop):
        while not stop.is_set():
            before, found, after = owners_of(lab), tables(lab), owners_of(lab)
            steady = {number: one for number, one in before.items() if after.get(number) == one}
            owners = {number: tenant for number, (tenant, _, _) in steady.items()}
            assert not leaks(found, owners), (owners, found)
            for number, (tenant, _, state) in steady.items():
                assert state != "production" or is_only_in(found[number], key_of(lab, tenant))
            readings.append(set(owners.values()))

    lab.give("acme/acme", None, "globex/globex", None)
    with in_background(keep_reading):
        for _ in range(steps):
            number = chance.choice(MACHINES)
            holder = chance.choice(["acme/acme", "globex/globex", None])
            lab.assign(number, holder)
            for _ in range(chance.choice([1, 3])):
                if chance.random() < 0.5:
                    lab("kill", chance.choice(["ib/agent", "ib/opensm"] * 2 + ["mgmt/controller"]))
                count = len(readings)
                eventually(lambda: len(readings) > count, "another reading")
            if chance.random() < 0.3:
                lab.await_state(number, "production" if holder else "ready")
        lab.await_health()
    print(f"{len(readings)} readings")
    assert any(owners >= {"acme", "globex"} for owners in readings)
    found = tables(lab)
    for number, (tenant, _, _) in owners_of(lab).items():
        assert is_only_in(found[number], key_of(lab, tenant))
