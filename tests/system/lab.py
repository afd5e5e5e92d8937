"""Drives a lab through the commands that users have."""

import functools
import json
import os
import socket
import sys

import yaml

from support import BIN, ROOT, Network, drops, eventually, run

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


def allow(*ports, protocol="TCP", **peers):
    return {"action": "Allow", "protocol": protocol, "ports": list(ports), **peers}


class Lab:
    """One of its own, in `directory`, so that a lab that the user has up is left alone."""

    def __init__(self, directory):
        self.directory = directory / "lab"
        self.environment = {
            **os.environ, "HOME": str(directory), "NIMBUS_LAB_DIR": str(self.directory),
            "KUBECONFIG": str(self.directory / "admin.kubeconfig"),
            "PATH": f"{BIN}:{ROOT}/build/tools/bin:{os.environ['PATH']}"}

    def run(self, *command, **options):
        return run(*command, env=self.environment, **options)

    def __call__(self, *words, **options):
        return self.run("nimbus", "lab", *words, **options)

    def exec(self, box, *command, **options):
        return self("exec", box, "--", *command, **options)

    @functools.cache
    def box(self, name):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.exec(name, sys.executable, "-c", HAND_OVER_NETWORK, stdin=theirs)
            return Network(socket.recv_fds(ours, 1, 1)[1][0])

    def kubectl(self, *words, tenant=None, **options):
        if tenant:
            words = (*self.as_tenant(tenant), *words)
        return self.run("kubectl", *words, **options)

    def apply(self, *manifests, flags=(), **options):
        return self.kubectl("apply", *flags, "-f", "-", input=yaml.dump_all(manifests), **options)

    def get(self, kind, name="", namespace="acme"):
        names = [name] if name else []
        return json.loads(self.kubectl("get", kind, *names, "-n", namespace, "-o", "json").stdout)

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

    def remove_policies_and_public_ips(self):
        self.kubectl("delete", "firewallpolicies,publicips", "--all", "--all-namespaces",
                     "--timeout=90s")
        eventually(lambda: not self.get("rulesets")["items"], "RuleSets to go")
        eventually(lambda: all(dpu["status"]["appliedGeneration"] == dpu["metadata"]["generation"]
                               for dpu in self.get("dpus")["items"]), "DPUs to follow")

    def as_tenant(self, tenant):
        return "--kubeconfig", self("kubeconfig", "--tenant", tenant).stdout.strip()

    def trace(self, tenant, *words):
        done = self.run("nimbus", "trace", *words, *self.as_tenant(tenant), "-o", "json")
        return json.loads(done.stdout)

    def status(self, *words):
        return json.loads(self.run("nimbus", "status", "-o", "json", *words).stdout)

    def await_health(self):
        def healthy():
            done = self.run("nimbus", "status", "-o", "json", check=False)
            return done.returncode == 0 and not json.loads(done.stdout)["problems"]
        eventually(healthy, "nothing to be wrong")

    def dataplane(self, dpu, call="status"):
        return json.loads(self.exec(dpu, "nimbus", "dataplane", call, "-o", "json").stdout)

    def drops(self, dpu, port):
        return drops(self.dataplane(dpu), port)

    def start_two_tenants(self):
        for number, tenant in enumerate(["acme", "acme", "globex", "globex"], 1):
            self.patch("machine", f"machine-{number}", {"tenant": tenant})
        self.kubectl("apply", "-f", ROOT / "examples" / "two-tenants.yaml")
        self.await_health()
        for host in ["host-1", "host-3"]:
            for address in ["10.10.0.3", "fd00:10::3"]:
                self.box(host).await_reach(address)

    def clear(self):
        """Removes all that tenants have made, and checks that nothing of it has leaked."""
        self.remove_policies_and_public_ips()
        self.kubectl("delete", "vpcattachments", "--all", "--all-namespaces", "--timeout=90s")
        eventually(lambda: self.kubectl("delete", "vpcs", "--all", "--all-namespaces",
                                        "--timeout=90s", check=False).returncode == 0, "VPCs to go")
        self.await_health()
        eventually(lambda: not self.get("memberships")["items"], "Memberships to go")
        for dpu in self.get("dpus")["items"]:
            def is_clean():
                status = self.dataplane(dpu["metadata"]["name"])
                default_routes = 0 if dpu["spec"]["role"] == "edge" else 2
                return (status["buffersInUse"] == 0 and status["evpn"]["routes"] == default_routes
                        and all(port["vpc"] in ["", "internet"] and not port.get("flows")
                                for port in status["ports"]))
            assert not dpu["spec"]["bindings"]
            eventually(is_clean, "buffers, routes, flows and ports to be freed")
