"""What the tests of tenants and of hosted clusters share."""

import contextlib
import json

import yaml

from lab import manifest
from support import eventually

HOSTING = "nimbus-hosting"


def cluster(name, namespace, **spec):
    return manifest("Cluster", name, {"zone": "LAB-01A", "kubernetesVersion": "1.34", **spec},
                    namespace)


@contextlib.contextmanager
def tenant(lab, name, *options):
    lab.run("nimbus", "tenant", "create", name, *options)
    try:
        yield
    finally:
        lab.run("nimbus", "tenant", "delete", name, "--release-machines", check=False)
        await_gone(lab, "tenant", name)


def await_gone(lab, kind, name, namespace=None):
    eventually(lambda: not lab.get(kind, name, namespace, check=False), f"{kind} {name} to go")


@contextlib.contextmanager
def hosting(lab, **change):
    before = lab.get("zone", "lab-01a")["spec"]["hosting"]
    lab.patch("zone", "lab-01a", {"hosting": change})
    try:
        yield
    finally:
        lab.patch("zone", "lab-01a", {"hosting": {key: before[key] for key in change}})


class Hosted:
    """A Cluster that its tenant applies, and uses by what `nimbus kubeconfig` prints."""

    def __init__(self, lab, directory, name, owner, **spec):
        self.lab, self.name, self.owner = lab, name, owner
        self.kubeconfig = directory / f"{owner}-{name}.kubeconfig"
        lab.apply(cluster(name, owner, **spec), tenant=owner)
        self.await_reason("Reachable")
        self.kubeconfig.write_text(self.nimbus("kubeconfig", name).stdout)

    def nimbus(self, *words, **options):
        return self.lab.run("nimbus", *words, *self.lab.as_tenant(self.owner), **options)

    def kubectl(self, *words, **options):
        return self.lab.kubectl("--kubeconfig", self.kubeconfig, *words, **options)

    def apply(self, *manifests, **options):
        return self.kubectl("apply", "-f", "-", input=yaml.dump_all(manifests), **options)

    def get(self, *words):
        """Nothing if it is not there, or the server does not answer."""
        return json.loads(self.kubectl("get", *words, "-o=json", check=False).stdout or "null")

    def change(self, check=True, **spec):
        return self.lab.kubectl("patch", "cluster", self.name, "--type=merge", "--patch",
                                json.dumps({"spec": spec}), tenant=self.owner, check=check)

    def await_reason(self, reason):
        return self.lab.await_reason("cluster", self.name, reason, self.owner)

    def status(self):
        return self.lab.get("cluster", self.name, self.owner)["status"]["controlPlane"]

    def objects(self, kind, part=""):
        name = f"{self.status()['name']}-{part}"
        return [item["metadata"]["name"] for item in self.lab.get(kind, namespace=HOSTING)["items"]
                if name in item["metadata"]["name"]]

    def signed_in_as(self, path):
        """Options for kubectl, with the token of that kubeconfig for the management cluster."""
        with open(path) as file:
            return ["--token", json.load(file)["users"][0]["user"]["token"]]

    def audit_log(self):
        return [json.loads(line)
                for line in self.nimbus("cluster", "audit", self.name).stdout.splitlines()]
