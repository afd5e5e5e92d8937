"""What the tests of Node Pools share. All of it is in acme's own cluster."""

import contextlib
import json
import subprocess
import threading

from support import eventually

GPU_TYPE = "gd-8xh100ib-i128"
PUBLIC = {"service.beta.kubernetes.io/coreweave-load-balancer-type": "public"}


def node_pool(name="gpu", **spec):
    return {"apiVersion": "compute.coreweave.com/v1alpha1", "kind": "NodePool",
            "metadata": {"name": name}, "spec": {"instanceType": GPU_TYPE, **spec}}


def service(name, annotations=None, labels=None, **spec):
    return {"apiVersion": "v1", "kind": "Service",
            "metadata": {"name": name, "annotations": annotations or {}, "labels": labels or {}},
            "spec": {"type": "LoadBalancer", "selector": {"app": "site"},
                     "ports": [{"port": 80, "targetPort": 8080}], **spec}}


def holders(lab, address):
    """The numbers of the DPUs that take its new connections, and of those that drain."""
    found = set(), set()
    for dpu in lab.get("dpus")["items"]:
        for binding in dpu["spec"]["bindings"]:
            for shared in binding["vpc"]["interfaces"][0].get("shared", []):
                if shared["address"] == address:
                    number = int(dpu["metadata"]["name"].removeprefix("dpu-"))
                    found[shared.get("draining", False)].add(number)
    return found


class Acme:
    def __init__(self, lab):
        self.lab = lab
        self.kubeconfig = lab.kubeconfig("acme")

    def kubectl(self, *words, **options):
        return self.lab.kubectl("--kubeconfig", self.kubeconfig, *words, **options)

    def apply(self, *manifests, **options):
        flags = ["--kubeconfig", self.kubeconfig, *options.pop("flags", [])]
        return self.lab.apply(*manifests, flags=flags, **options)

    def get(self, kind, name="", **options):
        return self.lab.get(kind, name, "default", cluster="acme", **options)

    def patch(self, name="gpu", **spec):
        self.kubectl("patch", "nodepool", name, "--type=merge", "-p", json.dumps({"spec": spec}))

    def reboot(self, *words, **options):
        return self.lab.run("nimbus", "reboot", *words, "--kubeconfig", self.kubeconfig, **options)

    def set_condition(self, number, kind, status="True", reason="ByHand"):
        condition = {"type": kind, "status": status, "reason": reason}
        self.kubectl("patch", "node", f"machine-{number}", "--subresource=status", "-p",
                     json.dumps({"status": {"conditions": [condition]}}))

    def await_condition(self, kind, name, condition, reason):
        def found():
            status = (self.get(kind, name, check=False) or {}).get("status", {})
            return next((item for item in status.get("conditions", [])
                         if (item["type"], item.get("reason")) == (condition, reason)), None)
        return eventually(found, f"{condition} of {kind} {name} to be {reason}")

    def await_pool(self, condition, reason, name="gpu"):
        return self.await_condition("nodepool", name, condition, reason)["message"]

    def await_node(self, number, condition, reason):
        return self.await_condition("node", f"machine-{number}", condition, reason)

    def await_nodes(self, count, name="gpu"):
        """Returns their Machines' numbers, once the pool has just that many and is at rest."""
        def settled():
            pool = self.get("nodepool", name)
            status = pool.get("status", {})
            return (status.get("observedGeneration") == pool["metadata"]["generation"]
                    and status["currentNodes"] == len(status.get("nodes", [])) == count
                    and status["inProgress"] == 0 and status)
        status = eventually(settled, f"pool {name} to have {count} Nodes")
        return [int(node.removeprefix("machine-")) for node in status.get("nodes", [])]

    def await_events(self, *reasons):
        def missing():
            return set(reasons) - {event["reason"] for event in self.get("events")["items"]}
        with contextlib.suppress(AssertionError):
            eventually(lambda: not missing(), "events")
        assert not missing()

    def await_address(self, service):
        return eventually(
            lambda: self.get("service", service)["status"]["loadBalancer"].get("ingress"),
            f"an address for {service}")[0]["ip"]

    @contextlib.contextmanager
    def counting_nodes(self):
        """Yields how many Nodes there have been, after each change of any."""
        listed = json.loads(self.kubectl("get", "--raw", "/api/v1/nodes").stdout)
        counts = [len(listed["items"])]
        path = f"/api/v1/nodes?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"

        def follow(lines):
            for line in lines:
                change = {"ADDED": 1, "DELETED": -1}.get(json.loads(line)["type"], 0)
                counts.append(counts[-1] + change)

        with subprocess.Popen(["kubectl", "--kubeconfig", self.kubeconfig, "get", "--raw", path],
                              env=self.lab.environment, stdout=subprocess.PIPE) as watch:
            reader = threading.Thread(target=follow, args=[watch.stdout])
            reader.start()
            try:
                yield counts
            finally:
                watch.kill()
                reader.join()

    def clear(self):
        """Gives every Machine back, and brings those that were triaged into service again."""
        self.kubectl("delete", "deployments,pdb,pods", "--all", "--now", "--wait=false")
        self.kubectl("delete", "services", "--field-selector=metadata.name!=kubernetes")
        self.kubectl("delete", "nodepools", "--all", "--timeout=90s")
        # A Pod whose Node went first would keep its name until the garbage collector came by.
        self.kubectl("delete", "pods", "--all", "--force")
        for number in range(1, 5):
            if self.lab.machine(number)["state"] == "triage":
                self.lab.await_state(number, "triage")
                self.lab.run("nimbus", "machine", "onboard", f"machine-{number}")
                self.lab.await_state(number, "ready")
        self.lab.await_health()
        self.kubectl("delete", "--raw", "/api/v1/namespaces/default/events")
