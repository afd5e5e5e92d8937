"""Hosted control planes that lose Pods, and that are upgraded."""

import itertools

import pytest

from hosted import HOSTING, Hosted, hosting, tenant
from pools import node_pool
from support import ROOT, eventually, in_background, longer_timeout
from workloads import await_pod, resource

OLDER = ROOT / "build" / "tools" / "older-kubernetes" / "bin"

pytestmark = pytest.mark.full


@pytest.fixture
def initech(lab):
    lab.give(None, None, None, None)
    with longer_timeout(300), tenant(lab, "initech"):
        yield lab


def writing(cluster, acknowledged):
    def write(stop):
        for number in itertools.count():
            if stop.is_set():
                return
            if cluster.kubectl("create", "configmap", f"write-{number}", "--request-timeout=5s",
                               check=False).returncode == 0:
                acknowledged.append(f"write-{number}")
    return in_background(write)


def await_writes(acknowledged):
    before = len(acknowledged)
    eventually(lambda: len(acknowledged) > before + 3, "writes to be acknowledged")


def assert_none_is_lost(cluster, acknowledged):
    stored = eventually(lambda: cluster.get("configmaps"), "its ConfigMaps")["items"]
    assert set(acknowledged) <= {item["metadata"]["name"] for item in stored}


def kill(lab, pod):
    """With SIGKILL, as a loss of power would end it."""
    def uid():
        return (lab.get("pod", pod, HOSTING, check=False) or {}).get("metadata", {}).get("uid")

    before = uid()
    containers = [item["containerID"].removeprefix("containerd://")
                  for item in lab.get("pod", pod, HOSTING)["status"]["containerStatuses"]]
    for container in containers:
        lab.exec("worker", "/run/image/bin/ctr", "--namespace=k8s.io", "tasks", "kill",
                 "--signal=9", container)
    lab.kubectl("delete", "pod", pod, "-n", HOSTING)
    assert uid() != before


@pytest.mark.parametrize("replicas", [1, 3])
def test_killing_any_pod_loses_no_acknowledged_write(initech, tmp_path, replicas):
    lab, acknowledged = initech, []
    with hosting(lab, replicas=replicas):
        train = Hosted(lab, tmp_path, "train", "initech")
    pods = train.objects("pods")
    assert len(pods) == 2 * replicas + 1
    with writing(train, acknowledged):
        for pod in pods:
            await_writes(acknowledged)
            kill(lab, pod)
            await_writes(acknowledged)
            eventually(lambda: train.status()["reason"] == "Running", "it to be whole again")
    assert_none_is_lost(train, acknowledged)

    snapshot = train.nimbus("cluster", "snapshot", "train").stdout.strip()
    train.change(restoreFrom=snapshot)
    train.await_reason("Reachable")
    assert_none_is_lost(train, acknowledged)

    # Each API server must have a tunnel of its own to the Node.
    train.apply(node_pool(targetNodes=1))
    eventually(lambda: train.get("serviceaccount", "default"), "Pods to be allowed")
    train.apply(resource("Pod", "a", spec={"containers": [{"name": "a", "image": "busybox:lab"}]}))
    await_pod(train, "a")
    for _ in range(20):
        train.kubectl("exec", "a", "--", "true")


def test_an_upgrade_goes_one_minor_version_and_one_that_fails_changes_nothing(initech, tmp_path):
    if not OLDER.exists():
        pytest.skip("Kubernetes 1.33 comes from conda-forge, and there is no conda here")
    lab, acknowledged = initech, []
    for program in ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]:
        lab.exec("internet", "bash", "-ec", '. "$0"; add_programs "$@"',
                 ROOT / "scripts/registry.sh", "/run/registry", f"{program}:v1.33.4",
                 OLDER / program)
    (present,) = lab.get("zone", "lab-01a")["spec"]["hosting"]["versions"]

    def serves():
        return train.kubectl("get", "--raw", "/version").stdout

    # The registry has no 1.35.
    with hosting(lab, versions=["v1.33.4", present, "v1.35.0"], rolloutSeconds=60):
        train = Hosted(lab, tmp_path, "train", "initech", kubernetesVersion="1.33")
        assert "v1.33.4" in serves()
        assert "next minor version" in train.change(kubernetesVersion="1.35", check=False).stderr
        with writing(train, acknowledged):
            await_writes(acknowledged)
            train.change(kubernetesVersion="1.34")
            train.await_reason("Reachable")
            assert train.status()["release"] == present
            eventually(lambda: len(train.objects("pods", "server")) == 1, "the old server to end")
            assert present in serves()
            eventually(lambda: present in train.kubectl(
                "get", "ds/kube-proxy", "-n", "kube-system", "-o=wide").stdout, "a new kube-proxy")

            train.change(kubernetesVersion="1.35")
            assert f"{present} still serves" in train.await_reason("UpgradeFailed")
            await_writes(acknowledged)
            assert present in serves()
            train.change(kubernetesVersion="1.34")
            train.await_reason("Reachable")
        assert_none_is_lost(train, acknowledged)
