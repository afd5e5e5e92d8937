"""Debian's kernel in QEMU, for what this machine's own may lack, such as VRFs and ESP.

It runs this machine's programs: its root is ours, read-only, under an overlay in its memory.
"""

import contextlib
import fcntl
import shlex
import socket
import struct
import subprocess

import kernel
from support import TIMEOUT

MODULES = ["virtio_pci", "virtio_net", "9pnet_virtio", "9p", "overlay"]
# The first serial port is the console. The second is a shell, which says when it is listening.
INIT = """set -e
mkdir /machine /changes /new
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 machine /machine
mount -t tmpfs none /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/machine,upperdir=/changes/upper,workdir=/changes/work none /new
mkdir -p /new/usr/lib/modules
mount --bind /machine{modules} /new/usr/lib/modules
mount -t proc none /new/proc
mount -t sysfs none /new/sys
mount -t devtmpfs none /new/dev
mount -t tmpfs none /new/run
ln -s /proc/self/fd/0 /new/dev/stdin
export PATH=/usr/sbin:/usr/bin
exec /bin/switch_root /new /bin/sh -c \
  'exec <>/dev/ttyS1 >&0; stty raw -echo; printf "\\0000\\n"; cat | sh'
"""


def open_tap(network, name):
    """A NIC's far end, with no offloads. It leaves the network when it is closed."""
    with network.entered():
        tap = open("/dev/net/tun", "r+b", buffering=0)
    fcntl.ioctl(tap, 0x400454ca, struct.pack("16sH22x", name.encode(), 0x1002))  # TUNSETIFF
    return tap


class Vm:
    def __init__(self, shell, console):
        self.shell, self.console = shell, console
        self.replies = shell.makefile("rb")
        self._await_reply("the boot")

    def _await_reply(self, what):
        output = b""
        with contextlib.suppress(TimeoutError):
            while b"\0" not in output and (line := self.replies.readline()):
                output += line
        text, _, status = output.decode().partition("\0")
        assert status == "0\n", f"{what}: {text}\n{self.console.read_text()}"
        return text

    def run(self, *command):
        """Returns what it printed. It must succeed."""
        line = shlex.join(map(str, command))
        self.shell.sendall(f"{line} </dev/null 2>&1; printf '\\000%d\\n' $?\n".encode())
        return self._await_reply(line)


@contextlib.contextmanager
def booted(directory, *cables):
    """Yields a Vm whose eth0, eth1… are cabled to new interfaces, each a (Network, name)."""
    modules = shlex.quote(str((kernel.LINUX / "lib" / "modules").resolve()))
    initrd = kernel.make_initrd(directory, MODULES, INIT.format(modules=modules))
    console = directory / "console"
    with contextlib.ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        ours.settimeout(TIMEOUT)
        taps = [stack.enter_context(open_tap(*cable)).fileno() for cable in cables]
        command = [
            "qemu-system-x86_64", "-M", "q35", "-m", "512", "-nodefaults", "-display", "none",
            "-cpu", "Westmere",  # DPDK needs SSE4.2, which the default lacks.
            "-no-reboot", "-kernel", kernel.image(), "-initrd", initrd,
            "-append", "console=ttyS0 quiet panic=-1", "-serial", f"file:{console}",
            "-serial", "stdio", "-virtfs",
            "local,path=/,mount_tag=machine,security_model=none,readonly=on,multidevs=remap"]
        for tap in taps:
            command += ["-netdev", f"tap,id=tap{tap},fd={tap}",
                        "-device", f"virtio-net-pci,netdev=tap{tap},romfile="]
        qemu = stack.enter_context(
            subprocess.Popen(command, stdin=theirs, stdout=theirs, pass_fds=taps))
        stack.callback(qemu.kill)
        theirs.close()
        yield Vm(ours, console)
