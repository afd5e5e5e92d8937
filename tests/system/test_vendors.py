"""Each vendor's emulated BMC: under the controller, discovery, the doctor, and sushy.

    mgmt ─ out of band ─ bmc: a Dell, an HPE, a Lenovo, a Supermicro, a GH200 and a GB200
"""

import base64
import collections
import contextlib
import json

import pytest
import yaml

from lab import Lab
from nodes import await_check, check_of, fault, want_firmware, watching
from support import eventually, longer_timeout

pytestmark = pytest.mark.full

VENDORS = ["dell", "hpe", "lenovo", "supermicro", "gh200", "gb200"]
NUMBERS = range(1, 7)
RACK = ["192.168.0.151-156", "192.168.0.201-192.168.0.207"]  # Nothing is at the last.
SUSHY = """
import json, sys, sushy
root = sushy.Sushy(f"https://{sys.argv[1]}/redfish/v1", "admin", sys.argv[2],
                   verify="/run/bmc.crt")
(system,) = root.get_system_collection().get_members()
system.reset_system(sushy.ResetType.FORCE_OFF)
system.refresh()
states = [system.power_state.value]
system.reset_system(sushy.ResetType.ON)
system.refresh()
firmware = root.get_update_service().firmware_inventory.get_members()
print(json.dumps([states + [system.power_state.value], system.boot.target.value,
                  system.secure_boot.mode.value, system.secure_boot.current_boot.value,
                  sorted({item.version for item in firmware} - {"0.1"}), len(system.managers)]))
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("mixed"))
    lab("up", "--machines", "6", "--vendor", "mixed")
    yield lab
    lab("down")


def in_mgmt(lab, *words, **options):
    """Only there can the BMCs be reached."""
    return lab.exec("mgmt", "nimbus", *words, "--kubeconfig", "/etc/kubernetes/admin.conf",
                    **options)


def all_acts(lab):
    return [lab.acts_of(f"{kind}-{number}") for kind in ["host", "dpu"] for number in NUMBERS]


def test_the_doctor_says_what_each_supports_and_changes_nothing(mixed):
    before = all_acts(mixed)
    problems = {}
    for name, last_byte in [*zip(VENDORS, range(151, 157)), ("bluefield", 201)]:
        done = in_mgmt(mixed, "doctor", "--bmc", f"192.168.0.{last_byte}", "-o", "json",
                       check=False)
        problems[name] = [item["check"] for item in json.loads(done.stdout) if not item["ok"]]
        assert (done.returncode != 0) == bool(problems[name])
    assert problems == {name: [] if name in ["dell", "lenovo", "supermicro", "bluefield"]
                        else ["Lockdown"] for name in problems}
    assert all_acts(mixed) == before


def test_each_is_locked_as_far_as_it_can_be_and_again_if_that_is_undone(mixed):
    assert [check_of(mixed, number, "HostLockdown")["reason"] for number in NUMBERS] == [
        "Locked", "AcceptedByAdmin", "Locked", "Locked", "AcceptedByAdmin", "AcceptedByAdmin"]
    kcs = "Managers/1/Oem/Supermicro/KCSInterface"

    def patch(path, body, **options):
        mixed.redfish("host-4", path, "--request", "PATCH", "--header", "If-Match: *", "--json",
                      json.dumps(body), **options)

    with mixed.stopped("mgmt/controller"):
        patch(kcs, {"Privilege": "Administrator"}, check=False)
        assert '"Callback"' in mixed.redfish("host-4", kcs)
        patch("Managers/1/Oem/Supermicro/SysLockdown", {"SysLockdownEnabled": False})
        patch(kcs, {"Privilege": "Administrator"})
    eventually(lambda: '"Callback"' in mixed.redfish("host-4", kcs), "KCS to be closed")
    await_check(mixed, 4, "HostLockdown", "True")


def test_each_flashes_its_bios_and_then_passes_with_its_new_measurements(mixed):
    """Each has its own baseline and its tenant's work, so no spare has shown what to expect."""
    ids = ["BIOS.Setup.1-1", "2", "UEFI", "BIOS", "UEFI", "UEFI"]
    mixed.give(*["acme/acme"] * 6)
    for vendor, bios in zip(VENDORS, ids):
        want_firmware(mixed, bios, f"2.{VENDORS.index(vendor)}", baseline=f"lab-{vendor}")
    for number, vendor, bios in zip(NUMBERS, VENDORS, ids):
        mixed.await_reason("firmwarebaseline", f"lab-{vendor}", "Complete")
        assert mixed.acts_of(f"host-{number}").count(f"flash {bios} 2.{number - 1}") == 1
    mixed.give(*[None] * 6)
    for number, bios in zip(NUMBERS, ids):
        assert mixed.acts_of(f"host-{number}").count(f"flash {bios} 2.{number - 1}") == 2


@contextlib.contextmanager
def killed_at_every_step(lab):
    """Yields the steps, by Machine, at which the controller has been killed."""
    places, steps = set(), collections.defaultdict(set)

    def note(machine):
        name, status = machine["metadata"]["name"], machine.get("status", {})
        progress = status.get("progress", {})
        memo = progress.get("memo", "")
        # Once for each kind of memo: a bundle whose transfer is always cut can never arrive.
        place = (name, progress.get("serial"), *(json.loads(memo) if memo[:1] == "{" else []))
        if status.get("steps") and place not in places:
            places.add(place)
            steps[name].add(status["steps"][0]["action"])
            lab("kill", "mgmt/controller")
            # Its successor would only wait for the Lease to run out.
            lab.kubectl("delete", "lease", "nimbus-controller", "-n", "nimbus-system", check=False)

    with watching(lab, note), longer_timeout():
        yield steps


def test_each_goes_from_discovery_to_a_tenant_and_back_with_the_controller_killed_at_every_step(
        mixed, tmp_path):
    lab, discover = mixed, ["machine", "discover", "--instance-type", "gd-8xh100ib-i128"]
    again = in_mgmt(lab, *discover, *RACK, "--secret", "host-bmc,dpu-bmc")
    assert not again.stdout and again.stderr.count("registered already") == 12

    typed = [lab.get("machine", f"machine-{number}")["spec"] for number in NUMBERS]
    lab.kubectl("delete", "machines", "--all", "--timeout=90s")
    eventually(lambda: len(lab.get("dpus")["items"]) == 1, "all but the edge to go")
    before = all_acts(lab)
    found = list(yaml.safe_load_all(
        in_mgmt(lab, *discover, *RACK, "--secret", "host-bmc,dpu-bmc").stdout))
    assert [machine["metadata"]["name"] for machine in found] == [f"host000{n}a" for n in NUMBERS]
    for machine, spec in zip(found, typed):
        (dpu,) = machine["spec"]["dpus"]
        assert machine["spec"]["bmc"] == spec["bmc"]
        assert {**dpu, "name": spec["dpus"][0]["name"]} == spec["dpus"][0]

    password = base64.b64decode(
        lab.get("secret", "host-bmc", "nimbus-system")["data"]["password"]).decode()
    rows = [f"machine-{n};192.168.0.{150 + n};192.168.0.{200 + n};admin;{password}"
            for n in NUMBERS]
    (tmp_path / "rack.csv").write_text(
        "\r\n".join(["\ufeffName;BMC IP;DPU BMC IP;User;Password", *rows]), newline="")
    pinned = in_mgmt(lab, *discover, "--csv", tmp_path / "rack.csv", "--pin", "--secret", "dpu-bmc")
    assert all_acts(lab) == before
    with killed_at_every_step(lab) as steps, fault(lab, 5, "FactoryPassword"):
        # In order, so that each DPU has the tunnel address that the switches' filters allow it.
        for item in yaml.safe_load_all(pinned.stdout):
            lab.apply(item)
            for dpu in item.get("spec", {}).get("dpus", []):
                eventually(lambda: lab.get("dpu", dpu["name"], check=False), "its DPU")
        for state, holder in [("ready", "acme/acme"), ("production", None), ("ready", None)]:
            for number in NUMBERS:
                lab.await_state(number, state)
                assert not lab.exec(f"host-{number}", "ls", "/run/disk").stdout
                if state == "production":
                    lab.exec(f"host-{number}", "touch", "/run/disk/secret")
                lab.assign(number, holder)
    for number, earlier in zip(NUMBERS, before):
        assert steps[f"machine-{number}"] >= {
            "SetPassword", "PowerOff", "PowerOn", "InstallBundle", "SetUefiPassword", "Restart",
            "Join", "EnrolTpm", "Attest", "EraseInBand", "Erase", "Lock", "ShareEvidence"}
        # Only a restart can be repeated, where the BMC does not say when the last was.
        acts = lab.acts_of(f"host-{number}")[len(earlier):]
        assert [act for act in acts if act != "restart"] == [
            "change the password", *["power off", "power on"] * 2]
    assert lab.acts_of("host-1")[len(before[0]):].count("restart") == 4


def test_sushy_drives_each(mixed):
    certificate = mixed.exec("bmc", "openssl", "x509", "-in", "/etc/bmc/host.pem").stdout
    mixed.exec("mgmt", "tee", "/run/bmc.crt", input=certificate)
    with mixed.stopped("mgmt/controller"):
        for number in NUMBERS:
            power, target, *rest, managers = json.loads(mixed.exec(
                "mgmt", "env", "-i", "/usr/bin/python3", "-c", SUSHY,
                *mixed.bmc_login(f"host-{number}")).stdout)
            assert (power, target, managers) == (["Off", "On"], "Pxe", 1)
            assert rest[:2] == ["UserMode", "Enabled"] and f"2.{number - 1}" in rest[2]
