"""Bare metal on a stock server: cloud-init takes an order's keys, and OpenSSH lets them in."""

import pytest

from lab import allow, manifest, policy, vpc
from pools import GPU_TYPE
from support import eventually, run

pytestmark = pytest.mark.full

USER_DATA = "#cloud-config\nwrite_files: [{path: /run/greeting, content: hello}]\n"


def test_an_orders_key_and_no_other_opens_its_host(patient, own_lab, tmp_path):
    lab = own_lab
    lab("up", "--machines", "1", "--vms", "1")
    assert ":22 " not in lab.exec("host-1", "ss", "-tln").stdout, "a spare has no keys"
    for name in ["own", "other"]:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name)

    lab.run("nimbus", "tenant", "create", "initech")
    order = {"instanceType": GPU_TYPE, "vpc": "metal", "userData": USER_DATA,
             "sshKeys": [(tmp_path / "own.pub").read_text()]}
    lab.apply(vpc("metal", "10.10.0.0/24", namespace="initech"),
              manifest("MachineOrder", "login", order, "initech"),
              manifest("PublicIP", "login", {"attachment": "order-login"}, "initech"),
              policy("ssh", "metal", "initech", ingress=[allow(22, **{"from": ["0.0.0.0/0"]})]),
              tenant="initech")
    lab.await_reason("machineorder", "login", "Delivered", "initech")
    address = eventually(lambda: lab.get("publicip", "login", "initech")["status"].get("address"),
                         "its public address")

    def ssh(key, command):
        return lab.exec("internet", "ssh", "-F", "none", "-i", tmp_path / key, "-oBatchMode=yes",
                        "-oIdentitiesOnly=yes", "-oStrictHostKeyChecking=no", "-oConnectTimeout=20",
                        "-oUserKnownHostsFile=/dev/null", f"debian@{address}", command, check=False)

    said = eventually(lambda: ssh("own", "hostname; sudo id -un; cat /run/greeting").stdout, "SSH")
    assert said.split() == ["login", "root", "hello"]
    assert "Permission denied (publickey)" in ssh("other", "true").stderr
    log = ["nimbus", "console", "machine-1", "--log", *lab.as_tenant("initech")]
    eventually(lambda: "login login:" in lab.run(*log).stdout, "its console to have a prompt")
