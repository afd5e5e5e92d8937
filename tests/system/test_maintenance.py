"""A rack's maintenance, which the controller carries out. Rack 1 has machine-1 and machine-2."""

import pytest

from hosted import await_gone
from lab import manifest
from support import eventually
from workloads import await_pod, resource

pytestmark = pytest.mark.full


def test_a_rack_empties_within_its_budget_and_comes_back(acme):
    lab = acme.lab

    def cordoned():
        return [node["metadata"]["name"] for node in acme.get("nodes")["items"]
                if node["spec"].get("unschedulable")]

    lab.give("acme/acme", "acme/acme", "acme", None)
    for number in [1, 2]:
        acme.apply(resource("Pod", f"on-{number}", spec={
            "nodeName": f"machine-{number}", "terminationGracePeriodSeconds": 1,
            "containers": [{"name": "a", "image": "busybox:lab"}]}))
        await_pod(acme, f"on-{number}")
    lab.apply(*(manifest("Maintenance", f"rack-{rack}", {"zone": "LAB-01A", "rack": str(rack)})
                for rack in [1, 2]))
    assert "machine-3" in lab.await_reason("maintenance", "rack-2", "BareMetalInUse")
    assert [lab.machine(number)["state"] for number in [1, 2, 3, 4]] == [
        "production", "production", "production", "triage"]
    assert cordoned() == ["machine-1"]

    lab("kill", "mgmt/controller")
    acme.kubectl("delete", "pod", "on-1")
    eventually(lambda: "machine-2" in cordoned(), "the second Node's turn")
    assert lab.machine(1)["state"] == "triage" and lab.machine(2)["state"] == "production"
    lab.patch("maintenance", "rack-1", {"evictAfterSeconds": 0})
    lab.await_reason("maintenance", "rack-1", "OutOfService")

    for action in ["off", "on"]:
        lab.run("nimbus", "power", "machine-1", action)
        assert lab.acts_of("host-1")[-1] == f"power {action}"
    lab.kubectl("delete", "maintenances", "--all")
    await_gone(lab, "maintenance", "rack-1")
    lab.await_state(4, "ready")
    for number in [1, 2]:
        assert lab.await_state(number, "production")["holder"]["cluster"] == "acme"
    lab.give(None, None, None, None)


def test_a_node_is_power_cycled_and_joins_again(acme):
    lab = acme.lab
    lab.give("acme/acme")
    before = acme.get("node", "machine-1")["status"]["nodeInfo"]["bootID"]
    lab.run("nimbus", "power", "machine-1", "cycle", *lab.as_tenant("acme"))
    assert acme.get("node", "machine-1")["status"]["nodeInfo"]["bootID"] != before
    lab.give(None)
