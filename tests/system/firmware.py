"""QEMU's firmware, cabled to dpu-1's first port in place of host-1."""

import contextlib
import subprocess

from lab import attachment, vpc
from support import eventually


def ovmf(keys):
    """With those of Debian's sets of keys; what it writes to its variables is not kept."""
    variables = f"/usr/share/OVMF/OVMF_VARS_4M{keys}.fd"
    return ["-M", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on",
            "-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.ms.fd",
            "-drive", f"if=pflash,format=raw,snapshot=on,file={variables}",
            "-global", "virtio-net-pci.romfile="]


BIOS, UEFI, SECURE_BOOT = [], ovmf(""), ovmf(".ms")


def only(way):
    """Turns off the ways to boot that OVMF would try first."""
    return [word for family in {"IPv6": "4", "HTTP": "46"}[way]
            for word in ["-fw_cfg", f"name=opt/org.tianocore/IPv{family}PXESupport,string=n"]]


@contextlib.contextmanager
def in_place_of_host(lab):
    """Yields QEMU's options for a NIC that is cabled to dpu-1's port."""
    lab("stop", "host-1/system")
    try:
        lab.box("host-1").ip(
            "link set eth0 address 02:00:00:00:01:99", "tuntap add qemu mode tap",
            "link add cable up type bridge mcast_snooping 0", "link set eth0 master cable",
            "link set qemu master cable up")
        yield ["-netdev", "tap,id=port,ifname=qemu,script=no,downscript=no",
               "-device", "virtio-net-pci,netdev=port,mac=02:00:00:00:01:00,bootindex=1"]
    finally:
        lab("start", "host-1/system")
        lab("kill", "host-1/system")


def boot(lab, image, firmware, until):
    """Returns what the console has shown, once a whole line of it has `until`."""
    attached = attachment("a", "one", "machine-1")
    attached["spec"].update(image=image, userData="hello from acme")
    lab.enforce(vpc("one", "10.10.0.0/24", "fd00:10::/56"), attached)
    digest = lab.get("nodeimage", image)["spec"]["kernel"]["sha256"]
    eventually(lambda: lab.exec("dpu-1", "sh", "-c", f"""cd /run/nimbus/boot/eth0 &&
        readlink kernel | grep {digest} && grep hello user-data && test -e boot6.ipxe""",
                                check=False).returncode == 0, "its files")
    console = lab.directory.parent / "console"
    console.write_text("")
    with in_place_of_host(lab) as cable, subprocess.Popen(
            ["nimbus", "lab", "exec", "host-1", "--", "qemu-system-x86_64", "-M", "q35", "-m",
             "1024", "-cpu", "Westmere", "-nodefaults", "-nographic", "-no-reboot", "-serial",
             f"file:{console}", "-device", "virtio-rng-pci", *firmware, *cable],
            env=lab.environment, stdin=subprocess.DEVNULL) as qemu:
        try:
            eventually(lambda: "\n" in console.read_text(errors="replace").partition(until)[2],
                       f"'{until}' in {console}")
        finally:
            qemu.terminate()
    return console.read_text(errors="replace")
