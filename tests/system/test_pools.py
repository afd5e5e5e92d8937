"""Node Pools with real kubelets and Pods. All of it is slow.

    internet ─ edge ─ tor-1, tor-2 ─ dpu-N ═ host-N     four spares, which acme's pools take
"""

import contextlib
import json
import re

import pytest
import yaml

from lab import attachment, manifest, policy, vpc
from nodes import (CORDON_REASON, await_cordon, boot_id, end_job, fault, job_was_drained, node,
                   start_job)
from pools import GPU_TYPE, PUBLIC, holders, node_pool, service
from support import ROOT, eventually

pytestmark = pytest.mark.slow

PENDING = "NLCCPendingExitProduction"


def pod(name, labels=None, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels or {}},
            "spec": {"terminationGracePeriodSeconds": 1,
                     "containers": [{"name": "job", "image": "busybox:lab"}], **spec}}


def budget(name):
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name},
            "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}}


def start_site(acme, **spec):
    """examples/node-pool.yaml; returns its Machines' numbers."""
    pool, *rest = yaml.safe_load_all((ROOT / "examples" / "node-pool.yaml").read_text())
    acme.apply(node_pool(**{**pool["spec"], **spec}), *rest)
    numbers = acme.await_nodes(2)
    acme.kubectl("rollout", "status", "deployment/site", "--timeout=90s")
    return numbers


@contextlib.contextmanager
def quota_of(lab, nodes):
    def set_to(quota):
        lab.patch("cluster", "acme", {"quota": quota})
        lab.await_reason("cluster", "acme", "Reachable")

    usual = lab.get("cluster", "acme")["spec"]["quota"]
    set_to([{"instanceType": GPU_TYPE, "nodes": nodes}])
    try:
        yield
    finally:
        set_to(usual)


def await_answer(box, address):
    return eventually(lambda: box.curl(address, 80, timeout=1), f"{address} to answer").strip()


def machine_seconds(lab):
    text = lab.metrics()
    return {kind: float(value) for kind, value in re.findall(
        r'machine_seconds_total\{class="([a-z-]+)".*tenant="acme".*\} (\S+)', text)}


def test_a_pool_grows_follows_its_spec_and_shrinks_by_either_strategy(lab, acme):
    taint = {"key": "team", "value": "a", "effect": "PreferNoSchedule"}
    acme.apply(node_pool(targetNodes=0, nodeLabels={"team": "a", "x.coreweave.com/mine": "b"},
                         nodeAnnotations={"note": "a b"}, nodeTaints=[taint]))
    acme.await_pool("AtTarget", "TargetMet")
    acme.kubectl("scale", "nodepool", "gpu", "--replicas=3")
    first, second, third = numbers = acme.await_nodes(3)
    await_cordon(lab, first, None)
    eventually(lambda: node(lab, first)["spec"]["taints"] == [taint], "the pool's taint alone")
    metadata = node(lab, first)["metadata"]
    assert metadata["annotations"]["note"] == "a b"
    assert "x.coreweave.com/mine" not in metadata["labels"] and metadata["labels"].items() >= {
        "team": "a", "compute.coreweave.com/node-pool": "gpu",
        "compute.coreweave.com/node-pool-uid": acme.get("nodepool", "gpu")["metadata"]["uid"],
        "node.coreweave.cloud/reserved": "acme", "node.coreweave.cloud/pending-state": "none",
        "node.coreweave.cloud/ncore-image-tag": "lab"}.items()
    assert lab.status()["pools"][0].items() >= {"name": "gpu", "target": 3}.items()

    acme.kubectl("label", "node", f"machine-{first}", "own=yes")
    acme.patch(nodeLabels={"team": None, "stage": "b"}, nodeTaints=None)
    eventually(lambda: "taints" not in node(lab, first)["spec"], "the taint to go")
    labels = node(lab, first)["metadata"]["labels"]
    assert (labels.get("team"), labels["stage"], labels["own"]) == (None, "b", "yes")

    for number in numbers:
        start_job(lab, number)
        assert f"job-{number}" in acme.await_node(number, "CWActive", "Busy")["message"]
    acme.patch(targetNodes=1)
    assert acme.await_pool("AtTarget", "OverTarget") == "No nodes eligible for removal right now"
    end_job(lab, second)
    assert acme.await_nodes(2) == [first, third]
    acme.patch(lifecycle={"scaleDownStrategy": "PreferIdle"})
    (kept,) = acme.await_nodes(1)
    assert job_was_drained(lab, first + third - kept)
    end_job(lab, kept)
    assert machine_seconds(lab)["on-demand"] > 0
    acme.await_events("CWNodeAssigned", "CWNodeRegistered", "CWNodePoolMetadataSanitized",
                      "CWNodePoolScaledDown", "CWNodePoolRemoveNodes", "CWNodeCordoned",
                      "CWNodeMarkedPrepareForTerminate", "CWNodeDraining", "CWNodeDeleted")


@pytest.mark.full
def test_prefill_replaces_a_node_before_it_goes_and_a_public_service_answers(lab, acme):
    first, second = start_site(acme, prefill={"timeout": "1h"})
    address = acme.await_address("site")
    internet = lab.box("internet")
    eventually(lambda: holders(lab, address) == ({first, second}, set()), "both DPUs to have it")
    await_answer(internet, address)
    start_job(lab, first)
    with acme.counting_nodes() as counts, contextlib.ExitStack() as faults:
        with quota_of(lab, 2):
            faults.enter_context(fault(lab, first, "NeedsTriage"))
            await_cordon(lab, first, f"NeedsTriage,{PENDING}")
            ordered = acme.await_node(first, "Prefill", "AwaitingReplacement")
            await_answer(internet, address)
        joined = acme.await_node(first, "Prefill", "AwaitingIdleTimeout")
        assert joined["lastTransitionTime"] > ordered["lastTransitionTime"]
        (third,) = set(acme.await_nodes(3)) - {first, second}
        eventually(lambda: holders(lab, address) == ({second, third}, {first}),
                   "healthy Nodes to take its connections")
        end_job(lab, first)
        assert lab.machine(first)["state"] == "production"  # It still has a web server.
        acme.patch(prefill={"timeout": "1s"})
        lab.await_state(first, "triage")
    assert acme.await_nodes(2) == sorted([second, third])
    assert min(counts) == 2 and max(counts) == 3
    acme.kubectl("rollout", "status", "deployment/site", "--timeout=90s")
    eventually(lambda: await_answer(internet, address) == f"machine-{third}", "the new Node's Pod")
    assert acme.await_address("site") == address


def test_load_balancers_get_the_address_that_they_ask_for_and_obey_policies(lab, acme):
    first, second = start_site(acme)
    acme.apply(service("private"), service("exact", {"lbipam.cilium.io/ips": "10.246.1.7"}),
               service("local", PUBLIC, externalTrafficPolicy="Local",
                       selector={"app": "site", "chosen": "yes"}),
               service("foreign", {**PUBLIC, "lbipam.cilium.io/ips": "203.0.113.200"}),
               service("internal", {key: "internal" for key in PUBLIC}),
               service("no-pool", labels={"lb.coreweave.com/address-pool": "other"}))
    assert acme.await_address("exact") == "10.246.1.7"
    for name, cause in [("foreign", "is not in 203.0.113.0/25"), ("internal", "only be 'public'"),
                        ("no-pool", "named 'other'")]:
        refusal = acme.await_condition("service", name, "nimbus.dev/Address", "NoAddress")
        assert cause in refusal["message"]

    metal = min({1, 2, 3, 4} - {first, second})
    lab.assign(metal, "acme")
    lab.enforce(attachment("metal", "kubernetes", f"machine-{metal}"),
                manifest("PublicIP", "metal", {"attachment": "metal"}))
    try:
        private, public = acme.await_address("private"), acme.await_address("site")
        assert lab.get("publicip", "metal")["status"]["address"] != public
        for address in [private, public]:
            await_answer(lab.box(f"host-{metal}"), address)
        internet = lab.box("internet")
        assert not internet.curl(private, 80, timeout=1)

        chosen = acme.kubectl("get", "pods", f"--field-selector=spec.nodeName=machine-{second}",
                              "-o", "name").stdout.strip()
        acme.kubectl("label", chosen, "chosen=yes")
        local = acme.await_address("local")
        assert await_answer(internet, local) == f"machine-{second}"
        assert holders(lab, local) == ({second}, set())

        lab.enforce(policy("closed", "kubernetes", ingress=[]))
        assert not internet.curl(public, 80, timeout=1)
        acme.kubectl("annotate", "service", "site", *(f"{key}-" for key in PUBLIC))
        eventually(lambda: acme.await_address("site").startswith("10.246."), "a private address")
        eventually(lambda: not any(holders(lab, public)), "the public one to be withdrawn")
    finally:
        lab.remove_additions()
        lab.assign(metal, None)
        lab.remove_vpcs()


def test_s3_t6_a_replacement_has_its_pools_labels_and_vpcs_and_a_forged_fault_parks_nothing(
        lab, acme):
    closed = policy("closed", "kubernetes", egress=[],
                    attachmentSelector={"matchLabels": {"zone": "closed"}})
    lab.apply(closed)
    lab.await_reason("firewallpolicy", "closed", "SelectsNothing")
    lab.enforce(vpc("storage", "10.50.0.0/24"))
    try:
        acme.apply(node_pool(targetNodes=1, nodeLabels={"zone": "closed"}, vpcs=["storage"]))
        (first,) = acme.await_nodes(1)
        acme.set_condition(first, "GPUFallenOffBus")
        eventually(lambda: lab.machine(first)["state"] == "test", "it to be tested")
        (second,) = acme.await_nodes(1)
        host = lab.box(f"host-{second}")
        assert not host.reaches("198.51.100.1")
        lab.await_reason("firewallpolicy", "closed")
        for name in [f"node-machine-{second}", f"node-machine-{second}.storage"]:
            assert lab.get("vpcattachment", name)["metadata"]["labels"].items() >= {
                "zone": "closed", "compute.coreweave.com/node-pool": "gpu"}.items()
        storage = lab.get("vpcattachment", f"node-machine-{second}.storage")["status"]
        assert f" {storage['addresses'][0]}/" in host.ip("address show eth1")
        eventually(lambda: lab.machine(first)["state"] in ["ready", "production"], "it to pass")
    finally:
        acme.kubectl("delete", "nodepools", "--all", "--timeout=90s")
        lab.remove_additions()
        lab.remove_vpcs()


@pytest.mark.full
def test_s3_a_policy_on_a_pools_label_holds_for_a_new_node(lab, acme):
    acme.apply(node_pool(targetNodes=1, nodeLabels={"zone": "closed"}))
    (number,) = acme.await_nodes(1)
    lab.box(f"host-{number}").await_reach("198.51.100.1")
    lab.kubectl("label", "vpcattachment", f"node-machine-{number}", "zone=closed", tenant="acme")
    try:
        lab.enforce(policy("closed", "kubernetes", egress=[],
                           attachmentSelector={"matchLabels": {"zone": "closed"}}))
        acme.patch(targetNodes=2)
        reached = {number: lab.box(f"host-{number}").reaches("198.51.100.1")
                   for number in acme.await_nodes(2)}
        assert not any(reached.values()), reached
    finally:
        lab.remove_additions()


@pytest.mark.full
def test_t6_a_fault_that_only_the_tenant_reports_is_tested_and_parks_nothing(lab, acme):
    def await_one_of(*states):
        return eventually(lambda: (state := lab.machine(number)["state"]) in states and state,
                          f"one of {states}")

    acme.apply(node_pool(targetNodes=1))
    (number,) = acme.await_nodes(1)
    acme.set_condition(number, "GPUFallenOffBus")
    assert await_one_of("test", "triage") == "test"
    assert await_one_of("ready", "production", "triage") != "triage"


@pytest.mark.full
def test_r4_a_pool_takes_no_spare_that_an_admin_has_set_aside(lab, acme):
    def set_aside(status, *numbers):
        condition = {"type": "AdminMaintenanceMode", "status": status, "reason": "ByHand"}
        for number in numbers:
            lab.kubectl("patch", "node", f"machine-{number}", "--subresource=status", "-p",
                        json.dumps({"status": {"conditions": [condition]}}), cluster="onboarding",
                        check=status == "True")
            lab.kubectl("cordon" if status == "True" else "uncordon", f"machine-{number}",
                        cluster="onboarding", check=status == "True")

    def taken():
        return [number for number in range(1, 5)
                if "tenant" in lab.get("machine", f"machine-{number}")["spec"]]

    try:
        set_aside("True", 1, 2, 3)
        acme.apply(node_pool(targetNodes=2))
        eventually(lambda: acme.get("nodepool", "gpu")["status"]["currentNodes"], "a Node")
        assert taken() == [4]
        set_aside("False", 2)
        assert acme.await_nodes(2) == [2, 4]
    finally:
        set_aside("False", 1, 2, 3)


@pytest.mark.full
def test_r1_a_node_that_joins_270_load_balancers_reaches_the_others(lab, acme):
    acme.apply(node_pool(targetNodes=1))
    (first,) = acme.await_nodes(1)
    acme.apply(*(service(f"site-{n}", allocateLoadBalancerNodePorts=False) for n in range(270)))
    eventually(lambda: sum("ingress" in item["status"]["loadBalancer"]
                           for item in acme.get("services")["items"]) == 270, "their addresses")
    acme.patch(targetNodes=2)
    (second,) = set(acme.await_nodes(2)) - {first}
    address = lab.get("vpcattachment", f"node-machine-{first}")["status"]["addresses"][0]
    lab.box(f"host-{second}").await_reach(address.partition("/")[0])


@pytest.mark.full
def test_flaps_faults_and_reboots(lab, acme):
    def await_reboot(before):
        eventually(lambda: boot_id(lab, number) != before, "a reboot")
        lab.await_state(number, "production")
        await_cordon(lab, number, None)
        return boot_id(lab, number)

    def command_line():
        return lab("logs", f"host-{number}/system").stdout.rpartition("booting with")[2]

    acme.apply(node_pool(targetNodes=1))
    (number,) = acme.await_nodes(1)
    name, booted = f"machine-{number}", boot_id(lab, number)

    def flap():
        for state in ["down", "up"]:
            lab("link", f"dpu-{number}/p0", state)
        found = node(lab, number)
        return ("NetworkAlertFault" in found["metadata"]["annotations"].get(CORDON_REASON, "")
                and f"Uplinks: dpu-{number}/p0" in json.dumps(found["status"]["conditions"]))

    eventually(flap, "a cordon for the flapping uplink")
    await_cordon(lab, number, None)
    with fault(lab, number, "InfiniBandLinkFault"):
        acme.set_condition(number, "AdminMaintenanceMode")
        await_cordon(lab, number, "AdminMaintenanceMode,InfiniBandLinkFault")
    await_cordon(lab, number, "AdminMaintenanceMode")
    acme.set_condition(number, "AdminMaintenanceMode", "False")

    start_job(lab, number)
    acme.set_condition(number, "AdminSafeReboot")
    acme.await_node(number, "PendingPhaseState", "production-powerreset")
    acme.reboot(name, "--cancel")
    await_cordon(lab, number, None)
    assert "nothing is pending" in acme.reboot(name, "--cancel", check=False).stderr
    acme.reboot(name)
    await_cordon(lab, number, PENDING)
    acme.await_events("CWNCPhasePendingTenantWorkloadRunning")
    assert boot_id(lab, number) == booted
    end_job(lab, number)
    booted = await_reboot(booted)

    start_job(lab, number)
    acme.kubectl("cordon", name)
    acme.set_condition(number, "AdminTemporaryFailure")
    acme.reboot(name, "--immediate")
    booted = await_reboot(booted)
    assert job_was_drained(lab, number)

    image = lab.get("nodeimage", "lab")["spec"]
    lab.apply(manifest("NodeImage", "newer", {**image, "commandLine": "release=newer"}))
    try:
        eventually(lambda: "pendingNodeConfiguration" in acme.get("nodepool", "gpu")["status"],
                   "the release to be noticed")
        acme.kubectl("annotate", "nodepool", "gpu", "compute.coreweave.com/stage-profile=newer")
        acme.await_pool("NodeReconfigurationRequired", "StagedNodeConfig")
        acme.set_condition(number, "AdminImmediatePowerCycle")
        booted = await_reboot(booted)
        assert "release=newer" not in command_line()
        acme.reboot(name, "--reconfigure")
        await_reboot(booted)
        assert "release=newer" in command_line()
        acme.await_pool("NodeReconfigurationRequired", "AllNodesUpToDate")
        acme.await_events("CWManualUpgradeTrigger", "CWConfigStaged", "CWReconfigureRebooted")
    finally:
        acme.kubectl("delete", "jobs", "--all")
        lab.kubectl("delete", "nodeimage", "newer")


@pytest.mark.full
def test_h8_a_pending_pod_grows_a_pool_from_zero_and_add_ons_do_not_keep_it(lab, acme):
    acme.apply(node_pool("other", targetNodes=0, autoscaling=True, maxNodes=2,
                         nodeTaints=[{"key": "theirs", "effect": "NoSchedule"}]),
               node_pool(targetNodes=0, autoscaling=True, maxNodes=2, nodeLabels={"team": "a"}))
    huge = [{"name": "job", "image": "busybox:lab", "resources": {"requests": {"cpu": "100000"}}}]
    # Only the Zone's mirror has an image of that name.
    acme.apply(pod("huge", containers=huge), pod("elsewhere", nodeSelector={"team": "b"}),
               pod("job", containers=[{"name": "job", "image": "registry.invalid/busybox"}]))
    acme.kubectl("wait", "pod/job", "--for=condition=Ready", "--timeout=90s")
    [number] = acme.await_nodes(1)
    assert acme.await_nodes(0, "other") == []
    lab.exec(f"host-{number}", "tee", "/etc/kubernetes/manifests/static.json",
             input=json.dumps(pod("static")))
    eventually(lambda: acme.get("pod", f"static-machine-{number}", check=False), "a mirror Pod")
    acme.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns", "--timeout=90s")

    lab.patch("cluster", "acme", {"autoscaler": {"idleSeconds": 1}})
    try:
        acme.kubectl("delete", "pod", "job")
        assert acme.await_nodes(0) == []
    finally:
        lab.patch("cluster", "acme", {"autoscaler": {"idleSeconds": 60}})


def test_n3_a_pool_that_shrinks_names_both_budgets_of_a_pod(lab, acme):
    acme.apply(node_pool(targetNodes=1, lifecycle={"scaleDownStrategy": "PreferIdle"}),
               budget("first"), budget("second"))
    [number] = acme.await_nodes(1)
    acme.apply(pod("guarded", {"app": "guarded"}, nodeName=f"machine-{number}"))
    acme.kubectl("wait", "pod/guarded", "--for=condition=Ready", "--timeout=90s")
    acme.patch(targetNodes=0)
    message = acme.await_pool("Draining", "Blocked")
    assert "default/guarded" in message and message.endswith("budgets: first, second")
    acme.await_node(number, "CWNodeRemoval", "DrainingPDBViolation")


def test_field_case_l2_and_a_forger_who_gets_no_more_than_its_quota(lab, acme):
    with quota_of(lab, 2):
        acme.apply(node_pool(targetNodes=3))
        first, second = acme.await_nodes(2)
        assert "1 short" in acme.await_pool("Quota", "Under")
        spare = min({1, 2, 3, 4} - {first, second})
        forged = node(lab, first)["metadata"]["labels"]
        acme.apply({"apiVersion": "v1", "kind": "Node",
                    "metadata": {"name": f"machine-{spare}", "labels": forged}},
                   node_pool("more", targetNodes=1))
        acme.kubectl("patch", "nodepool", "gpu", "--subresource=status", "--type=merge", "-p",
                     json.dumps({"status": {"currentNodes": 0, "nodes": []}}))
        acme.await_pool("Quota", "Over", "more")
        eventually(lambda: not node(lab, spare), "the forged Node to be deleted")
        assert acme.await_nodes(2) == [first, second]
        assert "tenant" not in lab.get("machine", f"machine-{spare}")["spec"]
        acme.kubectl("delete", "nodepool", "more")
        acme.patch(targetNodes=2)
        acme.await_pool("AtTarget", "TargetMet")

    acme.apply(pod("guarded", {"app": "guarded"}, nodeName=f"machine-{first}"),
               budget("keep-one"))
    acme.kubectl("wait", "pod/guarded", "--for=condition=Ready", "--timeout=90s")
    lab("stop", f"host-{first}/kubelet")
    acme.kubectl("patch", "pod", "guarded", "--subresource=status", "-p",
                 json.dumps({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}))
    acme.kubectl("wait", "pdb/keep-one", "--for=jsonpath={.status.currentHealthy}=0",
                 "--timeout=90s")
    timers = lab.get("zone", "lab-01a")["spec"]["lifecycle"]["timers"]
    acts = len(lab.acts_of(f"host-{first}"))
    try:
        with fault(lab, first, "BMCHangs"):
            acme.set_condition(first, "GPUFallenOffBus")
            message = acme.await_pool("Draining", "Blocked")
            assert "default/guarded" in message and "keep-one" in message
            acme.apply(budget("later"))
            eventually(lambda: "keep-one, later" in acme.await_pool("Draining", "Blocked"),
                       "the eviction to be tried again")
            acme.patch(targetNodes=3)
            eventually(lambda: lab.machine(spare)["state"] == "production", "others to carry on")
            lab.patch("zone", "lab-01a", {"lifecycle": {"timers": {"drainSeconds": 1}}})
            acme.await_node(first, "CWNodeRemoval", "PreparedForTerminate")
            assert lab.machine(first)["steps"][0]["action"] == "PowerOff"
            assert "deletionTimestamp" not in acme.get("pod", "guarded")["metadata"]
        eventually(lambda: "power off" in lab.acts_of(f"host-{first}")[acts:], "it to be off")
        eventually(lambda: lab.machine(first)["holder"]["tenant"] != "acme", "it to leave")
    finally:
        lab.patch("zone", "lab-01a", {"lifecycle": {"timers": timers}})
        lab("start", f"host-{first}/kubelet")
    assert acme.get("pod", "guarded", check=False) is None
    acme.await_events("CWNodeDrainingPDBViolation", "CWNodeDrainingForceDelete")
    acme.await_nodes(3)
