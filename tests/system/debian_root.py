"""A clean Debian, made by debootstrap from the mirror that this machine's apt uses."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support import TIMEOUT, ROOT, eventually, run

# As on a real machine, / is a mount, and all that is mounted in it ends with the command.
ENTER = """
mount --rbind "$0" "$0" && cd "$0"
mount -t proc proc proc && mount -t tmpfs run run
mount --rbind /dev dev && mount --rbind /sys sys
mount --bind -o ro "$1" mnt && shift
pivot_root . media && umount --lazy /media && exec "$@"
"""
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}


class DebianRoot:
    """It has the checkout's build directory at /mnt."""

    def __init__(self, path, release="bookworm"):
        self.path = path
        path.chmod(0o755)
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                     "Codename: bookworm").stdout.split()[0]
        run("debootstrap", "--variant=minbase", release, path, mirror)
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n").chmod(0o755)
        self.write("/etc/dpkg/dpkg.cfg.d/quick", "force-unsafe-io\n")

    def write(self, name, text):
        file = self.path / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def shell(self, script, network=False):
        return run("unshare", "--mount", "--pid", "--fork", "--kill-child",
                   *([] if network else ["--net"]), "sh", "-ec", ENTER, self.path, ROOT / "build",
                   "bash", "-euc", script, env=ENVIRONMENT).stdout

    @contextlib.contextmanager
    def booted(self, network):
        """Runs its systemd in that Network. Yields a function that runs a command there."""
        (self.path / "usr/sbin/policy-rc.d").unlink(missing_ok=True)
        with own_cgroups() as join, network.entered():
            spawner = subprocess.Popen(
                ["systemd-nspawn", "--quiet", "--boot", "--register=no", "--keep-unit",
                 "--console=passive", "--link-journal=no",
                 "--capability=CAP_IPC_LOCK,CAP_NET_ADMIN",
                 f"--network-namespace-path={network.path}", f"--directory={self.path}",
                 f"--bind-ro={ROOT}/build:/mnt"], preexec_fn=join)
            try:
                children = Path(f"/proc/{spawner.pid}/task/{spawner.pid}/children")
                first = eventually(lambda: [
                    child for child in children.read_text().split()
                    if Path(f"/proc/{child}/root/run/systemd/private").exists()], "systemd")[0]
                yield lambda *command, **options: run(
                    "nsenter", "--all", "--target", first, *command, env=ENVIRONMENT, **options)
            finally:
                spawner.send_signal(signal.SIGTERM)
                spawner.wait(TIMEOUT)


@contextlib.contextmanager
def own_cgroups():
    """For systemd to fill. Yields a function that moves its caller into them."""
    top = Path("/sys/fs/cgroup")
    groups = [path / f"nimbus-test-{os.getpid()}"
              for path in [top, top / "systemd", top / "unified"]
              if (path / "cgroup.procs").exists()]
    for group in groups:
        group.mkdir()
    try:
        yield lambda: [(group / "cgroup.procs").write_text("0") for group in groups]
    finally:
        run("find", *groups, "-depth", "-type", "d", "-delete")
