"""Real firmware and loaders boot Debian's kernel from a DPU.

    mgmt/files ─ out of band ─ dpu-1: operator, boot ═ QEMU, in place of host-1
"""

import pytest

import kernel
from firmware import BIOS, SECURE_BOOT, UEFI, boot, only
from lab import manifest

pytestmark = pytest.mark.usefixtures("empty_lab")

INIT = """ip link set eth0 up
case $(cat /proc/cmdline) in
  *s=http://[0-9]*) udhcpc -i eth0 -q -s /lease ;;
  *) ip address add fd00:10::1/64 dev eth0 && ip route add default via fe80::1 dev eth0 ;;
esac
seed=$(sed 's/.*;s=//; s/ .*//' /proc/cmdline)
until wget -q "${seed}user-data"; do sleep 1; done
echo "Linux $(uname -r) was told: $(cat user-data)"
poweroff -f
"""
LEASE = """#!/bin/sh
[ "$1" = bound ] && ip address add "$ip/$mask" dev eth0 && ip route add default via "$router"
"""


@pytest.fixture(scope="module")
def images(lab, tmp_path_factory):
    """NodeImages of Debian's kernel with busybox: one for iPXE, and one with shim and GRUB."""
    initrd = kernel.make_initrd(tmp_path_factory.mktemp("image"), ["virtio_pci", "virtio_net"],
                                INIT, lease=LEASE)
    spec = {"commandLine": "console=ttyS0 quiet panic=-1", "kernel": lab.publish(kernel.image()),
            "image": lab.publish(initrd)}
    lab.apply(manifest("NodeImage", "plain", spec),
              manifest("NodeImage", "signed", {**lab.get("nodeimage", "lab")["spec"], **spec,
                                               "kubernetesVersion": None}))
    yield
    lab.kubectl("delete", "nodeimage", "plain", "signed")


def case(name, mark, *values):
    return pytest.param(*values, id=name, marks=mark)


@pytest.mark.parametrize("image, firmware, sign", [
    case("bios-ipxe", pytest.mark.slow, "plain", BIOS, "SeaBIOS"),
    case("uefi-ipxe", pytest.mark.full, "plain", UEFI, "iPXE"),
    case("uefi-http-ipxe", pytest.mark.full, "plain", UEFI + only("HTTP"), "URI: http://169."),
    case("h2-pxe", pytest.mark.slow, "signed", SECURE_BOOT, "NBP filename is bootx64.efi"),
    case("h2-http", pytest.mark.full, "signed", SECURE_BOOT + only("HTTP"), "URI: http://169."),
    case("h18-pxe", pytest.mark.full, "signed", SECURE_BOOT + only("IPv6"), "PXE over IPv6")])
def test_it_boots_a_kernel_that_reaches_its_seed(lab, images, image, firmware, sign):
    console = boot(lab, image, firmware, until="was told")
    assert sign in console
    assert f"Linux {kernel.release()} was told: hello from acme" in console
