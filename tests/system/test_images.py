"""Bad images: each gets a status that names its cause, and none costs a tenant its Node."""

import contextlib
import tarfile

import pytest

from lab import manifest
from nodes import boot_id, node, unsigned_kernel
from pools import node_pool
from support import eventually

pytestmark = pytest.mark.full


def wrong_digest(lab, directory):
    return {"kernel": {**lab.get("nodeimage", "lab")["spec"]["kernel"], "sha256": "0" * 64}}


def too_large(lab, directory):
    lab.exec("mgmt", "truncate", "--size=1P", "/run/files/huge")
    initrd = lab.get("nodeimage", "lab")["spec"]["image"]
    return {"root": {"url": initrd["url"].replace("/image", "/huge"), "sha256": "1" * 64}}


def unsigned(lab, directory):
    return {"kernel": unsigned_kernel(lab, directory)}


def no_kubelet(lab, directory):
    lab.exec("mgmt", "cp", "/run/files/system.tar", directory)
    with (tarfile.open(directory / "system.tar") as whole,
          tarfile.open(directory / "lacking.tar", "w") as lacking):
        for member in whole:
            if member.name != "./bin/kubelet":
                lacking.addfile(member, whole.extractfile(member) if member.isfile() else None)
    return {"image": lab.publish(directory / "lacking.tar")}


@contextlib.contextmanager
def staged(lab, acme, changes):
    lab.apply(manifest("NodeImage", "bad", {**lab.get("nodeimage", "lab")["spec"], **changes}))
    try:
        acme.patch(image={"name": "bad"})
        acme.await_pool("NodeReconfigurationRequired", "StagedNodeConfig")
        yield
    finally:
        acme.patch(image={"name": "lab"})
        lab.kubectl("delete", "nodeimage", "bad")


def test_each_bad_image_is_named_and_the_node_runs_on_with_the_one_that_it_had(lab, acme, tmp_path):
    acme.apply(node_pool(targetNodes=1, image={"name": "lab"}))
    [number] = acme.await_nodes(1)
    for spoil, cause, is_booted in [
            (wrong_digest, "spec.kernel has the digest", False),
            (too_large, "spec.root is too large for the DPU", False),
            (unsigned, "as far as: kernel fetched and refused", True),
            (no_kubelet, "as far as: seed fetched, but no kubelet", True)]:
        booted = boot_id(lab, number)
        with staged(lab, acme, spoil(lab, tmp_path)):
            acme.reboot(f"machine-{number}", "--reconfigure", "--skip-tests")
            assert cause in acme.await_pool("ProfileBoots", "BootFailed")
            eventually(lambda: cause in lab.run("nimbus", "status").stdout, "the platform's word")
            assert lab.await_state(number, "production")["boot"]["image"] == "lab"
            eventually(lambda: not node(lab, number)["spec"].get("unschedulable"), "no cordon")
            assert (boot_id(lab, number) != booted) == is_booted
        acme.await_pool("NodeReconfigurationRequired", "AllNodesUpToDate")
