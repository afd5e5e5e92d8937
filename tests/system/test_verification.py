"""The Zone's verifications, which run on idle Nodes."""

import contextlib
import json

import pytest

from nodes import await_check, await_check_reason, await_cordon, check_of, node
from pools import node_pool
from support import eventually

NAMESPACE = "cw-hpc-verification"

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def verifying(lab, script, **container):
    """Yields a function that changes the script."""
    def set_to(verifications, seconds):
        lab.patch("zone", "lab-01a", {"lifecycle": {"verifications": verifications,
                                                    "timers": {"verifySeconds": seconds}}})

    def use(script):
        pod = {"containers": [{"name": "test", "image": "busybox:lab",
                               "command": ["sh", "-c", script], **container}]}
        set_to([{"name": "burn", "job": {"template": {"spec": pod}}}], 1)

    before = lab.get("zone", "lab-01a")["spec"]["lifecycle"]
    use(script)
    try:
        yield use
    finally:
        set_to(before["verifications"], before["timers"]["verifySeconds"])


def running_tests(lab, cluster="acme"):
    return [pod for pod in lab.get("pods", "", NAMESPACE, cluster=cluster)["items"]
            if pod["status"]["phase"] == "Running"]


def test_a_failure_cordons_the_node_with_its_cause_until_a_round_passes(lab, acme):
    lab.give("acme/acme", None, None, None)
    with verifying(lab, "echo GPU 3 gave a wrong sum; exit 1") as use:
        for number in [1, 2]:
            found = await_check(lab, number, "HPCVerification", "False")
            assert "test burn" in found["message"] and "GPU 3 gave a wrong sum" in found["message"]
        await_cordon(lab, 1, "HPCVerification")
        assert "wrong sum" in acme.await_node(1, "HPCVerificationFailed", "TestFailed")["message"]
        acme.apply(node_pool(targetNodes=1))
        acme.await_pool("Capacity", "QueuedAwaitingCapacity")
        use("true")
        await_cordon(lab, 1, None)
        acme.await_nodes(1)


@pytest.mark.full
def test_a_test_gives_way_to_any_pod_and_never_makes_a_node_busy(lab, acme):
    acme.apply(node_pool(targetNodes=1))
    [number] = acme.await_nodes(1)
    everything = {"requests": {"cpu": node(lab, number)["status"]["allocatable"]["cpu"]}}
    lowest = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -1000,
              "metadata": {"name": "lowest"}, "preemptionPolicy": "Never"}
    with verifying(lab, "sleep 9999", resources=everything):
        [test] = eventually(lambda: running_tests(lab), "a test to run")
        assert test["spec"]["priority"] < lowest["value"]
        assert acme.await_node(number, "CWActive", "Idle")["status"] == "False"

        pod = {"priorityClassName": "lowest", "terminationGracePeriodSeconds": 1,
               "containers": [{"name": "job", "image": "busybox:lab", "resources": everything}]}
        acme.apply(lowest,
                   {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": pod})
        acme.kubectl("wait", "pod/job", "--for=condition=Ready", "--timeout=90s")
        eventually(lambda: not running_tests(lab), "the test to give way")
        assert check_of(lab, number, "HPCVerification")["status"] == "True"

        acme.kubectl("delete", "pod/job", "priorityclass/lowest")
        eventually(lambda: running_tests(lab), "a test to run again")
        acme.patch(targetNodes=0)
        acme.await_nodes(0)


@pytest.mark.full
def test_a_cluster_can_opt_out_and_the_spares_are_still_tested(lab, acme):
    def opt_in(value):
        lab.kubectl("patch", "cluster", "acme", "-n", "acme", "--type=merge", "--patch",
                    json.dumps({"spec": {"verifyIdleNodes": value}}))

    lab.give("acme/acme", None, None, None)
    with verifying(lab, "sleep 9999"):
        eventually(lambda: running_tests(lab), "a test to run")
        opt_in(False)
        try:
            eventually(lambda: not lab.get("jobs", "", NAMESPACE, cluster="acme")["items"],
                       "its Job to go")
            await_check_reason(lab, 1, "HPCVerification", "NotRun")
            eventually(lambda: len(running_tests(lab, "onboarding")) == 3, "the spares' tests")
        finally:
            opt_in(True)
