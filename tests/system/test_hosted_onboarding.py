"""A hosted onboarding cluster. test_first_zone.py has a Zone that begins with one."""

import pytest

from hosted import cluster

pytestmark = pytest.mark.full


def test_a_running_zone_can_change_to_a_hosted_one(own_lab):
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
