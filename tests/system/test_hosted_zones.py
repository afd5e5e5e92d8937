"""Hosted control planes in labs of their own: for the Zone's spares, and for a stock server."""

import pytest

from hosted import Hosted, cluster
from pools import node_pool
from support import eventually
from workloads import check_names_the_internet_exec_and_logs

pytestmark = pytest.mark.full


def test_the_onboarding_cluster_can_be_hosted(own_lab):
    lab = own_lab
    lab("up", "--machines", "1")
    lab.apply(cluster("spares", "nimbus-system"))
    lab.await_reason("cluster", "spares", "Reachable", "nimbus-system")
    lab.patch("zone", "lab-01a", {"lifecycle": {"onboardingCluster": "spares"}})
    lab.run("nimbus", "machine", "triage", "machine-1")
    lab.await_state(1, "triage")
    lab("stop", "cluster-onboarding/apiserver")
    lab.run("nimbus", "machine", "onboard", "machine-1")
    assert lab.await_state(1, "ready")["holder"]["cluster"] == "spares"


def test_a_new_tenant_runs_a_pod_on_a_vm_with_no_step_by_the_admin(patient, own_lab, tmp_path):
    lab = own_lab
    lab("up", "--machines", "1", "--vms", "1")
    lab.run("nimbus", "tenant", "create", "initech")

    train = Hosted(lab, tmp_path, "train", "initech")
    train.apply(node_pool(targetNodes=1))
    eventually(lambda: train.get("nodepool", "gpu")["status"]["currentNodes"], "a Node")
    check_names_the_internet_exec_and_logs(train)
    assert "login:" in train.nimbus("console", "machine-1", "--log").stdout
    assert "login:" in lab("logs", "host-1/system", errors="replace").stdout
