"""docs/first-zone.md, command by command, on a lab that has nothing but hardware and a VM.

The page's first three steps are what the lab is: test_chart.py and test_manual.py cover those.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import workloads
from infiniband import RAILS, guid
from lab import FILES
from manual import blocks
from nodes import firmware_image
from support import ROOT, run

pytestmark = pytest.mark.full

# The page's addresses, and the lab's.
ONBOARDING = {"100.127.0.1": "100.127.0.3", "10.255.0.11": "192.168.0.2"}
TENANT = {"100.127.0.1": "100.127.0.5", "10.255.0.11": "192.168.0.3",
          "onboarding.conf": "initech.conf"}
ELSEWHERE = {"https://images.example": FILES, "100.127.0.1:": "100.127.0.3:",
             "100.127.0.9": "100.127.0.5", "192.168.53.53": "198.51.100.53",
             "10.255.0.20": "192.168.0.10"}


def changed(text, changes):
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


def fit_zone(zone, baseline, *rest):
    """To the lab's border and registry, to a server with no GPU, and to a test's timeouts."""
    link = {"port": "wan", "mac": "02:00:00:00:ff:00", "addresses": [
        {"address": "198.51.100.1", "subnet": "198.51.100.0/31", "gateway": "198.51.100.0"}]}
    spec = zone["spec"]
    spec["internet"].update(publicPool=["203.0.113.0/25"], natPool=["203.0.113.128/25"], borders=[
        {"name": "edge", "vtep": "100.73.0.2", "edge": {"asn": 65001, "link": link}}])
    spec["registryMirror"] = "http://registry.test"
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
        for name, fit in [("zone", fit_zone), ("machines", fit_machines), ("fabric", None),
                          ("tenant", None)]:
            path = directory / "examples" / "site" / f"{name}.yaml"
            documents = list(yaml.safe_load_all(changed(path.read_text(), ELSEWHERE)))
            path.write_text(yaml.dump_all(fit(*documents) if fit else documents))

    def follow(self, script, box="mgmt"):
        sudo = f"{sys.executable} -B {Path(__file__).with_name('control_plane_machine.py')}"
        return self.lab.exec(box, "env", "KUBECONFIG=/etc/kubernetes/admin.conf", "bash", "-euc",
                             f'sudo() {{ {sudo} "$@"; }}\n{script}', cwd=self.directory).stdout

    def kubectl(self, *words, **options):
        """In the tenant's cluster."""
        return self.lab.exec("mgmt", "kubectl", "--kubeconfig", self.directory / "initech.conf",
                             *words, **options)

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", input=yaml.dump_all(manifests))

    def bring_control_plane(self, script, box, changes):
        config = changed((ROOT / "examples" / "site" / "kubeadm.yaml").read_text(), changes)
        (self.directory / "examples" / "site" / "kubeadm.yaml").write_text(
            config + "dns: {imageRepository: registry.test, imageTag: latest}\n")
        self.follow(changed(script, changes), box)
        # The lab's CoreDNS is older than this setting of its cache.
        self.follow("""kubectl get configmap coredns -n kube-system -o yaml |
                         sed '/^ *disable \\(success\\|denial\\)/d' | kubectl replace -f -""", box)

    def gather_bmc_credentials(self):
        self.follow("""cp /etc/bmc/password .
                       openssl x509 -in /etc/bmc/host.pem -out ca.crt
                       openssl x509 -in /etc/bmc/dpu.pem -out pinned.crt""", "bmc")
        self.follow("kubectl create secret generic dpu-bmc -n nimbus-system "
                    "--from-literal username=admin --from-file password --from-file pinned.crt")


def test_the_page_leads_to_a_working_node(patient, own_lab, tmp_path):
    images, control_plane, zone, fabric, machines, tenant, pool = blocks(
        ROOT / "docs" / "first-zone.md", "sh")
    build, declare = changed(images, ELSEWHERE).splitlines()
    run("sh", "-c", build, cwd=ROOT)
    own_lab("up", "--bare", "--machines", "1", "--vms", "1")
    for file in (ROOT / "build" / "images" / "debian-12").iterdir():
        own_lab.publish(file)

    site = Site(own_lab, tmp_path)
    site.follow(declare)
    site.bring_control_plane(control_plane, "cluster-onboarding", ONBOARDING)
    site.follow(zone)
    own_lab.exec("ib", "cp", "--recursive", "/etc/opensm/agent/secret", tmp_path)
    site.follow(fabric)
    site.gather_bmc_credentials()
    site.follow(machines)
    site.bring_control_plane(control_plane, "cluster-acme", TENANT)
    assert "cluster.nimbus.dev/training" in site.follow(tenant)
    assert "rack-1-slot-1   Ready" in site.follow(pool)

    refusal = site.follow("kubectl --kubeconfig tenant.conf get machines 2>&1 || true")
    assert "serviceaccount:initech:admin" in refusal and "forbidden" in refusal
    node = json.loads(site.kubectl("get", "node", "rack-1-slot-1", "-o", "json").stdout)
    assert node["status"]["nodeInfo"]["osImage"].startswith("Debian GNU/Linux 12")
    assert node["metadata"]["labels"]["ib.coreweave.cloud/fabric"] == "east"
    workloads.check_names_the_internet_exec_and_logs(site)
    workloads.check_that_a_webhook_is_called(site, tmp_path)
