"""What a large fleet rests on. `nimbus-bench` simulates its DPUs, and nothing else."""

import json

import pytest

from support import BIN, run

CASES = ["converge", "converge-writes", "controller-cpu-at-rest", "api-server-cpu-at-rest",
         "etcd-cpu-at-rest", "writes-at-rest", "watches", "api-server-memory", "etcd-size",
         "attachment-writes", "attachment-median", "attachment-99th", "takeover",
         "controller-memory"]


@pytest.mark.full
def test_a_fleet_converges_and_then_writes_nothing_but_leases():
    results = json.loads(run(BIN / "nimbus-bench", "fleet", "--dpus", "20", "--rounds", "1",
                             "--milliseconds", "400", "-o", "json").stdout)
    figures = {(item["case"], item["contender"]): item["median"] for item in results}
    assert list(figures) == [
        *((case, size) for case in CASES for size in ["nimbus", "tenth"]),
        *((case, contender) for contender in ["quiet", "nimbus"]
          for case in ["third-tenant-attachment", "controller-threads"]),
        ("busy-tenant-edits", "nimbus")]
    assert figures["controller-threads", "nimbus"] == figures["controller-threads", "quiet"]
    for (case, _), figure in figures.items():
        assert figure > 0 or case.endswith("at-rest"), case
    assert figures["writes-at-rest", "nimbus"] == figures["writes-at-rest", "tenth"] == 0
    # Each DPU watches itself, its VPC and its NAT address.
    assert figures["watches", "nimbus"] - figures["watches", "tenth"] == 3 * 18


@pytest.mark.full
def test_converging_is_measured_by_itself_beside_another_controller():
    results = json.loads(run(BIN / "nimbus-bench", "converge", "--dpus", "20", "--rounds", "1",
                             "--milliseconds", "400", "--release", BIN / "nimbus-controller",
                             "-o", "json").stdout)
    assert {(item["case"], item["contender"]) for item in results if item["median"] > 0} == {
        (case, contender) for contender in ["nimbus", "release"]
        for case in ["converge", "converge-writes", "controller-cpu", "api-server-cpu",
                     "controller-memory"]}


@pytest.mark.full
def test_tenants_converge_and_each_refusal_names_its_limit():
    results = json.loads(run(BIN / "nimbus-bench", "tenants", "--tenants", "10", "--rounds", "1",
                             "--milliseconds", "400", "-o", "json").stdout)
    assert [(item["case"], item["contender"]) for item in results] == [
        ("hostile-cpu-at-rest", "nimbus"), ("hostile-cpu-at-rest", "without"),
        *((f"refuse-{limit}", "nimbus") for limit in ["size", "count", "rules"]),
        *((f"{shape}-{cost}", size) for shape in ["many", "large"]
          for cost in ["converge-cpu", "cpu-at-rest", "restart-cpu", "memory"]
          for size in ["nimbus", "tenth"])]
    assert all(item["median"] > 0 for item in results)


@pytest.mark.full
def test_deliveries_on_a_fabric_are_timed_and_their_sweeps_counted():
    results = json.loads(run(BIN / "nimbus-bench", "fabric", "--dpus", "50", "--rounds", "1",
                             "--milliseconds", "400", "-o", "json").stdout)
    assert {(item["case"], item["contender"]) for item in results if item["median"] > 0} >= {
        (f"{count}-{case}", contender) for count in ["one", "tenth"] for case, contender in [
            ("delivered", "no-partition"), ("delivered", "nimbus"), ("sweeps", "nimbus")]}


def test_the_controller_may_skip_the_escalation_check_and_still_grants_nothing_else(lab):
    def refusal(words):
        return lab.kubectl("create", *words.split(), "--dry-run=server",
                           "--as=system:serviceaccount:nimbus-system:nimbus-controller",
                           check=False).stderr

    assert not refusal("clusterrole nimbus:dpu:x --verb=get --resource=dpus")
    assert not refusal("clusterrolebinding nimbus:dpu:x --clusterrole=nimbus:dpu:x --user=x")
    for words, field in [
            ("clusterrole other --verb=get --resource=dpus", "metadata.name"),
            ("clusterrole nimbus:dpu:x --verb=delete --resource=dpus", "rules"),
            ("clusterrole nimbus:dpu:x --verb=get --resource=secrets", "rules"),
            ("clusterrole nimbus:dpu:x --verb=get --non-resource-url=/metrics", "rules"),
            ("clusterrole nimbus:dpu:x --aggregation-rule=a=b", "rules"),
            ("clusterrolebinding nimbus:dpu:x --clusterrole=cluster-admin --user=x", "roleRef")]:
        assert f"{field}: the controller" in refusal(words), words


def test_the_api_server_bounds_a_memberships_lines(lab):
    def refusal(members):
        shard = {"apiVersion": "nimbus.dev/v1alpha1", "kind": "Membership",
                 "metadata": {"name": "bounded"}, "spec": {"members": members}}
        return lab.kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(shard),
                           check=False).stderr

    longest = "100.64.0.1" + " 10.0.0.0/31" * 998 + (" " + "09" * 32) * 2
    for members in ["", f"100.64.0.2\n{longest}\n"]:
        assert not refusal(members)
    for members in ["host\n", f"{longest} fd00::/64\n", "100.64.0.1\n" * 100_000]:
        assert "spec.members" in refusal(members)
