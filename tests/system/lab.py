"""Drives a lab through the commands that users have."""

import base64
import contextlib
import functools
import json
import os
import socket
import sys
from pathlib import Path

import yaml

from reader import Reader
from support import BIN, ROOT, Network, drops, eventually, run

CLUSTERS = 3
OFFLOADS = bool(os.environ.get("NIMBUS_TEST_OFFLOAD"))
FILES = "http://192.168.0.1:8080"
HAND_OVER_NETWORK = """
import os, socket
socket.send_fds(socket.socket(fileno=0), [b"."], [os.open("/proc/self/ns/net", os.O_RDONLY)])
"""


def manifest(kind, name, spec, namespace="acme"):
    return {"apiVersion": "nimbus.dev/v1alpha1", "kind": kind,
            "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def primary(*prefixes):
    return {"name": "nodes", "type": "PRIMARY", "prefixes": list(prefixes)}


def vpc(name, *prefixes, namespace="acme", **spec):
    if prefixes:
        spec["hostPrefixes"] = [primary(*prefixes)]
    return manifest("VPC", name, {"zone": "LAB-01A", **spec}, namespace)


def attachment(name, vpc_name, machine, namespace="acme"):
    return manifest("VPCAttachment", name, {"vpc": vpc_name, "machine": machine}, namespace)


def policy(name, vpc_name="training", namespace="acme", **spec):
    return manifest("FirewallPolicy", name, {"vpc": vpc_name, **spec}, namespace)


def peering(own, other, **spec):
    """One half. Each VPC is given as "namespace/name"."""
    (namespace, name), (peer_namespace, peer_name) = own.split("/"), other.split("/")
    return manifest("VPCPeering", f"{name}-{peer_name}", {
        "vpc": name, "peer": {"namespace": peer_namespace, "vpc": peer_name}, **spec}, namespace)


def allow(*ports, protocol="TCP", **peers):
    return {"action": "Allow", "protocol": protocol, "ports": list(ports), **peers}


class Lab:
    """One of its own, in `directory`, so that a lab that the user has up is left alone."""

    def __init__(self, directory):
        self.directory = directory / "lab"
        self.environment = {
            **os.environ, "HOME": str(directory), "NIMBUS_LAB_DIR": str(self.directory),
            "GOGC": "400", "GOMAXPROCS": "1",  # kubectl then costs a fifth less.
            "KUBECONFIG": str(self.directory / "admin.kubeconfig"),
            "PATH": f"{BIN}:{ROOT}/build/tools/bin:{os.environ['PATH']}"}

    def run(self, *command, **options):
        return run(*command, env=self.environment, **options)

    def __call__(self, *words, **options):
        if OFFLOADS and words[0] == "up" and "--offload" not in words:
            words = (*words, "--offload")
        return self.run("nimbus", "lab", *words, **options)

    def exec(self, box, *command, **options):
        return self("exec", box, "--", *command, **options)

    def box(self, name):
        """A host or a DPU has a new network after each loss of power."""
        return self._network(name, self.exec(name, "readlink", "/proc/self/ns/net").stdout)

    @functools.cache
    def _network(self, name, identity):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.exec(name, sys.executable, "-c", HAND_OVER_NETWORK, stdin=theirs)
            return Network(socket.recv_fds(ours, 1, 1)[1][0])

    @functools.cache
    def kubeconfig(self, *words):
        return self("kubeconfig", *words).stdout.strip()

    def kubectl(self, *words, tenant=None, cluster=None, **options):
        if tenant:
            words = (*self.as_tenant(tenant), *words)
        if cluster:
            words = ("--kubeconfig", self.kubeconfig(cluster), *words)
        return self.run("kubectl", *words, **options)

    def apply(self, *manifests, flags=(), **options):
        return self.kubectl("apply", *flags, "-f", "-", input=yaml.dump_all(manifests), **options)

    @functools.cache
    def _reader(self, kubeconfig):
        return Reader(json.loads(kubeconfig))

    def get(self, kind, name="", namespace="acme", cluster="mgmt", check=True):
        reader = self._reader(Path(self.kubeconfig(cluster)).read_text())
        try:
            return reader.get(kind.lower(), name, namespace)
        except OSError:
            if check:
                raise
            return None

    def patch(self, kind, name, spec, **options):
        return self.kubectl("patch", kind, name, "-n", "acme", "--type", "merge", "--patch",
                            json.dumps({"spec": spec}), **options)

    def await_reason(self, kind, name, reason="InForce", namespace="acme"):
        """Waits for the Ready condition of the current generation; returns its message."""
        def condition():
            found = self.get(kind, name, namespace)
            return next((item for item in found.get("status", {}).get("conditions", [])
                         if item["reason"] == reason
                         and item["observedGeneration"] == found["metadata"]["generation"]), None)
        return eventually(condition, f"{kind} {name} to be {reason}")["message"]

    def enforce(self, *manifests, **options):
        self.apply(*manifests, **options)
        for item in manifests:
            self.await_reason(item["kind"], item["metadata"]["name"],
                              namespace=item["metadata"]["namespace"])

    def delete(self, *manifests, **options):
        self.kubectl("delete", "--timeout=90s", "-f", "-", input=yaml.dump_all(manifests),
                     **options)

    @contextlib.contextmanager
    def changed(self, kind, name, change, undo):
        self.patch(kind, name, change)
        try:
            self.await_reason(kind, name, "Accepted" if kind == "zone" else "InForce")
            yield
        finally:
            self.patch(kind, name, undo)
            self.await_health()

    def remove_additions(self):
        """All that tenants have made on bare metal, but for VPCs and attachments."""
        self.kubectl("delete", "firewallpolicies,publicips,vpcpeerings,directconnects", "--all",
                     "--all-namespaces", "--timeout=90s")
        eventually(lambda: not self.get("rulesets")["items"], "RuleSets to go")
        eventually(lambda: all(dpu["status"]["appliedGeneration"] == dpu["metadata"]["generation"]
                               for dpu in self.get("dpus")["items"]), "DPUs to follow")

    def as_tenant(self, tenant):
        return "--kubeconfig", self.kubeconfig("--tenant", tenant)

    def trace(self, tenant, *words):
        done = self.run("nimbus", "trace", *words, *self.as_tenant(tenant), "-o", "json")
        return json.loads(done.stdout)

    def report(self, tenant, kind, name):
        """`kind` is "flows" or "rules"."""
        return json.loads(self.run("nimbus", kind, name, *self.as_tenant(tenant), "-o",
                                   "json").stdout)

    def replace_dataplane(self, dpu, how):
        """By an "upgrade" or a "crash"."""
        if how == "upgrade":
            self.exec(dpu, "nimbus", "dataplane", "upgrade")
        else:
            self("kill", f"{dpu}/dataplane")

    def status(self, *words):
        return json.loads(self.run("nimbus", "status", "-o", "json", *words).stdout)

    def account(self):
        """What is wrong, and what the controller did last."""
        status = self.run("nimbus", "status", check=False)
        log = self("logs", "mgmt/controller", check=False).stdout.splitlines()
        return "\n".join([status.stdout + status.stderr, *log[-60:]])

    def await_problem(self, kind, name, reason):
        """Returns its message, once `nimbus status` shows it."""
        return eventually(lambda: next(
            (item["message"] for item in self.status()["problems"]
             if (item["kind"], item["name"], item["reason"]) == (kind, name, reason)), None),
            f"{kind} {name} to show as {reason}")

    def metrics(self):
        return self.box("mgmt").curl("127.0.0.1", 9463, path="metrics")

    def user_of(self, dpu):
        return self.get("clusterrolebinding", f"nimbus:dpu:{dpu}")["subjects"][0]["name"]

    @contextlib.contextmanager
    def stopped(self, *processes):
        for process in processes:
            self("stop", process)
        try:
            yield
        finally:
            for process in processes:
                self("start", process)

    @contextlib.contextmanager
    def unplugged(self, port):
        self("link", port, "down")
        try:
            yield
        finally:
            self("link", port, "up")

    def await_health(self):
        def healthy():
            done = self.run("nimbus", "status", "-o", "json", check=False)
            return done.returncode == 0 and not json.loads(done.stdout)["problems"]
        eventually(healthy, "nothing to be wrong")

    def dataplane(self, dpu, call="status"):
        return json.loads(self.exec(dpu, "nimbus", "dataplane", call, "-o", "json").stdout)

    def drops(self, dpu, port):
        return drops(self.dataplane(dpu), port)

    def machine(self, number):
        return self.get("machine", f"machine-{number}")["status"]

    def await_state(self, number, state):
        return eventually(lambda: (status := self.machine(number))["state"] == state
                          and "steps" not in status and status, f"machine-{number} to be {state}")

    def assign(self, number, holder):
        """To "tenant" as bare metal, to "tenant/cluster", or to None."""
        tenant, _, cluster = (holder or "").partition("/")
        self.patch("machine", f"machine-{number}",
                   {"tenant": tenant or None, "cluster": cluster or None})

    def give(self, *holders):
        for number, holder in enumerate(holders, 1):
            self.assign(number, holder)
        self.await_health()

    def publish(self, path, name=None):
        """Puts a file on the lab's web server; returns how a NodeImage names it."""
        name = name or Path(path).name
        self.exec("mgmt", "ln", "--symbolic", "--force", path, f"/run/files/{name}")
        return {"url": f"{FILES}/{name}", "sha256": run("sha256sum", path).stdout[:64]}

    def acts_of(self, box):
        """What its emulated hardware has done, such as "power on" and "flash BIOS 2.0"."""
        log = self("logs", f"bmc/{box}").stdout
        return [line.partition("info: ")[2] for line in log.splitlines()]

    def bmc_secret(self, box):
        """What the controller has stored of the passwords that it has set."""
        kind, number = box.split("-")
        name = self.machine(number)["bmcPasswords"]["HOST" if kind == "host" else box]["secret"]
        return {key: base64.b64decode(value).decode()
                for key, value in self.get("secret", name, "nimbus-system")["data"].items()}

    def bmc_login(self, box):
        secret = self.bmc_secret(box)
        return secret["url"].removeprefix("https://"), secret["password"]

    def reset(self, box, reset_type):
        (system,) = json.loads(self.redfish(box, "Systems"))["Members"]
        path = system["@odata.id"].removeprefix("/redfish/v1/")
        self.redfish(box, f"{path}/Actions/ComputerSystem.Reset", "--json",
                     json.dumps({"ResetType": reset_type}))

    def redfish(self, box, path, *options, login=None, **more):
        """As someone with the BMC's password might, behind the controller's back."""
        address, password = login or self.bmc_login(box)
        return self.box("mgmt").run(
            "curl", "--silent", "--fail", "--insecure", "--noproxy", "*", "--user",
            f"admin:{password}", *options, f"https://{address}/redfish/v1/{path}", **more).stdout

    def start_two_tenants(self):
        self.give("acme", "acme", "globex", "globex")
        self.kubectl("apply", "-f", ROOT / "examples" / "two-tenants.yaml")
        self.await_health()
        for host in ["host-1", "host-3"]:
            for address in ["10.10.0.3", "fd00:10::3"]:
                self.box(host).await_reach(address)

    def remove_vpcs(self):
        """All but those of the lab's clusters."""
        self.kubectl("delete", "vpcattachments", "--selector=!nimbus.dev/machine",
                     "--all-namespaces", "--timeout=90s")
        eventually(lambda: self.kubectl(
            "delete", "vpcs", "--field-selector=metadata.name!=kubernetes", "--all-namespaces",
            "--timeout=90s", check=False).returncode == 0, "VPCs to go")
        self.await_health()

    def clear(self):
        """Removes all that tenants have made on bare metal, and checks that none has leaked."""
        self.remove_additions()
        self.remove_vpcs()
        eventually(lambda: len(self.get("memberships")["items"]) == CLUSTERS, "Memberships to go")
        for dpu in self.get("dpus")["items"]:
            def is_clean():
                status = self.dataplane(dpu["metadata"]["name"])
                default_routes = 0 if dpu["spec"]["role"] == "edge" else 2
                return (status["buffersInUse"] == 0 and status["evpn"]["routes"] == default_routes
                        and all(port["vpc"] in ["", "internet"] and not port.get("flows")
                                for port in status["ports"]))
            assert not dpu["spec"]["bindings"]
            eventually(is_clean, "buffers, routes, flows and ports to be freed")
