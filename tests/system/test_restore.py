"""The management cluster's etcd is put back to a real snapshot, under running programs.

    host-1 ═ dpu-1 ─┬─ tor-1, tor-2    acme's, in the backup too
    host-2 ═ dpu-2 ─┤                  acme's, and in a second VPC since the backup
    host-3 ═ dpu-3 ─┘                  a spare in the backup, globex's since, and out of reach
"""

import contextlib
import json

import pytest

from lab import attachment, manifest, vpc
from support import echoes, eventually, tcp_connection

DPUS = ["dpu-1", "dpu-2", "dpu-3"]


def restore(lab):
    for process in ["apiserver", "etcd"]:
        lab("stop", f"mgmt/{process}")
    try:
        lab.exec("mgmt", "rm", "-r", "/run/etcd")
        lab.exec("mgmt", "etcdctl", "snapshot", "restore", "/run/backup", "--data-dir=/run/etcd")
    finally:
        for process in ["etcd", "apiserver"]:
            lab("start", f"mgmt/{process}")
    eventually(lambda: lab.get("zones", check=False), "the API server")
    lab("kill", "mgmt/controller-manager")


def recovery(lab):
    return (lab.get("recovery", "restore", check=False) or {}).get("status", {})


def proceed(lab, word):
    lab.kubectl("patch", "recovery", "restore", "--type=merge", "-p",
                json.dumps({"spec": {"proceed": word}}))


def vpcs_in_force(lab, dpu):
    return {port["vpc"] for port in lab.dataplane(dpu)["ports"]} - {""}


def test_nothing_in_use_is_handed_out_after_a_restore(lab):
    lab.give("acme", "acme", None, None)
    lab.enforce(vpc("old", "10.10.0.0/24"), attachment("one", "old", "machine-1"),
                attachment("two", "old", "machine-2"))
    lab.exec("mgmt", "etcdctl", "snapshot", "save", "/run/backup")
    lab.give("acme", "acme", "globex", None)
    lab.enforce(vpc("lost", "10.20.0.0/24"), attachment("lost", "lost", "machine-2"),
                vpc("theirs", "10.30.0.0/24", namespace="globex"),
                attachment("theirs", "theirs", "machine-3", "globex"),
                manifest("PublicIP", "theirs", {"attachment": "theirs"}, "globex"))
    lab.box("host-1").await_reach("10.10.0.3")
    lab.await_health()
    lost_address = lab.get("publicip", "theirs", "globex")["status"]["address"]
    versions = [lab.dataplane(dpu)["version"] for dpu in DPUS]
    acts = lab.acts_of("host-3")

    with contextlib.ExitStack() as stack:
        ends = stack.enter_context(
            tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3"))
        stack.callback(lab, "link", "dpu-3/oob", "up")
        lab("link", "dpu-3/oob", "down")
        restore(lab)
        assert lab.machine(3)["state"] == "ready"
        lab.assign(3, "acme")
        lab.apply(vpc("next", "10.40.0.0/24"), manifest("PublicIP", "next", {"attachment": "one"}))

        eventually(lambda: recovery(lab).get("silentDpus") == ["dpu-3"], "the others to answer")
        proceed(lab, True)
        assert "dpu-3" in lab.await_reason("recovery", "restore", "AwaitingDpus")
        assert lab.status()["problems"][0]["kind"] == "Recovery"
        proceed(lab, False)
        lab("link", "dpu-3/oob", "up")
        lab.await_reason("recovery", "restore", "AwaitingAdmin")
        assert recovery(lab)["doubtfulMachines"] == {
            "machine-3": "it is in a VPC of globex, and the backup gives it to no tenant"}
        assert "status" not in lab.get("vpc", "next")
        assert "status" not in lab.get("publicip", "next")
        assert [lab.dataplane(dpu)["version"] for dpu in DPUS] == versions
        echoes(*ends)

        proceed(lab, True)
        lab.await_reason("publicip", "next")
        assert [vpcs_in_force(lab, dpu) for dpu in DPUS] == [{"acme/old"}, {"acme/old"}, set()]
        assert not lab.get("recoveries")["items"]
        assert lab.get("publicip", "next")["status"]["address"] != lost_address
        [grant] = [grant for record in lab.get("addressrecords")["items"]
                   for grant in record["spec"]["grants"]
                   if grant["prefix"] == f"{lost_address}/32" and "restore" in grant["holder"]]
        assert grant["tenant"] == "globex" and "until" in grant
        parked = lab.await_state(3, "debug")
        assert "restored" in parked["cause"]
        assert lab.acts_of("host-3") == acts
        echoes(*ends)

    lab.assign(3, None)
    lab.run("nimbus", "machine", "onboard", "machine-3")
    lab.remove_additions()
    assert "erased" not in parked["host"] and lab.await_state(3, "ready")["host"]["erased"]
    lab.remove_vpcs()


@contextlib.contextmanager
def operators_paused(lab):
    """Yields their DPUs' names."""
    dpus = [dpu["metadata"]["name"] for dpu in lab.get("dpus")["items"]]
    for dpu in dpus:
        lab("pause", f"{dpu}/operator")
    try:
        yield dpus
    finally:
        for dpu in dpus:
            lab("resume", f"{dpu}/operator")


@pytest.mark.full
def test_s13_a_backup_that_is_newer_than_one_heartbeat_does_not_pass_for_an_outage(lab):
    lab.give("acme", None, None, None)
    with operators_paused(lab) as dpus:
        # With so long between beats, this test need not race them.
        for dpu in dpus:
            lab.kubectl("patch", "lease", dpu, "-n", "nimbus-dpu-leases", "--type=merge", "-p",
                        json.dumps({"spec": {"leaseDurationSeconds": 1200}}))
        lab.exec("mgmt", "etcdctl", "snapshot", "save", "/run/backup")
    lab.enforce(vpc("lost", "10.20.0.0/24"), attachment("lost", "lost", "machine-1"))
    with operators_paused(lab):
        with lab.stopped("mgmt/controller"):
            restore(lab)
        eventually(lambda: recovery(lab), "the restore to be noticed")
    lab.await_reason("recovery", "restore", "AwaitingAdmin")
    assert vpcs_in_force(lab, "dpu-1") == {"acme/lost"}
    proceed(lab, True)
    lab.await_health()


def test_s13_a_backup_that_is_seconds_old_is_noticed_and_an_admin_names_the_holder(lab):
    lab.give("acme", None, None, None)
    lab.enforce(vpc("theirs", "10.30.0.0/24", namespace="globex"))
    lab.apply(attachment("theirs", "theirs", "machine-3", "globex"))
    lab.exec("mgmt", "etcdctl", "snapshot", "save", "/run/backup")
    lab.assign(3, "globex")
    lab.await_reason("vpcattachment", "theirs", namespace="globex")
    lab.await_state(3, "production")
    acts = lab.acts_of("host-3")
    with lab.stopped("mgmt/controller"):
        restore(lab)
    eventually(lambda: recovery(lab), "the restore to be noticed")
    lab.await_reason("recovery", "restore", "AwaitingAdmin")
    assert list(recovery(lab)["doubtfulMachines"]) == ["machine-3"]

    lab.patch("recovery", "restore", {"proceed": True, "holders": {"machine-3": "globex"}})
    lab.await_reason("vpcattachment", "theirs", namespace="globex")
    lab.await_health()
    assert lab.machine(3)["state"] == "production" and lab.acts_of("host-3") == acts
    assert vpcs_in_force(lab, "dpu-3") == {"globex/theirs"}
    lab.remove_vpcs()
