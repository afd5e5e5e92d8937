"""docs/first-zone.md, command by command, on a lab that has nothing but hardware and a VM.

The page's first three steps are what the lab is: test_chart.py and test_manual.py cover those.
docs/own-control-plane.md then goes on from it.
"""

import functools
import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import workloads
from infiniband import RAILS, guid
from lab import FILES, Lab
from manual import blocks
from nodes import firmware_image
from support import ROOT, run

pytestmark = pytest.mark.full

# The page's addresses, and the lab's.
ELSEWHERE = {"https://images.example": FILES, "192.168.53.53": "198.51.100.53",
             "100.127.0.1": "100.127.0.5", "10.255.0.11": "192.168.0.3",
             "10.255.0.20": "192.168.0.10", "https://login.example": "https://192.168.0.1:8444"}


def changed(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


def fit_zone(issuer, zone, baseline, *rest):
    """To the lab's border, registry and one Node, to a server with no GPU, and to timeouts."""
    link = {"port": "wan", "mac": "02:00:00:00:ff:00", "addresses": [
        {"address": "198.51.100.1", "subnet": "198.51.100.0/31", "gateway": "198.51.100.0"}]}
    spec = zone["spec"]
    spec["internet"].update(publicPool=["203.0.113.0/25"], natPool=["203.0.113.128/25"], borders=[
        {"name": "edge", "vtep": "100.73.0.2", "edge": {"asn": 65001, "link": link}}])
    spec["registryMirror"] = "http://registry.test"
    release = (ROOT / "build" / "tools" / "registry" / "kubernetes-release").read_text().strip()
    spec["hosting"].update(replicas=1, versions=[release], images={
        "kubernetes": "registry.test", "etcd": "registry.test/etcd:lab",
        "nimbus": "registry.test/nimbus:lab", "coreDNS": "registry.test/coredns:latest"})
    spec["hosting"]["oidc"].update(usernameClaim="sub", caBundle=issuer)
    spec["instanceTypes"][0]["resources"] = {"cpu": 1, "memory": "2Gi"}
    for test in spec["lifecycle"]["tests"] + spec["lifecycle"]["verifications"]:
        test["job"]["template"]["spec"]["containers"] = [
            {"name": "nothing", "image": "busybox", "command": ["true"]}]
    spec["lifecycle"]["timers"] = {"checkSeconds": 2, "proofSeconds": 4, "seatrialSeconds": 1}
    baseline["spec"]["components"][0].update(version="1.0", image={
        "url": f"{FILES}/firmware/DPU_OS/1.0",
        "sha256": hashlib.sha256(firmware_image("DPU_OS", "1.0").encode()).hexdigest()})
    return [zone, baseline, *rest]


def fit_machines(listed):
    machine = listed["items"][0]
    dpu = machine["spec"]["dpus"][0]
    machine["spec"]["bmc"]["address"] = "192.168.0.151"
    dpu["bmc"] = {"address": "192.168.0.201", "secret": "dpu-bmc"}
    dpu["interfaces"][0]["mac"] = "02:00:00:00:01:00"
    machine["spec"]["fabricPorts"] = [guid(1, rail) for rail in RAILS]  # QEMU has no adapter.
    return [machine]


class Site:
    """The admin's directory, which every machine here shares."""

    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory
        shutil.copytree(ROOT / "examples", directory / "examples")
        (directory / "build").symlink_to(ROOT / "build")
        issuer = lab.exec("mgmt", "cat", "/etc/issuer/tls.crt").stdout
        for name, fit in [("zone", functools.partial(fit_zone, issuer)), ("machines", fit_machines),
                          ("fabric", None), ("tenant", None)]:
            path = directory / "examples" / "site" / f"{name}.yaml"
            documents = list(yaml.safe_load_all(changed(path.read_text(), ELSEWHERE)))
            path.write_text(yaml.dump_all(fit(*documents) if fit else documents))

    def follow(self, script, box="mgmt"):
        sudo = f"{sys.executable} -B {Path(__file__).with_name('control_plane_machine.py')}"
        return self.lab.exec(
            box, "env", "KUBECONFIG=/etc/kubernetes/admin.conf", "bash", "-euc",
            f'PATH=$PWD:$PATH; sudo() {{ {sudo} "$@"; }}\n{changed(script, ELSEWHERE)}',
            cwd=self.directory).stdout

    def sign_in(self, group):
        """Stands in for the plugin oidc-login, which would ask for the token in a browser."""
        path = self.lab.kubeconfig("--tenant", "initech", "--user", "ann", "--group", group)
        token = json.loads(Path(path).read_text())["users"][0]["user"]["token"]
        answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                  "status": {"token": token}}
        plugin = self.directory / "kubectl-oidc_login"
        plugin.write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
        plugin.chmod(0o755)

    def bring_control_plane(self, script, box):
        config = self.directory / "examples" / "site" / "kubeadm.yaml"
        config.write_text(changed(config.read_text(), ELSEWHERE)
                          + "dns: {imageRepository: registry.test, imageTag: latest}\n")
        self.follow(script, box)
        # The lab's CoreDNS is older than this setting of its cache.
        self.follow("""kubectl get configmap coredns -n kube-system -o yaml |
                         sed '/^ *disable \\(success\\|denial\\)/d' | kubectl replace -f -""", box)

    def gather_bmc_credentials(self):
        self.follow("""cp /etc/bmc/password .
                       openssl x509 -in /etc/bmc/host.pem -out ca.crt
                       openssl x509 -in /etc/bmc/dpu.pem -out pinned.crt""", "bmc")
        self.follow("kubectl create secret generic dpu-bmc -n nimbus-system "
                    "--from-literal username=admin --from-file password --from-file pinned.crt")


class Cluster:
    """A tenant's, by the kubeconfig that a page has written."""

    def __init__(self, site, kubeconfig):
        self.site, self.kubeconfig = site, site.directory / kubeconfig

    def kubectl(self, *words, **options):
        return self.site.lab.exec("mgmt", "sh", "-c", 'PATH=$0:$PATH exec kubectl "$@"',
                                  self.site.directory, "--kubeconfig", self.kubeconfig, *words,
                                  **options)

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", input=yaml.dump_all(manifests))

    def check_its_node(self):
        node = json.loads(self.kubectl("get", "node", "rack-1-slot-1", "-o", "json").stdout)
        assert node["status"]["nodeInfo"]["osImage"].startswith("Debian GNU/Linux 12")
        assert node["metadata"]["labels"]["ib.coreweave.cloud/fabric"] == "east"
        workloads.check_names_the_internet_exec_and_logs(self)
        workloads.check_that_a_webhook_is_called(self, self.site.directory)


IMAGES, ZONE, FABRIC, MACHINES, TENANT, AS_TENANT = blocks(ROOT / "docs" / "first-zone.md", "sh")


@pytest.fixture(scope="module")
def vm_lab(patient, tmp_path_factory):
    run("sh", "-c", changed(IMAGES, ELSEWHERE).splitlines()[0], cwd=ROOT)
    lab = Lab(tmp_path_factory.mktemp("zone"))
    lab("up", "--bare", "--machines", "1", "--vms", "1")
    for file in (ROOT / "build" / "images" / "debian-12").iterdir():
        lab.publish(file)
    yield lab
    lab("down")


@pytest.fixture(scope="module")
def site(vm_lab, tmp_path_factory):
    return Site(vm_lab, tmp_path_factory.mktemp("site"))


def test_the_page_leads_to_a_spare_in_a_hosted_onboarding_cluster(vm_lab, site):
    site.follow(IMAGES.splitlines()[1])
    site.follow(ZONE)
    vm_lab.exec("ib", "cp", "--recursive", "/etc/opensm/agent/secret", site.directory)
    site.follow(FABRIC)
    site.gather_bmc_credentials()
    site.follow(MACHINES)
    assert "rack-1-slot-1   Ready" in site.follow("kubectl --kubeconfig onboarding.conf get nodes")


def test_a_new_tenant_runs_a_pod_with_no_step_by_the_admin(vm_lab, site):
    site.follow(TENANT)
    site.sign_in("initech-ops")
    assert "rack-1-slot-1   Ready" in site.follow(AS_TENANT)
    cluster = Cluster(site, "training.conf")
    cluster.check_its_node()
    refusal = cluster.kubectl("--context", "initech", "get", "machines", check=False).stderr
    assert '"ann"' in refusal and "forbidden" in refusal
    cluster.kubectl("delete", "nodepool", "first", "--wait=false")


def test_a_control_plane_from_kubeadm_has_the_machine_next(vm_lab, site):
    control_plane, tenant, pool = blocks(ROOT / "docs" / "own-control-plane.md", "sh")
    site.bring_control_plane(control_plane, "cluster-acme")
    assert "cluster.nimbus.dev/training" in site.follow(tenant)
    assert "rack-1-slot-1   Ready" in site.follow(pool)
    refusal = site.follow("kubectl --kubeconfig tenant.conf get machines 2>&1 || true")
    assert "serviceaccount:umbrella:admin" in refusal and "forbidden" in refusal
    Cluster(site, "umbrella.conf").check_its_node()
