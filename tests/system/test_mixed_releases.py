"""A fleet that is half upgraded, with the previous release's own programs.

    host-1 ═ dpu-1 ─┬─ tor-1, tor-2 ─┬─ dpu-2 ═ host-2     acme's, encrypted
    host-3 ═ dpu-3 ─┘       │        └─ dpu-4 ═ host-4     globex's
                           edge
"""

import contextlib
import os
import shutil
import subprocess

import pytest

from chaos import DPUS
from lab import allow, attachment, manifest, peering, policy, vpc
from nodes import check_of, patch_status
from support import BIN, ROOT, echoes, eventually, run, tcp_connection, web_server

RELEASE = "d1cc057"
INTERNET = "198.51.100.1"

pytestmark = pytest.mark.full

COMMAND_OF = """for process in /proc/[0-9]*; do
  [ "$(readlink $process/ns/net)" = "$(readlink /proc/self/ns/net)" ] &&
    [ "$(basename "$(readlink $process/exe)")" = "$0" ] && exec cat $process/cmdline
done"""


def lower_level(lab, *dpus):
    """As docs/upgrades.md has it. Their operators stay stopped."""
    for dpu in dpus:
        lab("stop", f"{dpu}/operator")
        lab.kubectl("patch", "dpu", dpu, "--subresource=status", "--type=merge", "--patch",
                    '{"status": {"configLevel": null}}', "--as", lab.user_of(dpu),
                    "--as-group=system:masters")
        eventually(lambda: "domains" not in str(lab.get("dpu", dpu)["spec"]), "an older config")


@pytest.fixture
def go_back(own_lab, tmp_path):
    """Runs a box's programs as the lab did, but from copies of the old ones, in tmp_path/BOX."""
    lab = own_lab
    lab("up", "--vendor", "standard")
    lab.start_two_tenants()

    def replace(box, *programs):
        (tmp_path / box).mkdir()
        for program in programs:
            name = f"nimbus-{program}"
            arguments = lab.exec(box, "sh", "-c", COMMAND_OF, name).stdout.split("\0")[1:-1]
            old = shutil.copy(ROOT / "build" / "releases" / RELEASE / name, tmp_path / box)
            if program == "operator":
                lower_level(lab, box)
            lab("stop", f"{box}/{program}")
            process = running.enter_context(subprocess.Popen(
                [BIN / "nimbus", "lab", "exec", box, "--", "sh", "-ec",
                 'mount -t tmpfs none /var/log; exec "$@"', "-", old, *arguments],
                env=lab.environment))
            running.callback(process.terminate)
        return process

    with contextlib.ExitStack() as running:
        yield replace


def level_of(lab, dpu):
    return lab.get("dpu", dpu)["status"].get("configLevel", 1)


def use_all_that_a_tenant_can(lab):
    """What says Ready carries traffic, and what does not says so."""
    lab.await_health()
    lab.patch("vpc", "training", {"encryption": "Required"})
    lab.await_reason("vpc", "training")
    lab.enforce(vpc("more", "10.20.0.0/24"), attachment("one", "more", "machine-1"),
                attachment("two", "more", "machine-2"),
                manifest("PublicIP", "web", {"attachment": "machine-1"}))
    address = lab.get("publicip", "web")["status"]["address"]
    for host, peer in [(1, "10.10.0.3"), (1, "10.20.0.3"), (2, address), (3, "10.10.0.3")]:
        lab.box(f"host-{host}").await_reach(peer)
    with web_server(lab.box("internet"), "internet") as port:
        for host in [2, 3, 4] * 8:
            assert lab.box(f"host-{host}").curl(INTERNET, port, timeout=5)
    with web_server(lab.box("host-1"), "host-1") as port:
        lab.enforce(policy("web", ingress=[allow(port)]))
        assert lab.box("internet").curl(address, port, timeout=5)
        assert not lab.box("host-2").reaches("10.10.0.1")
    lab.remove_additions()

    with lab.stopped("dpu-4/dataplane"):
        lab.await_reason("vpcattachment", "machine-4", "DpuNotReady", "globex")
    lab.await_health()
    lab.box("host-3").await_reach("10.10.0.3")


def test_the_controller_with_old_dpus_which_are_then_upgraded(own_lab, go_back, tmp_path):
    lab = own_lab
    go_back("dpu-1", "operator", "dataplane")
    go_back("dpu-3", "dataplane")
    go_back("dpu-4", "operator")
    go_back("edge", "operator", "dataplane")
    lab("kill", "dpu-4/dataplane")  # So that its operator has something to report.
    eventually(lambda: [level_of(lab, f"dpu-{n}") for n in range(1, 5)] == [1, 2, 1, 1], "reports")
    use_all_that_a_tenant_can(lab)

    lab.apply(peering("acme/training", "acme/more"), peering("acme/more", "acme/training"))
    assert "machine-1" in lab.await_reason("vpcpeering", "training-more", "DpuTooOld")
    lab.await_reason("dpu", "dpu-1")
    lab.box("host-1").await_reach("10.10.0.3")
    lab.remove_additions()

    lab.enforce(policy("open", ingress=[{"action": "Allow"}]))
    denials = [{"action": "Deny", "protocol": "TCP"}] * 10000
    lab.apply(policy("too-many", priority=1, ingress=denials), flags=["--server-side"])
    assert "closed to all" in lab.await_reason("vpcattachment", "machine-1", "TooManyRules")
    assert "no new ingress" in lab.await_reason("vpcattachment", "machine-2", "TooManyRules")
    lab.await_reason("dpu", "dpu-1")
    lab.remove_additions()

    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as encrypted, \
            tcp_connection(lab.box("host-3"), lab.box("host-4"), "10.10.0.3") as clear:
        for dpu in ["dpu-1", "dpu-3"]:
            os.unlink(tmp_path / dpu / "nimbus-dataplane")
            shutil.copy(BIN / "nimbus-dataplane", tmp_path / dpu)
        lab.run("nimbus", "upgrade", "dpu-1", "dpu-3")
        eventually(lambda: level_of(lab, "dpu-3") == 2, "the new data plane to be reported")
        echoes(*encrypted)
        echoes(*clear)
    lab.await_health()


def leave_as_the_old_controller_would(lab, number):
    """It set no passwords, and had no agent."""
    status, spec = lab.machine(number), lab.get("machine", f"machine-{number}")["spec"]
    for box, bmc in [(f"host-{number}", spec["bmc"]), (f"dpu-{number}", spec["dpus"][0]["bmc"])]:
        data = lab.get("secret", bmc["secret"], "nimbus-system")["data"]
        lab.apply({"apiVersion": "v1", "kind": "Secret", "data": data,
                   "metadata": {"name": box, "namespace": "nimbus-system"},
                   "stringData": {"password": lab.bmc_login(box)[1]}})
        bmc["secret"] = box
    lab.patch("machine", f"machine-{number}", spec)
    parts = {name: None for name in status["certifiedParts"] if name.endswith(" in the host")}
    patch_status(lab, number, {"host": None, "certifiedParts": parts})


def test_the_old_controller_and_its_schema_with_new_dpus_and_then_its_upgrade(own_lab, go_back):
    lab = own_lab
    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as ends:
        for number in range(1, 5):
            leave_as_the_old_controller_would(lab, number)
        lower_level(lab, *DPUS)
        eventually(lambda: "machine-" not in str(lab.get("memberships")), "members' names to go")
        old = go_back("mgmt", "controller")
        definition = run("git", "-c", "safe.directory=*", "-C", ROOT, "show",
                         f"{RELEASE}:deploy/crds/dpus.yaml").stdout
        lab.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=definition)
        for dpu in DPUS:
            lab("start", f"{dpu}/operator")
        eventually(lambda: level_of(lab, "dpu-1") == 1, "the old schema to be in force")
        use_all_that_a_tenant_can(lab)
        echoes(*ends)

        acts = lab.acts_of("host-1")
        old.terminate()
        old.wait()
        lab.kubectl("apply", "--server-side", "--force-conflicts", "--recursive", "-f",
                    ROOT / "build" / "share" / "nimbus" / "deploy")
        for number in range(1, 5):  # The old one does not know this field, and has dropped it.
            user = {f"dpu-{number}": {"user": lab.user_of(f"dpu-{number}")}}
            patch_status(lab, number, {"dpus": user})
        lab("start", "mgmt/controller")
        lab.await_health()
        lab.assign(3, None)
        assert lab.await_state(3, "ready")["host"]["erased"]
        assert check_of(lab, 3, "Attested")["status"] == "True"
        assert check_of(lab, 1, "HostLockdown")["reason"] == "AwaitingRelease"
        assert lab.acts_of("host-1") == acts
        echoes(*ends)
