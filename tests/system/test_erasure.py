"""Nothing that a tenant has written to a drive, to the firmware or to a TPM reaches the next.

    mgmt ─ out of band ─ bmc       cluster-onboarding ─ fabric ─ dpu-N ═ host-N: agent, swtpm
"""

import base64
import json

import pytest

from nodes import check_of, fault, patch_status, transitions, want_firmware
from quotes import is_quote_good
from support import eventually, run

VARIABLES = "/run/firmware/variables"


def ask(lab, number, verb, state):
    before = lab.machine(number)["since"]
    lab.run("nimbus", "machine", verb, f"machine-{number}")
    eventually(lambda: lab.machine(number)["since"] != before, "it to move")
    return lab.await_state(number, state)


def test_a_tenant_can_read_its_machines_evidence_and_tpm2_tools_accept_it(lab, tmp_path):
    lab.give("acme")
    words = ["get", "attestation", "machine-1", "-n", "acme", "-o", "json"]
    spec = json.loads(lab.kubectl(*words, tenant="acme").stdout)["spec"]
    assert "Forbidden" in lab.kubectl(*words, tenant="globex", check=False).stderr
    assert is_quote_good(spec, tmp_path)
    (tmp_path / "eventLog").write_bytes(base64.b64decode(spec["evidence"]["eventLog"]))
    log = run("tpm2_eventlog", tmp_path / "eventLog").stdout
    assert all(one["sha256"] in log for one in spec["baseline"]) and len(spec["baseline"]) > 10


def test_each_bmc_has_a_password_of_its_own_which_can_be_rotated(lab):
    def lets_in(box, password):
        return bool(lab.redfish(box, "Systems", login=(lab.bmc_login(box)[0], password),
                                check=False))

    factorys = base64.b64decode(lab.get("secret", "host-bmc", "nimbus-system")["data"]["password"])
    before = {box: lab.bmc_login(box)[1] for box in ["host-1", "dpu-1", "host-2"]}
    assert len(set(before.values())) == 3 and not lets_in("host-2", factorys.decode())
    lab.run("nimbus", "machine", "rotate-passwords", "machine-1")
    eventually(lambda: all("rotation" in one for one in lab.machine(1)["bmcPasswords"].values()),
               "both to be changed")
    for box in ["host-1", "dpu-1"]:
        assert lets_in(box, lab.bmc_login(box)[1]) and not lets_in(box, before[box])
    lab.await_health()
    assert check_of(lab, 1, "HostLockdown")["reason"] == "Locked"


@pytest.mark.full
def test_a_tenants_boot_entry_key_or_other_tpm_sends_its_machine_to_triage(lab):
    changes = {
        1: (f"echo 'from its drive' >{VARIABLES}/Boot0009", "the boot entry Boot0009"),
        2: (f"echo 'its own key' >>{VARIABLES}/db", "the secure-boot variable db"),
        3: ("rm /run/firmware/tpm2-00.permall", "not signed by the TPM that was enrolled")}
    lab.give("acme", "acme", "acme", None)
    for number, (script, _) in changes.items():
        lab.exec(f"host-{number}", "sh", "-c", f"{script}; touch /run/disk/secret")
        lab.assign(number, "globex")
    for number, (_, cause) in changes.items():
        status = lab.await_state(number, "triage")
        assert cause in status["cause"] and "erased" not in status["host"]
        record = lab.get("attestation", f"machine-{number}", "nimbus-system")
        assert cause in record["spec"]["mismatch"]
    assert not lab.get("attestations")["items"] + lab.get("attestations", "", "globex")["items"]

    lab.exec("host-1", "rm", f"{VARIABLES}/Boot0009")
    ask(lab, 1, "onboard", "production")
    assert "variable db" in ask(lab, 2, "onboard", "triage")["cause"]
    for number in [2, 3]:
        ask(lab, number, "enrol", "production")
    for number in changes:
        assert not lab.exec(f"host-{number}", "ls", "/run/disk").stdout


@pytest.mark.full
def test_a_new_image_and_firmware_that_a_spare_has_shown_need_no_hand_work(own_lab):
    lab = own_lab
    lab("up", "--machines", "2", "--vendor", "lenovo")
    lab.give("acme/acme", None)
    want_firmware(lab, "UEFI", "2.0")
    lab.await_reason("firmwarebaseline", "lab", "Complete")
    image = lab.get("nodeimage", "lab")
    lab.apply({**image, "metadata": {"name": "newer"},
               "spec": {**image["spec"], "commandLine": "newer", "kernel": image["spec"]["grub"]}})
    lab.patch("zone", "lab-01a", {"lifecycle": {"image": "newer"}})
    lab.give(None, None)
    assert lab.machine(1)["boot"]["image"] == "newer" and "triage" not in transitions(lab, 1)
    assert lab.acts_of("host-1").count("flash UEFI 2.0") == 1


@pytest.mark.full
def test_s1_a_release_fails_if_a_drive_on_record_cannot_be_found_or_erased(lab):
    lab.give("acme", "acme", None, None)
    patch_status(lab, 1, {"drives": {"0000:04:00.0": "NVME0001Z"}})
    with fault(lab, 2, "EraseFails"):
        for number in [1, 2]:
            lab.exec(f"host-{number}", "touch", "/run/disk/secret")
            lab.assign(number, None)
        assert "has found the drive NVME0001Z" in lab.await_state(1, "fail")["cause"]
        assert "refused to be sanitized" in lab.await_state(2, "fail")["cause"]
    assert "NVME0001Z" in ask(lab, 1, "retry", "fail")["cause"]
    for number, verb in [(1, "onboard"), (2, "retry")]:
        (erasure,) = ask(lab, number, verb, "ready")["host"]["erasures"].values()
        assert (erasure["method"], erasure["serial"]) == ("NVMeSanitize", f"NVME000{number}A")
        assert not lab.exec(f"host-{number}", "ls", "/run/disk").stdout
