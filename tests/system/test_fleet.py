"""Rollouts, failures and the end of a tenant. All of it is slow.

    mgmt ─ out of band ─ bmc, dpu-N, cluster-NAME       host-N ═ dpu-N ─ fabric ─ cluster-NAME
"""

import contextlib
import json
import threading
import time

import pytest

from lab import Lab, attachment, manifest, vpc
from nodes import (await_check, await_cordon, boot_id, check_of, end_job, fault, job_was_drained,
                   node, start_job, transitions, want_firmware, watching)
from pools import Acme
from support import TIMEOUT, echoes, eventually, tcp_connection

pytestmark = pytest.mark.full

ALL = [1, 2, 3, 4]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Its hosts are alike, so that one FirmwareBaseline has them all."""
    started = Lab(tmp_path_factory.mktemp("fleet"))
    started("up", "--vendor", "standard")
    yield started
    started("down")


@contextlib.contextmanager
def updates_under_way(lab):
    """Yields the sets of Machines that have been taking an update together, in order."""
    history = [set()]

    def note(machine):
        number = int(machine["metadata"]["name"].removeprefix("machine-"))
        now = history[-1] | {number} if "update" in machine["status"] else history[-1] - {number}
        if now != history[-1]:
            history.append(now)

    with watching(lab, note):
        yield history


def await_rollout(lab, kind, name, updated):
    eventually(lambda: lab.get(kind, name)["status"]["rollout"].items()
               >= {"updated": updated, "updating": 0}.items(), f"{updated} Machines to have it")


def version_on(lab, box, component):
    return json.loads(lab.redfish(box, f"UpdateService/FirmwareInventory/{component}"))["Version"]


def test_firmware_rolls_out_by_a_canary_past_a_busy_node(lab):
    lab.give("acme/acme", "acme/acme", None, None)
    start_job(lab, 1)
    lab.run("nimbus", "rollout", "pause", "firmwarebaseline/lab")
    want_firmware(lab, "BIOS", "2.0")
    want_firmware(lab, "DPU_OS", "2.0")
    assert "0 of 4" in lab.await_reason("firmwarebaseline", "lab", "Paused")
    enrolment = lab.get("dpu", "dpu-2")["status"]["enrolment"]
    with updates_under_way(lab) as history:
        lab.run("nimbus", "rollout", "resume", "firmwarebaseline/lab")
        await_rollout(lab, "firmwarebaseline", "lab", 3)
    assert history[:3] == [set(), {3}, set()] and {2, 4} in history
    assert max(map(len, history)) == 2 and not any(1 in together for together in history)
    assert lab.get("dpu", "dpu-2")["status"]["enrolment"] != enrolment

    waiting = check_of(lab, 1, "DPUFirmware")
    assert (waiting["status"], waiting["reason"]) == ("True", "AwaitingRollout")
    await_cordon(lab, 1, None)
    end_job(lab, 1)
    lab.await_reason("firmwarebaseline", "lab", "Complete")
    for number in ALL:
        assert version_on(lab, f"host-{number}", "BIOS") == "2.0"
        assert lab.acts_of(f"dpu-{number}").count("flash DPU_OS 2.0") == 1
    await_cordon(lab, 1, None)


def test_n4_a_reconfigure_reboot_applies_the_firmware_that_waits_for_a_busy_node(lab):
    lab.give("acme/acme", "acme/acme", None, None)
    acme = Acme(lab)
    start_job(lab, 1)
    acme.await_node(1, "CWActive", "Busy")
    lab.run("nimbus", "rollout", "pause", "firmwarebaseline/lab")
    want_firmware(lab, "BIOS", "2.1")
    want_firmware(lab, "DPU_OS", "2.1")
    lab.run("nimbus", "rollout", "resume", "firmwarebaseline/lab")
    await_rollout(lab, "firmwarebaseline", "lab", 3)
    eventually(lambda: lab.await_reason("firmwarebaseline", "lab", "RollingOut").endswith(
        "waits for machine-1 (busy)"), "the rollout to name it")
    assert "BIOS 2.1" in acme.await_node(1, "UpdatePending", "Firmware")["message"]
    acts = len(lab.acts_of("host-1"))
    acme.reboot("machine-1", "--immediate", "--reconfigure")
    lab.await_reason("firmwarebaseline", "lab", "Complete")
    assert version_on(lab, "host-1", "BIOS") == version_on(lab, "dpu-1", "DPU_OS") == "2.1"
    assert "production-powercycle" not in transitions(lab, 1)[-2:]
    assert lab.acts_of("host-1")[acts:].count("power on") == 1
    acme.await_node(1, "UpdatePending", "none")
    acme.kubectl("delete", "jobs", "--all")
    await_cordon(lab, 1, None)


def test_a_rollout_stops_at_its_first_failure_and_can_be_resumed_and_undone(lab):
    def await_halt(cause):
        assert cause in lab.await_reason("firmwarebaseline", "lab", "Halted")
        assert [version_on(lab, f"host-{number}", "BMC") for number in ALL] == ["1.0"] * 4

    lab.give("acme/acme", "acme/acme", "acme/acme", None)
    before = boot_id(lab, 1)
    with fault(lab, 4, "FlashIgnored"):
        want_firmware(lab, "BMC", "2.0")
        await_halt("machine-4: CheckVersions failed: after its update, on the host, BMC is 1.0")
        lab.await_state(4, "fail")
    with fault(lab, 1, "FlashFails"):
        lab.run("nimbus", "rollout", "resume", "firmwarebaseline/lab")
        await_halt("machine-1: Flash BMC failed: Writing BMC failed")
    want_firmware(lab, "BMC", "3.0", digest="0" * 64)
    await_halt("has the digest")
    assert "flash BMC 3.0" not in lab.acts_of("host-1")
    lab.run("nimbus", "machine", "retry", "machine-4")

    want_firmware(lab, "BMC", "2.0")
    lab.run("nimbus", "rollout", "pause", "firmwarebaseline/lab")
    lab.await_state(4, "ready")
    lab.run("nimbus", "rollout", "resume", "firmwarebaseline/lab")
    for version in ["2.0", "1.0"]:
        lab.await_reason("firmwarebaseline", "lab", "Complete")
        assert [version_on(lab, f"host-{number}", "BMC") for number in ALL] == [version] * 4
        if version == "2.0":
            lab.run("nimbus", "rollout", "undo", "firmwarebaseline/lab")
    assert boot_id(lab, 1) == before


def test_field_case_l4_a_live_setting_and_one_that_needs_a_restart(lab):
    def runs():
        return [lab.get("dpu", f"dpu-{number}")["status"]["run"] for number in ALL]

    lab.give("acme/acme", "acme/acme", None, None)
    address = lab.get("vpcattachment", "node-machine-2")["status"]["addresses"][0]
    before = runs()
    with lab.box("host-1").udp_socket() as sender, lab.box("host-2").udp_socket() as receiver:
        receiver.bind((address, 0))
        lab.patch("zone", "lab-01a", {"leaseSeconds": 7200, "rollout": {"maxUnavailable": 2}})
        done = threading.Thread(target=lab.await_reason, args=["zone", "lab-01a", "Accepted"])
        done.start()
        while done.is_alive():  # A lost datagram would never be received.
            sender.sendto(b"still here", receiver.getsockname())
            assert receiver.recv(100) == b"still here"
    assert runs() == before
    for number in ALL:
        assert lab.get("dpu", f"dpu-{number}")["spec"]["bindings"][0]["vpc"]["leaseSeconds"] == 7200

    with updates_under_way(lab) as history:
        lab.patch("zone", "lab-01a", {"dataplane": {"cpus": [1023]}})
        assert "machine-3: AwaitNetwork took more" in lab.await_reason("zone", "lab-01a", "Halted")
        await_check(lab, 3, "NetworkConfig", "True")
    assert history == [set(), {3}, set()]
    assert [old == new for old, new in zip(before, runs())] == [True, True, False, True]
    lab.run("nimbus", "rollout", "undo", "zone/lab-01a")
    lab.await_health()

    with tcp_connection(lab.box("host-1"), lab.box("host-2"), address) as ends, \
            updates_under_way(lab) as history:
        lab.patch("zone", "lab-01a", {"dataplane": {"repliesPerSecond": 2000}})
        lab.await_reason("zone", "lab-01a", "Accepted")
        echoes(*ends)
    assert history[:3] == [set(), {3}, set()] and max(map(len, history)) == 2
    for number in ALL:
        assert lab.dataplane(f"dpu-{number}")["tuning"] == {"repliesPerSecond": 2000}


def test_faulty_hardware_leaves_its_tenant_and_returns_only_by_onboarding(lab):
    lab.give("acme/acme", "acme", None, None)
    start_job(lab, 1)
    faults = {1: ("SensorFailure", "on the host, SensorFailure is critical"),
              2: ("SecureBootOff", "secure boot is off on the host"),
              3: ("SerialChanged", "HOST0003B, not"), 4: ("PartChanged", "drive Disk.Bay.0")}
    lab.exec("host-2", "touch", "/run/disk/secret")
    with contextlib.ExitStack() as stack:
        for number, (reason, _) in faults.items():
            stack.enter_context(fault(lab, number, reason))
        for number, (_, cause) in faults.items():
            assert cause in lab.await_state(number, "triage")["cause"]
            assert lab.acts_of(f"host-{number}")[-2:] == ["power off", "power on"]
            assert not lab.get("dpu", f"dpu-{number}")["spec"]["bindings"]
    assert node(lab, 1) is None
    assert job_was_drained(lab, 1)
    refusal = lab.run("nimbus", "machine", "retry", "machine-1", check=False)
    assert "has not failed" in refusal.stderr

    for number, state in [(1, "debug"), (2, "rma")]:
        lab.run("nimbus", "machine", state, f"machine-{number}")
        lab.await_state(number, state)
    assert not lab.exec("host-2", "ls", "/run/disk").stdout
    assert not lab.exec("dpu-2", "ls", "/run/disk").stdout

    lab.patch("zone", "lab-01a", {"lifecycle": {"technician": True}})
    for number in ALL:
        lab.run("nimbus", "machine", "onboard", f"machine-{number}")
    for number in ALL:
        eventually(lambda: "technician" in lab.machine(number)["progress"].get("message", ""),
                   "a wait for the technician")
    lab.run("nimbus", "machine", "certify", "machine-1")
    lab.await_state(1, "production")
    assert lab.machine(2)["state"] == "onboard"
    lab.patch("zone", "lab-01a", {"lifecycle": {"technician": False}})
    lab.await_health()


def test_each_failure_has_a_cause_and_a_retry_and_a_hung_bmc_holds_up_no_one(lab):
    lab.give(None, "acme", None, None)
    usual = lab.get("zone", "lab-01a")["spec"]["lifecycle"]
    failing = {"name": "gpu", "job": {"template": {"spec": {"containers": [
        {"name": "gpu", "image": "busybox:lab", "command": ["false"]}]}}}}
    with fault(lab, 1, "BMCHangs"), fault(lab, 2, "EraseFails"), fault(lab, 3, "NoBoot"):
        lab.patch("zone", "lab-01a", {"lifecycle": {"tests": [failing]}})
        lab.assign(1, "globex")
        lab.assign(2, None)
        lab.run("nimbus", "machine", "triage", "machine-4")
        lab.await_state(4, "triage")
        lab.run("nimbus", "machine", "onboard", "machine-4")
        assert "refused to be sanitized" in lab.await_state(2, "fail")["cause"]
        assert "RunTests failed: test gpu" in lab.await_state(4, "fail")["cause"]
        assert lab.machine(1)["state"] != "production"

        lab.patch("zone", "lab-01a", {"lifecycle": {"timers": {"bootSeconds": 10}}})
        lab.assign(3, "acme/acme")
        assert "took more than 10 s" in lab.await_state(3, "fail")["cause"]
        assert not lab.get("secrets", namespace="kube-system", cluster="acme")["items"]
    lab.patch("zone", "lab-01a", {"lifecycle": usual})
    flashes = len(lab.acts_of("dpu-4"))
    for number in ALL:
        if lab.machine(number)["state"] == "fail":
            lab.run("nimbus", "machine", "retry", f"machine-{number}")
    lab.await_health()
    assert len(lab.acts_of("dpu-4")) == flashes


def test_field_case_l1_a_data_plane_that_keeps_exiting_is_never_ready(lab):
    lab.give(None, None, None, None)
    lab.run("nimbus", "machine", "triage", "machine-1")
    lab.await_state(1, "triage")
    lab.assign(1, "acme/acme")
    lab.run("nimbus", "machine", "onboard", "machine-1")
    eventually(lambda: lab.machine(1)["steps"][0]["action"] == "Join", "its DPU to be installed")

    states, messages = set(), set()

    def note(machine):
        if machine["metadata"]["name"] == "machine-1":
            states.add(machine["status"]["state"])
            messages.add(machine["status"]["progress"].get("message", ""))

    with watching(lab, note):
        deadline, rounds_in_seatrial = time.monotonic() + 2 * TIMEOUT, 0
        while rounds_in_seatrial < 6:
            assert time.monotonic() < deadline and states <= {"onboard", "zap", "seatrial"}
            lab("kill", "dpu-1/dataplane")
            time.sleep(2)  # The fault itself.
            rounds_in_seatrial += "seatrial" in states
    assert states <= {"onboard", "zap", "seatrial"}
    assert "dpu-1 has not forwarded for 4 s without a break" in messages
    lab.await_state(1, "production")


def test_deleting_a_namespace_releases_all_though_its_cluster_is_down(lab):
    lab.give("globex/globex", "globex", None, None)
    lab.enforce(vpc("metal", "10.10.0.0/24", namespace="globex"),
                attachment("a", "metal", "machine-2", "globex"),
                manifest("PublicIP", "a", {"attachment": "a"}, "globex"))
    lab.exec("host-2", "touch", "/run/disk/secret")
    kept = [{**item, "metadata": {key: item["metadata"][key] for key in ["name", "namespace"]}}
            for item in [lab.get("vpc", "kubernetes", "globex"),
                         lab.get("cluster", "globex", "globex"),
                         lab.get("rolebinding", "tenant", "globex")]]
    lab("stop", "cluster-globex/apiserver")
    try:
        lab.await_reason("cluster", "globex", "Unreachable", "globex")
        assert check_of(lab, 1, "ClusterMembership")["status"] == "Unknown"
        lab.kubectl("delete", "namespace", "globex", "--timeout=120s")
        eventually(lambda: lab.get("namespace", "globex", check=False), "a new Namespace")
        lab.apply(*kept, vpc("metal", "10.10.0.0/24", namespace="globex"),
                  attachment("a", "metal", "machine-2", "globex"))
        for number in [1, 2]:
            assert lab.await_state(number, "ready")["holder"]["cluster"] == "onboarding"
            assert "tenant" not in lab.get("machine", f"machine-{number}")["spec"]
            assert "release" in transitions(lab, number)
        lab.await_reason("vpcattachment", "a", "MachineNotHeld", "globex")
        assert not lab.exec("host-2", "ls", "/run/disk").stdout
    finally:
        lab("start", "cluster-globex/apiserver")
    lab.await_reason("cluster", "globex", "Reachable", "globex")
    eventually(lambda: not lab.get("nodes", cluster="globex")["items"], "its old Node to go")
    lab.remove_vpcs()
