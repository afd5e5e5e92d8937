"""The Helm chart, its alerts and the controller's image. acme's cluster plays a management cluster.

    helm ─ cluster-acme ─ internet ─ edge ─ tor-1, tor-2 ─ dpu-N ═ host-N     a replica on 1 and 2
"""

import contextlib
import json
import re
import tarfile

import pytest
import yaml

from lab import manifest, vpc
from pools import Acme, node_pool
from support import BIN, DEPLOY, ROOT, eventually, run

HELM = ROOT / "build/tools/bin/helm"
PROMTOOL = ROOT / "build/tools/prometheus/usr/bin/promtool"
SYSTEM = ("--namespace", "nimbus-system")
SERVER = "--set=operatorServer=https://management.example:6443"
BUNDLES, METRICS = 9464, 9463

pytestmark = pytest.mark.slow

# Each alert's series, with a value that is well and one that is not. "_" is no sample.
ALERTS = {
    "NimbusNoLeader": [('nimbus_controller_leader{instance="a"}', 1, 0)],
    "NimbusNoStandby": [('nimbus_controller_leader{instance="b"}', 0, "_")],
    "NimbusChangesHeld": [('nimbus_ready{instance="a"}', 1, 0),
                          ('nimbus_ready{instance="dpu"}', 0, 0)],
    "NimbusProblemObjects": [
        ('nimbus_controller_problem_objects{kind="VPC",name="a/b",reason="Unreadable"}', "_", 1)],
    "NimbusDpusSilent": [
        ('nimbus_controller_objects{kind="Machine",ready="false",reason="DpuSilent"}', "_", 1)],
    "NimbusDpusNotReady": [
        ('nimbus_controller_objects{kind="DPU",ready="false",reason="DataplaneDown"}', "_", 1),
        ('nimbus_controller_objects{kind="DPU",ready="false",reason="Applying"}', 3, 3),
        ('nimbus_controller_objects{kind="DPU",ready="false",reason=""}', 2, 2)],
    "NimbusUplinksDown": [
        ('nimbus_controller_objects{kind="DPU",ready="true",reason="UplinkDown"}', "_", 1),
        ('nimbus_controller_objects{kind="DPU",ready="true",reason="InForce"}', 4, 3)],
    "NimbusMachinesFailed": [('nimbus_controller_machines{state="triage"}', "_", 1),
                             ('nimbus_controller_machines{state="ready"}', 4, 3)],
    "NimbusClustersNotReady": [
        ('nimbus_controller_objects{kind="Cluster",ready="false",reason="Unreachable"}', "_", 1)],
    "NimbusPoolQueued": [
        ('nimbus_controller_pool_nodes{cluster="c",count="queued",pool="p",tenant="t"}', 0, 2),
        ('nimbus_controller_pool_nodes{cluster="c",count="target",pool="p",tenant="t"}', 4, 6)],
    "NimbusEvpnDown": [("nimbus_dataplane_evpn_up", 1, 0)],
    "NimbusFlowTableFull": [('nimbus_dataplane_flows_full{port="eth0"}', 0, 1)],
    "NimbusNatPortsLow": [
        ('nimbus_dataplane_nat_ports_in_use{port="eth0",protocol="tcp"}', 3500, 3700),
        ('nimbus_dataplane_nat_ports_in_use{port="eth0",protocol="udp"}', 3500, 0),
        ('nimbus_dataplane_nat_ports{port="eth0"}', 4032, 4032)],
}


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chart")
    run(HELM, "package", ROOT / "packaging/chart", "--destination", directory)
    return next(directory.glob("*.tgz"))


def template(chart, *flags, **options):
    return run(HELM, "template", "nimbus", chart, "--kube-version=1.34.0", *SYSTEM, SERVER, *flags,
               **options)


def rendered(chart, *flags):
    return list(yaml.load_all(template(chart, *flags).stdout, yaml.CSafeLoader))


def only(objects, kind):
    [found] = [item for item in objects if item["kind"] == kind]
    return found


def test_the_chart_holds_all_of_deploy_unchanged(chart):
    objects = rendered(chart)
    for item in objects:
        item["metadata"].pop("annotations", None)
    missing = [item for path in DEPLOY.rglob("*.yaml")
               for item in yaml.load_all(path.read_text(), yaml.CSafeLoader) if item not in objects]
    assert only(missing, "Namespace")["metadata"]["name"] == "nimbus-system" and len(missing) == 1


def test_values_reach_the_pod(chart):
    def pod(*flags):
        return only(rendered(chart, *flags), "Deployment")["spec"]["template"]["spec"]

    version = run(BIN / "nimbus-controller", "--version").stdout.split()[-1]
    assert chart.name == f"nimbus-{version}.tgz"
    assert pod()["containers"][0]["image"] == f"localhost/nimbus-controller:{version}"
    changed = pod("--set=ipFamily=IPv6,bundlePort=8081,image.repository=registry.example/n",
                  "--set=image.tag=next,image.pullSecrets={a: b},nodeSelector.rack=x")
    assert changed["containers"][0]["image"] == "registry.example/n:next"
    assert "--bundle-address=[$(POD_IP)]:8081" in changed["containers"][0]["args"]
    assert changed["imagePullSecrets"] == [{"name": "a: b"}]
    assert changed["nodeSelector"] == {"rack": "x"}


@pytest.mark.parametrize("flag, cause", [
    ("--set=replica=3", "'replica' not allowed"),
    ("--set=image.digest=x", "'digest' not allowed"),
    ("--set=leaseSeconds=1", "leaseSeconds"),
    ("--set=operatorServer=", "set operatorServer"),
    ("--set=operatorServer=management.example", "operatorServer"),
    (f"--set=bundlePort={METRICS}", "must differ"),
    ("--namespace=default", "--namespace nimbus-system")])
def test_bad_values_are_refused(chart, flag, cause):
    done = template(chart, flag, check=False)
    assert done.returncode != 0 and cause in done.stderr


def alert_rules(chart):
    return only(rendered(chart, "--set=prometheusOperator.enabled=true"), "PrometheusRule")["spec"]


def test_each_alert_fires_for_its_own_cause_alone_and_not_at_once(chart, tmp_path):
    def case(firing):
        def values(alert, well, unwell):
            return f"{unwell if alert == firing else well} " * 70

        def expect(time, alerts):
            return {"eval_time": time, "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}
                                    for name in alerts]}

        return {"interval": "1m",
                "input_series": [{"series": name, "values": values(alert, *both).strip()}
                                 for alert, series in ALERTS.items() for name, *both in series],
                "promql_expr_test": [expect("1m", []), expect("65m", [firing] if firing else [])]}

    rules = alert_rules(chart)
    assert [rule["alert"] for group in rules["groups"] for rule in group["rules"]] == list(ALERTS)
    (tmp_path / "rules.yaml").write_text(yaml.dump(rules))
    (tmp_path / "cases.yaml").write_text(yaml.dump(
        {"rule_files": ["rules.yaml"], "tests": [case(name) for name in [None, *ALERTS]]}))
    run(PROMTOOL, "check", "rules", tmp_path / "rules.yaml")
    run(PROMTOOL, "test", "rules", tmp_path / "cases.yaml")


@pytest.fixture(scope="module")
def cluster(lab):
    lab.give("acme/acme", "acme/acme", None, None)
    return Acme(lab)


def shape(series):
    """Its name and the names of its labels, but for the one that Prometheus adds."""
    return re.match(r"\w*", series)[0], *sorted(set(re.findall(r'(\w+)="', series)) - {"instance"})


@pytest.mark.full
def test_alerts_name_only_metrics_and_labels_that_are_served(lab, cluster, chart):
    def served():
        return {shape(line) for box, port in [("mgmt", METRICS), ("dpu-1", 9461)]
                for line in lab.box(box).curl("127.0.0.1", port, path="metrics").splitlines()}

    assumed = {shape(name) for series in ALERTS.values() for name, *_ in series}
    assert set(re.findall(r"nimbus_\w+", str(alert_rules(chart)))) == {name for name, *_ in assumed}
    cluster.apply(node_pool(targetNodes=0))
    lab.apply(manifest("AddressRecord", "unreadable", {"zone": "a", "prefix": "none"}))
    try:
        for name in ["nimbus_controller_pool_nodes", "nimbus_controller_problem_objects"]:
            eventually(lambda: name in str(served()), name)
        assert not assumed - served()
    finally:
        lab.kubectl("delete", "addressrecord", "unreadable")
        cluster.kubectl("delete", "nodepool", "gpu", "--timeout=90s")


class Release:
    def __init__(self, cluster):
        self.cluster, self.lab = cluster, cluster.lab

    def helm(self, verb, *words, **options):
        return self.lab.run(HELM, verb, "nimbus", *words, *SYSTEM, "--wait", "--timeout=90s",
                            "--kubeconfig", self.cluster.kubeconfig, **options)

    def get(self, kind, name="", namespace="nimbus-system"):
        return self.lab.get(kind, name, namespace, cluster="acme", check=False)

    def fetch(self, pod, port, path):
        return self.lab.box("host-1").curl(pod["status"]["podIP"], port, 5, path)

    def await_pod(self, leads):
        def has_role(pod):
            return (pod["status"].get("podIP") and f"nimbus_controller_leader {leads:d}"
                    in self.fetch(pod, METRICS, "metrics").splitlines())
        return eventually(lambda: next(filter(has_role, self.get("pods")["items"]), None),
                          "a leader" if leads else "a standby")

    def enforce(self, *manifests):
        self.cluster.apply(*manifests)
        for item in manifests:
            self.cluster.kubectl("wait", item["kind"], item["metadata"]["name"], "--timeout=90s",
                                 "--for=condition=Ready")


@pytest.fixture
def release(lab, cluster, chart, tmp_path):
    """Nothing is installed yet, but both Nodes have the image."""
    def on_nodes(*words):
        for host in ["host-1", "host-2"]:
            lab.exec(host, "/run/image/bin/ctr", "--namespace=k8s.io", "images", *words)

    def remove_what_is_kept():
        cluster.kubectl("delete", "-f", "-", "--ignore-not-found", "--timeout=90s",
                        input=template(chart).stdout)
        cluster.kubectl("delete", "clusterrole,clusterrolebinding", "nimbus:dpu:dpu-a",
                        "--ignore-not-found")
        cluster.kubectl("delete", "namespace", "nimbus-system", "--ignore-not-found")
        cluster.kubectl("delete", "--raw", "/api/v1/namespaces/default/events")

    name = run(ROOT / "scripts/image", tmp_path / "image.tar").stdout.split()[-1]
    on_nodes("import", tmp_path / "image.tar")
    with contextlib.ExitStack() as undo:
        undo.callback(on_nodes, "remove", name)
        undo.callback(cluster.kubectl, "uncordon", "machine-1", "machine-2")
        undo.callback(remove_what_is_kept)
        yield Release(cluster)


def with_a_short_name_for_zones(chart, directory):
    with tarfile.open(chart) as archive:
        archive.extractall(directory)
    path = directory / "nimbus/deploy/crds/zones.yaml"
    definition = yaml.safe_load(path.read_text())
    definition["spec"]["names"]["shortNames"] = ["zn"]
    path.write_text(json.dumps(definition))
    return directory / "nimbus"


@pytest.mark.full
def test_install_takeover_upgrade_and_uninstall(release, cluster, chart, tmp_path):
    def new_vpc(name):
        return vpc(name, "10.10.0.0/24", namespace="default")

    def identities():
        return [release.get(*what)["metadata"]["uid"] for what in [
            ("zone", "lab-01a"), ("vpc", "first", "default"), ("dpu", "dpu-a"), ("secret", "bmcs"),
            ("lease", "dpu-a", "nimbus-dpu-leases"), ("clusterrole", "nimbus:dpu:dpu-a")]]

    def assert_both_serve_bundles(address):
        for pod in [release.await_pod(leads=True), release.await_pod(leads=False)]:
            assert (pod["status"]["podIP"] == pod["status"]["hostIP"]) == (address == "Node")
            assert release.lab.box("host-1").run(
                "curl", "--silent", "--insecure", "--noproxy", "*", "--max-time", 5,
                f"https://{pod['status']['podIP']}:{BUNDLES}/dpu-a/unoffered.bfb"
            ).stdout == "not found\n"
            assert pod["status"]["containerStatuses"][0]["restartCount"] == 0

    def assert_dpus_are_guarded():
        refusal = cluster.kubectl("patch", "dpu", "dpu-a", "--type=merge", "--patch",
                                  '{"spec": {"machine": "other"}}', check=False)
        assert "only the controller writes a DPU" in refusal.stderr

    release.helm("install", chart, "--create-namespace", SERVER)
    assert_both_serve_bundles("Node")
    release.enforce(
        manifest("Zone", "lab-01a", release.lab.get("zone", "lab-01a")["spec"], "default"),
        new_vpc("first"))
    cluster.apply(
        manifest("Machine", "machine-a", {
            "zone": "LAB-01A", "instanceType": "gd-8xh100ib-i128", "tenant": "default",
            "dpus": [{"name": "dpu-a",
                      "interfaces": [{"name": "eth0", "mac": "02:00:00:00:00:0a"}]}]
        }, "default"),
        {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
         "metadata": {"name": "dpu-a", "namespace": "nimbus-dpu-leases"}})
    cluster.kubectl("create", "secret", "generic", "bmcs", *SYSTEM)
    leader, standby = release.await_pod(leads=True), release.await_pod(leads=False)
    silence = ALERTS["NimbusDpusSilent"][0][0]
    eventually(lambda: silence in release.fetch(leader, METRICS, "metrics"), "a silent DPU")
    eventually(lambda: release.get("clusterrole", "nimbus:dpu:dpu-a"), "the DPU's rights")
    assert_dpus_are_guarded()
    before = identities()

    cluster.kubectl("drain", leader["spec"]["nodeName"], "--delete-emptydir-data", "--timeout=90s",
                    "--pod-selector=app.kubernetes.io/name=nimbus-controller")
    release.enforce(new_vpc("after-takeover"))
    assert release.await_pod(leads=True)["metadata"]["uid"] == standby["metadata"]["uid"]
    # The budget guards only a Pod that the kubelet has seen to be ready.
    eventually(lambda: "disruption budget" in cluster.kubectl(
        "drain", standby["spec"]["nodeName"], "--delete-emptydir-data", "--dry-run=server",
        "--timeout=1s", check=False).stderr, "the last replica's eviction to be refused")
    cluster.kubectl("uncordon", "machine-1", "machine-2")

    cluster.kubectl("label", "namespace", "nimbus-system",
                    "pod-security.kubernetes.io/enforce=restricted")
    release.helm("upgrade", with_a_short_name_for_zones(chart, tmp_path), SERVER,
                 "--set=hostNetwork=false")
    cluster.kubectl("rollout", "status", "deployment/nimbus-controller", *SYSTEM, "--timeout=90s")
    assert_both_serve_bundles("Pod")
    assert release.get("crd", "zones.nimbus.dev")["spec"]["names"]["shortNames"] == ["zn"]
    release.enforce(new_vpc("after-upgrade"))
    assert identities() == before

    release.helm("uninstall")
    eventually(lambda: not release.get("pods")["items"], "the Pods to go")
    assert not release.get("clusterrolebinding", "nimbus:controller")
    assert identities() == before
    assert_dpus_are_guarded()

    release.helm("install", chart, SERVER, "--set=hostNetwork=false,console.enabled=true")
    release.enforce(new_vpc("after-reinstall"))
    assert "holds no Machine" in release.lab.run(
        "nimbus", "console", "machine-a", "--kubeconfig", cluster.kubeconfig, check=False).stderr
    assert "ipmitool version" in cluster.kubectl(
        "exec", "deployment/nimbus-console", *SYSTEM, "--", "ipmitool", "-V").stdout
    assert identities() == before
    cluster.kubectl("delete", "vpcs", "--all", "--timeout=90s")  # Only a controller lets them go.
