"""Objects as a newer release might store them, and writes that the API server keeps refusing.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ─ dpu-2 ═ host-2     acme's; globex has the other two
"""

import contextlib
import json

import pytest

from lab import attachment, vpc
from support import echoes, eventually, tcp_connection

AS_CONTROLLER = ["--as", "system:serviceaccount:nimbus-system:nimbus-controller"]
SCHEMA = "/spec/versions/0/schema/openAPIV3Schema/properties"


@contextlib.contextmanager
def without_schema(lab, plural, part):
    """Any value can then be stored in that part."""
    name = f"{plural}.nimbus.dev"

    def set_to(schema):
        lab.kubectl("patch", "crd", name, "--type=json", "--patch-file=/dev/stdin",
                    input=json.dumps([{"op": "add", "path": f"{SCHEMA}/{part}", "value": schema}]))

    version = json.loads(lab.kubectl("get", "crd", name, "-o", "json").stdout)["spec"]["versions"]
    set_to({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    try:
        yield
    finally:
        set_to(version[0]["schema"]["openAPIV3Schema"]["properties"][part])


def store(lab, kind, name, change, shows, *flags):
    """A new schema takes a moment to be in force, and watches from before it go on pruning."""
    eventually(lambda: shows in lab.kubectl("patch", kind, name, "--type=merge", "-o", "json", "-p",
                                            json.dumps(change), *flags, check=False).stdout,
               "it to be stored")


def assert_globex_is_served(lab):
    extra = [vpc("extra", "10.77.0.0/24", namespace="globex"),
             attachment("extra", "extra", "machine-3", "globex")]
    lab.enforce(*extra)
    for item in reversed(extra):
        eventually(lambda: lab.kubectl("delete", item["kind"], "extra", "-n", "globex",
                                       check=False).returncode == 0, "it to go")


def test_t4_a_machine_with_an_unknown_step_keeps_its_network_and_is_reported(two_tenants):
    lab, status = two_tenants, ["--subresource=status"]
    generation = lab.get("dpu", "dpu-1")["metadata"]["generation"]
    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as ends, \
            without_schema(lab, "machines", "status"):
        store(lab, "machine", "machine-1", {"status": {"steps": [{"action": "Levitate"}]}},
              "Levitate", *status)
        try:
            lab("kill", "mgmt/controller")
            assert_globex_is_served(lab)
            assert "steps[0].action" in lab.await_problem("Machine", "machine-1", "Unreadable")
            eventually(lambda: 'name="machine-1",reason="Unreadable"' in lab.metrics(), "a metric")
            assert lab.machine(1)["steps"] == [{"action": "Levitate"}]
            assert lab.get("dpu", "dpu-1")["metadata"]["generation"] == generation
            echoes(*ends)
        finally:
            store(lab, "machine", "machine-1", {"status": {"steps": None}}, "state", *status)
    lab.await_health()


@pytest.mark.full
def test_t3_a_dpu_whose_status_cannot_be_read_stops_no_one(two_tenants):
    lab = two_tenants
    flawed = {"status": {"upgrade": {"id": "a", "state": "Done", "pauseMicroseconds": -1}}}
    with without_schema(lab, "dpus", "status"), lab.stopped("dpu-1/operator"):
        with lab.stopped("mgmt/controller"):
            store(lab, "dpu", "dpu-1", flawed, ": -1", "--subresource=status",
                  "--as=nimbus:dpu:dpu-1", "--as-group=system:masters")
        assert_globex_is_served(lab)
        assert "pauseMicroseconds" in lab.await_problem("DPU", "dpu-1", "Unreadable")
    lab.await_health()


def test_r2_an_operator_that_cannot_understand_its_orders_is_not_ready(two_tenants):
    lab = two_tenants
    with without_schema(lab, "dpus", "spec"):
        with lab.stopped("dpu-1/operator", "mgmt/controller"):
            store(lab, "dpu", "dpu-1", {"spec": {"novelty": True}}, "novelty", *AS_CONTROLLER)
        try:
            assert "spec.novelty" in lab.await_reason("dpu", "dpu-1", "ConfigRefused")
            lab.await_reason("vpcattachment", "machine-1", "Frozen")
            assert lab.box("host-1").reaches("10.10.0.3")
        finally:
            store(lab, "dpu", "dpu-1", {"spec": {"novelty": None}}, "vtep", *AS_CONTROLLER)

    name = f"vpc-{lab.get('vpc', 'training')['metadata']['uid']}-0"
    with lab.stopped("mgmt/controller"):
        store(lab, "membership", name, {"spec": {"members": "100.64.0.1 10.10.0.1/8\n"}}, "/8",
              *AS_CONTROLLER)
        assert name in eventually(
            lambda: lab.await_reason("dpu", "dpu-2", "ConfigRefused"), "a refusal")
        assert lab.box("host-1").reaches("10.10.0.3")
    lab.await_health()


def test_r1_a_membership_that_cannot_be_written_shows_and_its_newcomer_is_not_ready(two_tenants):
    lab = two_tenants
    admission = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "refuse"}}
    rule = {"apiGroups": ["nimbus.dev"], "apiVersions": ["*"], "resources": ["memberships"],
            "operations": ["UPDATE"]}
    lab.enforce(vpc("more", "10.78.0.0/24"))
    name = f"vpc-{lab.get('vpc', 'more')['metadata']['uid']}-0"
    lab.apply({**admission, "kind": "ValidatingAdmissionPolicy", "spec": {
        "matchConstraints": {"resourceRules": [{**rule, "resourceNames": [name]}]},
        "validations": [{"expression": "false", "message": "not today"}]}},
        {**admission, "kind": "ValidatingAdmissionPolicyBinding",
         "spec": {"policyName": "refuse", "validationActions": ["Deny"]}})
    try:
        eventually(lambda: "not today" in lab.kubectl(
            "annotate", "membership", name, "a=b", "--dry-run=server", check=False).stderr,
            "the policy to be in force")
        lab.apply(attachment("more", "more", "machine-1"))
        assert "not today" in lab.await_problem("Membership", name, "WriteFailed")
        lab.await_reason("vpcattachment", "more", "NotPublished")
        assert_globex_is_served(lab)
    finally:
        lab.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy",
                    "refuse")
    lab.await_reason("vpcattachment", "more")
