"""Stands in for sudo, systemctl and kubeadm on a control plane's machine, which is a lab box.

The box has no kubelet, and there are no images of the control plane to be had. So the real kubeadm
skips the phases that need a kubelet, and the static Pods that it writes are run as processes.
"""

import re
import subprocess
import sys
from pathlib import Path

import yaml

from support import ROOT, eventually, run

KUBEADM = ROOT / "build" / "tools" / "bin" / "kubeadm"
# What kubeadm gives etcd 3.6, and Debian's 3.4 lacks.
NEWER_FLAGS = ("--feature-gates", "--watch-progress-notify-interval")


def start(command):
    with open(f"/run/{Path(command[0]).name}.log", "w") as log:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                         start_new_session=True)


def kubeadm(verb, *options):
    assert verb == "init"
    run("mount", "-t", "tmpfs", "none", "/var/lib")  # For etcd's data.
    for phase in ["certs all", "kubeconfig all", "etcd local", "control-plane all"]:
        run(KUBEADM, "init", "phase", *phase.split(), *options)
    for manifest in Path("/etc/kubernetes/manifests").iterdir():
        command = yaml.safe_load(manifest.read_text())["spec"]["containers"][0]["command"]
        if manifest.stem == "kube-controller-manager":
            command.append("--flex-volume-plugin-dir=/run/volume-plugins")
        start([word for word in command
               if manifest.stem != "etcd" or not word.startswith(NEWER_FLAGS)])
    eventually(lambda: run("kubectl", "--kubeconfig=/etc/kubernetes/super-admin.conf", "get",
                           "--raw=/readyz", check=False).stdout == "ok", "the API server")
    for phase in ["upload-config kubeadm", "bootstrap-token", "addon all"]:
        run(KUBEADM, "init", "phase", *phase.split(), *options)


def systemctl(verb, unit):
    assert verb == "start"
    text = (ROOT / "packaging" / "systemd" / f"{unit}.service").read_text()
    Path("/run", re.search(r"RuntimeDirectory=(.*)", text)[1]).mkdir(exist_ok=True)
    start(re.search(r"ExecStart=/usr/bin/(.*) \$OPTIONS", text)[1].split())


if __name__ == "__main__":
    if stand_in := {"kubeadm": kubeadm, "systemctl": systemctl}.get(sys.argv[1]):
        stand_in(*sys.argv[2:])
    else:
        sys.exit(subprocess.call(sys.argv[1:]))
