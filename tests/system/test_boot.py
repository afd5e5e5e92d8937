"""Bare metal booting from its DPU.

    mgmt/files ─ out of band ─ dpu-N: operator, boot ═ host-N
"""

import pytest

from lab import attachment, manifest, vpc
from support import eventually

BOOT_SERVER = "169.254.69.80"

pytestmark = pytest.mark.usefixtures("empty_lab")


def with_boot(name, vpc_name, machine, **spec):
    made = attachment(name, vpc_name, machine)
    made["spec"].update(spec)
    return made


def read(lab, host, path):
    return lab.exec(host, "cat", path, check=False).stdout


def test_each_host_runs_its_own_cloud_init_though_their_addresses_are_the_same(lab):
    text = "it's \"$HOME\" `id` {{ é }}\n"
    lab.enforce(
        vpc("one", "10.10.0.0/24"), vpc("two", "10.10.0.0/24"), vpc("six", "fd00:6::/56"),
        with_boot("a", "one", "machine-1", userData="#!/bin/sh\necho one >/run/who"),
        with_boot("b", "two", "machine-2", userData=f"#cloud-config\nwrite_files:\n"
                  f"  - path: /run/who\n    content: |\n      {text}"),
        with_boot("c", "six", "machine-3", userData="#!/bin/sh\necho six >/run/who"))
    for number, expected in [(1, "one\n"), (2, text), (3, "six\n")]:
        lab("kill", f"host-{number}/system")  # A reboot.
        eventually(lambda: read(lab, f"host-{number}", "/run/who") == expected, "cloud-init")

    lab("kill", "dpu-1/boot")
    host = lab.box("host-1")
    eventually(lambda: "echo one" in host.curl(BOOT_SERVER, 80, 1, "user-data"), "a new server")
    for path in ["..%2feth0/user-data", "eth0/user-data", "..%2f..%2f..%2f..%2fetc/passwd"]:
        assert host.curl(BOOT_SERVER, 80, path=path) in ["", "not found\n"]
    fetched = host.run("sh", "-c", f"curl -s tftp://{BOOT_SERVER}/bootx64.efi | sha256sum").stdout
    assert fetched[:64] == lab.get("nodeimage", "lab")["spec"]["shim"]["sha256"]


def test_an_image_with_the_wrong_digest_is_not_served(lab):
    spec = lab.get("nodeimage", "lab")["spec"]
    spec["kernel"]["sha256"] = "0" * 64
    lab.apply(vpc("one", "10.10.0.0/24"), with_boot("a", "one", "machine-1", image="forged"))
    assert "spec.image" in lab.await_reason("vpcattachment", "a", "ImageNotFound")
    lab.apply(manifest("NodeImage", "forged", spec))
    try:
        eventually(lambda: "has the digest" in lab.get("dpu", "dpu-1")["status"]["bootProblem"],
                   "a refusal")
        assert not lab.exec("dpu-1", "find", "/run/nimbus/boot", "-name", "*.ipxe").stdout
    finally:
        lab.kubectl("delete", "nodeimage", "forged")
