"""The programs' command lines, and the lab's manners."""

import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from support import BIN, ROOT, eventually, run

PROGRAMS = ["nimbus", "nimbus-boot", "nimbus-speaker",
            "nimbus-controller", "nimbus-dataplane", "nimbus-emulator",
            "nimbus-agent", "nimbus-fabric-agent", "nimbus-operator", "nimbus-tunnel",
            pytest.param("nimbus-bench", marks=pytest.mark.slow)]
SYSCTLS = ["/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/panic",
           "/proc/sys/kernel/panic_on_oops"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_program_has_help_and_refuses_nonsense_in_one_line(program):
    assert "Usage:" in run(BIN / program, "--help").stdout
    refusal = run(BIN / program, "--nonsense", check=False)
    assert refusal.returncode == 2 and refusal.stderr.count("\n") == 1


@pytest.mark.parametrize("line, offered", [
    ("nimbus da", "dashboard dataplane"), ("nimbus lab k", "kubeconfig kill"),
    ("nimbus status --k", "--kubeconfig"), ("nimbus status -o ", "table json"),
    ("nimbus lab link dpu-1/p0 ", "down up"), ("nimbus status --kubeconfig ", ""),
    ("nimbus lab exec host-1 -- -", ""), ("nimbus-dataplane --ch", "--check")])
def test_bash_completes_commands_options_and_choices(line, offered):
    script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _nimbus "$1"; echo ${COMPREPLY[*]}'
    program, *words = line.split(" ")
    done = run("bash", "-c", script, ROOT / "packaging/completion/bash", BIN / program, *words)
    assert done.stdout == offered + "\n"


@pytest.mark.parametrize("words, cause", [
    ("lab up", "already up"),
    ("lab up --machines 0", "--machines"),
    ("lab up --machines 1 --vms 2", "there are only 1 Machines"),
    ("lab exec host-9 -- true", "no box 'host-9'; the lab has mgmt, tor-1"),
    ("lab exec host-1", "give a command"),
    ("lab exec host-1 -- no-such-program", "cannot run no-such-program"),
    ("lab kill dpu-1/nothing", "dpu-1/operator"),
    ("lab link dpu-1/p7 down", "no port 'dpu-1/p7'"),
    ("lab kubeconfig --tenant initech", "acme, globex"),
    ("lab kubeconfig initech", "initech"),
    ("lab fault machine-9 NeedsTriage", "no Machine 'machine-9'"),
    ("lab fault machine-1 Gremlins", "no fault 'Gremlins'; there are SensorFailure"),
    ("machine retry machine-1", "has not failed"),
    ("machine rma machine-1", "move it to triage first"),
    ("machine certify machine-1", "is certified in onboard"),
    ("machine triage machine-9", "no Machine 'machine-9'"),
    ("rollout pause lab", "neither firmwarebaseline/NAME nor zone/NAME"),
    ("rollout pause zone/nowhere", "no Zone 'nowhere'"),
    ("trace a --to nowhere", "'nowhere' is not an IP address"),
    ("trace a --to 10.0.0.1 --tcp 1 --udp 1", "not both"),
    ("trace a --to 10.0.0.1 -n acme", "no attachment a"),
    ("lab exec dpu-1 -- nimbus dataplane capture --drop typo -w -", "'typo' is not one of"),
    ("lab exec dpu-1 -- nimbus dataplane flows --port eth9", "'eth9' is not one of p0"),
    ("rotate-keys dpu-9", '"dpu-9" not found'),
    ("status -n inittech", "no Namespace 'inittech'"),
    ("trace a --to 10.0.0.1 -n inittech", "no Namespace 'inittech'"),
    ("status machine-9", "no Machine 'machine-9'"),
    ("status --kubeconfig absent", "cannot read absent")])
def test_a_mistake_gets_one_line_with_its_cause(lab, words, cause):
    refusal = lab.run("nimbus", *words.split(), check=False)
    assert refusal.returncode != 0
    assert cause in refusal.stderr and refusal.stderr.count("\n") == 1


@pytest.mark.parametrize("words", ["status", "status -n acme", "trace machine-1 --to 10.0.0.1",
                                   "dashboard --port 0", "machine triage machine-1"])
def test_messages_a_tenant_clusters_kubeconfig_is_told_which_is_needed(lab, words):
    refusal = lab.run("nimbus", *words.split(), "--kubeconfig", lab.kubeconfig("acme"), check=False)
    assert refusal.returncode != 0 and "the management cluster's kubeconfig" in refusal.stderr


def test_exec_passes_on_arguments_streams_and_status(lab):
    script = 'cat; printf "%s|" "$@" "$PWD"; hostname >&2; exit 7'
    done = lab.exec("host-2", "sh", "-c", script, "-", "[a,b]", "", "--help", "--", input="in|",
                    cwd=ROOT, check=False)
    assert (done.stdout, done.stderr) == (f"in|[a,b]||--help|--|{ROOT}|", "host-2\n")
    assert done.returncode == 7


def test_status_shows_machines_and_dpus(lab):
    lab.await_health()
    text = lab.run("nimbus", "status").stdout
    assert text.startswith("Nothing is wrong.") and "machine-4" in text and "100.64.0.4" in text
    assert [dpu["name"] for dpu in lab.status("machine-2")["dpus"]] == ["dpu-2"]


def test_no_box_has_a_route_out(lab):
    for box in ["mgmt", "tor-1", "dpu-1", "bmc", "cluster-acme"]:
        assert "default" not in lab.box(box).ip("route show")


def traces_on_this_machine():
    return (run("ip", "-brief", "link").stdout, Path("/proc/self/mounts").read_text(),
            [Path(path).read_bytes() for path in ["/etc/resolv.conf", "/etc/hosts", *SYSCTLS]],
            sorted(Path("/sys/fs/cgroup").glob("**/k8s.io")),
            [Path(path).exists() for path in ["/var/lib/kubelet", "/var/lib/cni", "/var/log/pods",
                                              "/etc/kubernetes", "/opt/containerd"]],
            [sorted(os.listdir(path)) for path in ["/etc/frr", "/var/lib/dhcpcd", "/var/log/frr"]])


def processes_in(namespace):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/pid"):
        try:
            # An ended process keeps its entry until its parent reaps it, but not its command line.
            if os.readlink(link) == namespace and (link.parents[1] / "cmdline").read_bytes():
                found.append(link)
        except OSError:
            pass
    return found


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_the_lab_leaves_nothing_behind(own_lab, killed):
    before = traces_on_this_machine()
    own_lab("down")
    own_lab("up", "--machines", "1")
    namespace = own_lab.exec("mgmt", "readlink", "/proc/self/ns/pid").stdout.strip()
    assert len(processes_in(namespace)) > 10
    if killed:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(own_lab.directory / "supervisor.sock"))
            peer = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        os.kill(struct.unpack("iii", peer)[0], signal.SIGKILL)
        eventually(lambda: not processes_in(namespace), "the lab's processes to end")
        assert "not up" in own_lab("kubeconfig", check=False).stderr
    own_lab("down")
    assert not processes_in(namespace) and not own_lab.directory.exists()
    assert traces_on_this_machine() == before
