"""NodePools as a tenant's API server takes them: refusals, conditions, and what is put back."""

import json
import re

import pytest
import yaml

from lab import manifest
from pools import GPU_TYPE, Acme, node_pool
from support import ROOT, eventually, run

SAMPLES = ROOT.parent / "shared" / "samples" / "nodepools"
RACK = {"instanceType": "gb200-4x"}


@pytest.fixture(scope="module")
def no_quota(lab):
    """So that no Machine moves."""
    quota = lab.get("cluster", "acme")["spec"]["quota"]
    lab.patch("cluster", "acme", {"quota": None})
    lab.await_reason("cluster", "acme", "Reachable")
    yield Acme(lab)
    Acme(lab).kubectl("delete", "nodepools", "--all", "--timeout=90s")
    lab.patch("cluster", "acme", {"quota": quota})


@pytest.mark.parametrize("spec, field", [
    ({"instanceType": None, "targetNodes": 1}, "instanceType"),
    ({}, "targetNodes"), ({"targetNodes": -1}, "targetNodes"),
    ({**RACK, "targetNodes": 18, "targetRacks": 1}, "targetNodes"),
    ({"targetRacks": 1}, "targetRacks"), ({**RACK, "targetNodes": 17}, "targetNodes"),
    ({**RACK, "targetRacks": 1, "autoscaling": True}, "autoscaling"),
    *(({"targetNodes": 1, **more}, field) for more, field in [
        ({"computeClass": "cheap"}, "computeClass"), ({"minNodes": -1}, "minNodes"),
        ({"lifecycle": {"scaleDownStrategy": "Any"}}, "lifecycle.scaleDownStrategy"),
        ({"prefill": {"maxNodes": 5}}, "prefill.maxNodes"),
        ({"image": {"name": "a", "kernel": "6.8"}}, "image.name"),
        ({"image": {"name": "a", "releaseTrain": "latest"}}, "image.name"),
        ({"nodeLabels": {"a": "two words"}}, "nodeLabels.a"),
        ({"nodeTaints": [{"key": "a", "effect": "Never"}]}, "nodeTaints[0].effect"),
        ({"nodeConfigurationUpdateStrategy": {"type": "Now"}},
         "nodeConfigurationUpdateStrategy.type"), ({"targetNode": 1}, "targetNode")])])
def test_a_bad_manifest_is_refused_by_its_field(no_quota, spec, field):
    assert f"spec.{field}" in no_quota.apply(node_pool("bad", **spec), check=False).stderr


def test_the_samples_apply_as_they_are(no_quota):
    if not SAMPLES.exists():
        pytest.skip(f"there are no samples in {SAMPLES}")
    paths = sorted(SAMPLES.glob("*.yaml"))
    assert paths
    for path in paths:
        sample = yaml.safe_load(path.read_text())
        no_quota.kubectl("apply", "-f", path)
        verdict = "Valid" if sample["spec"]["instanceType"] == GPU_TYPE else "Invalid"
        no_quota.await_pool("Validated", verdict, sample["metadata"]["name"])
        no_quota.kubectl("delete", "-f", path)


def test_h17_coreweaves_update_strategy_and_priority_are_taken(no_quota):
    no_quota.apply(node_pool(targetNodes=1, schedulingPriority={"value": 10},
                             nodeConfigurationUpdateStrategy={"type": "RolloutOnCommand"}))
    no_quota.await_pool("Validated", "Valid")
    no_quota.kubectl("delete", "nodepool", "gpu")


@pytest.mark.parametrize("spec, condition, reason, cause", [
    ({"instanceType": "gd-1xmoon"}, "Validated", "Invalid", "spec.instanceType"),
    ({"image": {"name": "missing"}}, "Validated", "Invalid", "spec.image.name"),
    ({"gpu": {"version": "999"}}, "Validated", "Invalid", "spec.gpu.version"),
    ({}, "Quota", "NotSet", "no quota"),
    ({}, "PrefillEnabled", "DisabledByUser", "spec.prefill"),
    ({"prefill": {"timeout": "25h"}}, "PrefillEnabled", "InvalidTimeout", "spec.prefill.timeout"),
    ({"prefill": {}, "autoscaling": True}, "PrefillEnabled", "UnsupportedWithAutoscaling", "spec."),
    ({"prefill": {}, "computeClass": "spot"}, "PrefillEnabled", "UnsupportedComputeClass", "spec."),
    ({"prefill": {}, **RACK, "targetNodes": 18}, "PrefillEnabled", "UnsupportedInstanceType", "")])
def test_what_is_admitted_but_cannot_work_says_why(no_quota, spec, condition, reason, cause):
    no_quota.apply(node_pool(**{"targetNodes": 1, **spec}))
    try:
        assert cause in no_quota.await_pool(condition, reason)
        assert no_quota.get("nodepool", "gpu")["status"]["inProgress"] == 0
    finally:
        no_quota.kubectl("delete", "nodepool", "gpu")


def test_a_pool_has_its_scale_its_columns_and_its_fixed_fields(no_quota):
    no_quota.apply(node_pool(targetNodes=1), node_pool("racks", **RACK, targetRacks=2))
    no_quota.kubectl("scale", "nodepool", "gpu", "--replicas=5")
    assert "0 of 5" in eventually(
        lambda: "of 5" in (said := no_quota.await_pool("AtTarget", "UnderTarget")) and said, "5")
    headings, ours, racks = no_quota.kubectl("get", "nodepools", "-o", "wide").stdout.splitlines()
    assert re.split(r"\s{2,}", headings) == [
        "NAME", "INSTANCE TYPE", "TARGET", "QUEUED", "INPROGRESS", "CURRENT", "PREFILL",
        "VALIDATED", "CAPACITY", "QUOTA", "AGE", "TARGET-RACKS", "CURRENT-RACKS", "QUEUED-RACKS"]
    assert ours.split()[:10] == ["gpu", GPU_TYPE, *"50000", "Valid", "Sufficient", "NotSet"]
    assert racks.split()[-3:] == ["2", "0", "0"]
    for change in [{"instanceType": "other"}, {"computeClass": "spot"}]:
        refusal = no_quota.apply(node_pool(targetNodes=1, **change), check=False)
        assert "cannot be changed" in refusal.stderr
    no_quota.await_events("CWNodePoolCreated", "CWNodePoolScaledUp", "CWNoQuota",
                          "CWInvalidInstanceType")


def test_messages_a_pool_is_told_that_its_cluster_has_been_deleted(lab, no_quota):
    cluster = manifest("Cluster", "acme", lab.get("cluster", "acme")["spec"])
    no_quota.apply(node_pool("orphan", targetNodes=0))
    no_quota.await_pool("Capacity", "Sufficient", "orphan")
    lab.kubectl("delete", "cluster", "acme", "-n", "acme", "--timeout=90s")
    try:
        assert "its Cluster" in no_quota.await_pool("Capacity", "NoneAvailable", "orphan")
    finally:
        lab.apply(cluster)
    no_quota.await_pool("Capacity", "Sufficient", "orphan")


def test_what_nimbus_installs_is_put_back(no_quota):
    definition = "nodepools.compute.coreweave.com"
    before = no_quota.get("crd", definition)["spec"]
    rules = no_quota.get("clusterrole", "nimbus:node-pool-viewer")["rules"]
    no_quota.kubectl("patch", "crd", definition, "--type=json", "-p", json.dumps(
        [{"op": "remove", "path": "/spec/versions/0/subresources/scale"}]))
    no_quota.kubectl("patch", "clusterrole", "nimbus:node-pool-viewer", "-p", '{"rules": []}')
    no_quota.kubectl("delete", "clusterrolebinding", "nimbus:node-renewal")
    no_quota.kubectl("create", "clusterrolebinding", "nimbus:node-renewal", "--clusterrole=view",
                     check=False)
    eventually(lambda: no_quota.get("crd", definition)["spec"] == before, "the definition")
    eventually(lambda: no_quota.get("clusterrole", "nimbus:node-pool-viewer")["rules"] == rules,
               "the role")
    eventually(lambda: "selfnodeclient" in str(
        no_quota.get("clusterrolebinding", "nimbus:node-renewal", check=False)), "the binding")


def test_the_example_rules_tell_faults_apart(tmp_path):
    data = yaml.safe_load((ROOT / "examples" / "node-problem-detector.yaml").read_text())["data"]
    kernel = json.loads(data["kernel.json"])

    def raised_by(line):
        return [rule["condition"] for rule in kernel["rules"]
                if re.search(rule["pattern"] + r"\Z", line)]

    for xid, conditions in [(79, ["GPUFallenOffBus"]), (48, ["GPUECCUncorrectableError"]),
                            (119, ["GPUFault"]), (64, ["GPURowRemapFailure"]), (13, []), (179, [])]:
        assert raised_by(f"NVRM: Xid (PCI:0000:18:00): {xid}, pid=1, name=train") == conditions
    assert raised_by("INFO: task containerd:9 blocked for more than 120 seconds.")
    for rules in [kernel, json.loads(data["links.json"])]:
        assert ({rule["condition"] for rule in rules["rules"]}
                == {condition["type"] for condition in rules["conditions"]})
        # H19: it resets those that it owns, so it must own none that a person or Nimbus sets.
        assert not re.search("NeedsTriage|Admin|NLCC|PhaseState|NetworkAlertFault", str(rules))

    port = tmp_path / "mlx5_0" / "ports" / "1"
    port.mkdir(parents=True)
    for layer, state, status in [("InfiniBand", "4: ACTIVE", 0), ("InfiniBand", "1: DOWN", 1),
                                 ("Ethernet", "1: DOWN", 0)]:
        (port / "link_layer").write_text(layer)
        (port / "state").write_text(state)
        done = run("sh", "-c", data["infiniband.sh"], "-", tmp_path, check=False)
        assert done.returncode == status
