"""Day 0: what an admin may register, what a BMC is to other tools, and how a DPU gets its name.

    mgmt ─ out of band ─ bmc, dpu-N
"""

import base64
import json

import pytest
import yaml

from lab import manifest
from support import eventually, run

IDENTITY = "/run/disk/etc/nimbus/identity"


def machine(address, **spec):
    bmc = {"address": address, "secret": "host-bmc"}
    interfaces = [{"name": "eth0", "mac": "02:00:00:00:09:00"}]
    dpus = [{"name": "odd", "bmc": bmc, "interfaces": interfaces}]
    return manifest("Machine", "odd", {"zone": "LAB-01A", "bmc": bmc, "dpus": dpus, **spec})


def test_field_case_k2_a_bmc_address_that_cannot_be_parsed(lab):
    lab.apply(machine("10.0.0.300:what"))
    assert "'10.0.0.300:what' is not" in lab.await_reason("machine", "odd", "InvalidBmcAddress")
    lab.kubectl("delete", "machine", "odd", "--timeout=90s")
    for _ in range(3):
        lab.apply(machine("[::1"))
        lab.kubectl("delete", "machine", "odd", "--timeout=90s")
    eventually(lambda: not lab.get("dpu", "odd", check=False), "its DPU object to go")


@pytest.mark.parametrize("address, secret, cause", [
    ("192.168.0.201", "host-bmc", "SSL certificate problem"),
    ("192.168.0.151", "dpu-bmc", "public key does not match pinned public key"),
    ("192.168.0.151", "cluster-acme", "needs username, password, and one of ca.crt and pinned.crt"),
    ("192.168.0.151", "absent", "there is no Secret nimbus-system/absent")])
def test_a_bmc_that_cannot_be_trusted_is_told_no_password(lab, address, secret, cause):
    odd = machine(address)
    odd["spec"]["bmc"]["secret"] = secret
    lab.apply(odd)
    try:
        eventually(lambda: cause in lab.await_reason("machine", "odd", "InProgress"), cause)
    finally:
        lab.kubectl("delete", "machine", "odd", "--timeout=90s")
        eventually(lambda: not lab.get("dpu", "odd", check=False), "its DPU object to go")


@pytest.mark.parametrize("change, cause", [
    ({"cluster": "acme"}, "needs a bmc and a tenant"),
    ({"bmc": None}, "give the host and every DPU a bmc"),
    ({"instanceType": "a b"}, "spec.instanceType"),
    ({"topology": {"rack": "$(reboot)"}}, "spec.topology.rack")])
def test_a_flawed_machine_is_refused(lab, change, cause):
    assert cause in lab.apply(machine("bmc", **change), check=False).stderr


@pytest.mark.slow
def test_redfishtool_drives_the_emulator(lab):
    lab.give(None, None, None)
    address, password = lab.bmc_login("host-3")

    def redfishtool(*words):
        return lab.exec("mgmt", "env", "no_proxy=*", "redfishtool", "-r", address, "-u", "admin",
                        "-p", password, "-A", "Session", "-S", "Always", "Systems", "-1",
                        *words).stdout

    assert json.loads(redfishtool("get"))["SerialNumber"] == "HOST0003A"
    with lab.stopped("mgmt/controller"):
        redfishtool("setBootOverride", "Once", "Pxe")
        assert json.loads(redfishtool("get"))["Boot"]["BootSourceOverrideEnabled"] == "Once"
        redfishtool("reset", "ForceRestart")
        eventually(lambda: "inet 10.240" in lab.box("host-3").ip("address show eth0"), "it to boot")
        # It has no token, so it cannot join until the controller gives it one.
        assert lab.exec("host-3", "ls", "/etc/kubernetes", check=False).returncode != 0

        redfishtool("reset", "ForceOff")
        assert json.loads(redfishtool("get"))["PowerState"] == "Off"
        assert json.loads(lab.redfish("dpu-3", "Systems/Bluefield"))["PowerState"] == "Off"
        assert lab.exec("dpu-3", "nimbus", "dataplane", "status", check=False).returncode != 0
    eventually(lambda: lab.acts_of("host-3")[-2:] == ["power on", "restart"], "it to be started")
    lab.await_state(3, "ready")
    lab.await_health()


def test_a_dpus_bundle_has_no_password_or_ssh_and_decides_neither_nic_firmware_nor_mtu(lab):
    assert " mtu 9216 " in lab.box("dpu-2").ip("link show p0")
    assert lab.exec("dpu-2", "cat", "/run/disk/etc/shadow").stdout.startswith("root:*:")
    assert lab.exec("dpu-2", "readlink",
                    "/run/disk/etc/systemd/system/ssh.service").stdout == "/dev/null\n"
    assert not [act for act in lab.acts_of("dpu-2") if "DPU_NIC" in act]


def test_a_dpus_token_is_spent_and_its_certificate_is_renewed(lab):
    def certificate():
        return lab.exec("dpu-2", "openssl", "x509", "-in", f"{IDENTITY}/identity.pem", "-noout",
                        "-subject", "-pubkey").stdout

    refusal = lab.exec("dpu-2", "kubectl", "--kubeconfig", f"{IDENTITY}/bootstrap.kubeconfig",
                       "get", "csr", "any", check=False)
    assert "logged in" in refusal.stderr

    before = certificate()
    assert before.startswith(f"subject=CN = {lab.user_of('dpu-2')}\n")
    lab.exec("dpu-2", "sh", "-c", """
        for process in /proc/[0-9]*; do
          [ "$(readlink $process/ns/net)" = "$(readlink /proc/self/ns/net)" ] &&
            [ "$(cat $process/comm)" = nimbus-operator ] && kill -HUP "${process#/proc/}"
        done; true""")
    eventually(lambda: certificate() != before, "a new certificate")
    lab("kill", "dpu-2/operator")
    lab.await_health()


@pytest.mark.parametrize("subject, requester, verdict", [
    ("/CN={}", "dpu-2", "Approved"), ("/CN={}", "dpu-1", "Denied"),
    ("/CN={}/O=admins", "dpu-2", "Denied"), ("/CN=nimbus:dpu:dpu-2", "dpu-2", "Denied"),
    ("/CN=admin", "dpu-2", "Denied")])
def test_a_dpu_gets_a_certificate_in_its_own_name_alone(lab, subject, requester, verdict):
    request = run("openssl", "req", "-new", "-newkey", "ed25519", "-noenc", "-keyout", "/dev/null",
                  "-subj", subject.format(lab.user_of("dpu-2"))).stdout
    asked = {
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"generateName": "test-", "labels": {"nimbus.dev/dpu": "dpu-2"}},
        "spec": {"request": base64.b64encode(request.encode()).decode(),
                 "signerName": "kubernetes.io/kube-apiserver-client",
                 "usages": ["digital signature", "client auth"]}}
    name = lab.kubectl("create", "--as", lab.user_of(requester), "--validate=false", "-o", "name",
                       "-f", "-", input=yaml.dump(asked)).stdout.strip().partition("/")[2]
    conditions = eventually(lambda: lab.get("csr", name)["status"].get("conditions"), "a verdict")
    assert conditions[0]["type"] == verdict
