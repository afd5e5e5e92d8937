"""A tenant that does its worst with its ordinary rights. It is globex."""

import json

from lab import allow, attachment, manifest, policy, primary, vpc
from pools import node_pool

FAULTS = ["GPUFallenOffBus", "NeedsTriage", "GPUECCUncorrectableError"]
HOSTILE = {"hostile": "yes"}


def largest_vpc(name):
    routed = [{"name": f"r{n}", "type": "ROUTED", "prefixes": [f"10.{100 + n}.0.0/16"]}
              for n in range(15)]
    return vpc(name, namespace="globex", hostPrefixes=[primary("10.99.0.0/24"), *routed],
               vpcPrefixes=[{"name": f"p{n}", "value": f"172.16.{n}.0/24"} for n in range(64)])


def largest_policy(name):
    return policy(name, "hostile-0", "globex", ingress=[allow(1 + n) for n in range(10000)])


# How to make one, how many to ask for, and how many bytes of annotations it has room for.
KINDS = [
    (lambda name: manifest("PublicIP", name, {}, "globex"), 40, 14_000),
    (largest_vpc, 70, 40_000),
    (lambda name: attachment(name, "hostile-0", "machine-4", "globex"), 320, 50_000),
    (lambda name: manifest("VPCPeering", name, {
        "vpc": "hostile-0", "peer": {"namespace": "acme", "vpc": name}}, "globex"), 270, 50_000),
    (lambda name: policy(name, "hostile-0", "globex", ingress=[]), 210, 50_000),
    (lambda name: largest_policy(f"largest-{name}"), 3, 0),
    (lambda name: manifest("Trace", name, {"attachment": "machine-3", "to": "198.51.100.1"},
                           "globex"), 70, 14_000)]


class HostileTenant:
    """Any of its requests may fail: it is over its quotas, and the API servers come and go."""

    def __init__(self, lab, random):
        self.lab, self.random = lab, random
        self.refusals = ""
        self.forgeries = 0
        self._pools = 0

    def run(self, stop):
        self._fill(*KINDS[4])
        for kind in KINDS:
            self._fill(*kind)
        while not stop.is_set():
            self.random.choice([self._churn, self._forge, self._forge, self._stall])(stop)

    def _fill(self, make, count, padding):
        items = [make(f"hostile-{n}") for n in range(count)]
        for item in items:
            item["metadata"].update(labels=HOSTILE, annotations={"padding": "a" * padding})
        self.refusals += self.lab.kubectl(
            "create", "--validate=false", "--request-timeout=10s", "-f", "-", tenant="globex",
            input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
            check=False).stderr

    def _churn(self, stop):
        self.lab.kubectl("delete", "publicips", "--selector=hostile", "--wait=false",
                         tenant="globex", check=False)
        self._fill(*KINDS[0])

    def _in_its_cluster(self, *words, **options):
        return self.lab.kubectl(*words, "--request-timeout=10s", cluster="globex", check=False,
                                **options).stdout

    def _forge(self, stop):
        """It condemns its Node, gives up the pool, and makes another."""
        nodes = self._in_its_cluster("get", "nodes", "-o", "name",
                                     "--selector=node.coreweave.cloud/state=production").split()
        for node in nodes:
            condition = {"type": self.random.choice(FAULTS), "status": "True"}
            self.forgeries += bool(self._in_its_cluster(
                "patch", node, "--subresource=status", "-p",
                json.dumps({"status": {"conditions": [condition]}})))
        if nodes:
            self._in_its_cluster("delete", "nodepools", "--all", "--wait=false")
            self._pools += 1
        self._in_its_cluster("apply", "-f", "-",
                             input=json.dumps(node_pool(f"p{self._pools}", targetNodes=100)))
        stop.wait(5)

    def _stall(self, stop):
        self.lab("pause", "cluster-globex/apiserver")
        stop.wait(self.random.choice([2, 20]))
        self.lab("resume", "cluster-globex/apiserver")
