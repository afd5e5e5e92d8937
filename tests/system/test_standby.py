"""Two controllers, of which one leads.

    mgmt/controller ─┬─ out of band ─ bmc, cluster-acme
    mgmt/standby ────┘
"""

import contextlib
import json

from lab import vpc
from support import eventually

LEASE = ("lease", "nimbus-controller", "-n", "nimbus-system")
POOLS = "nodepools.compute.coreweave.com"


def leads(lab, port):
    metrics = lab.box("mgmt").curl("127.0.0.1", port, path="metrics").splitlines()
    return {"nimbus_controller_leader 1": True, "nimbus_controller_leader 0": False}.get(
        next((line for line in metrics if line.startswith("nimbus_controller_leader")), None))


def step_of(lab, number):
    return lab.machine(number).get("steps", [{}])[0].get("action")


def test_a_standby_takes_over_and_the_leader_that_was_frozen_does_nothing_more(lab):
    lab.give(None, None, None, None)
    with contextlib.ExitStack() as undo:
        undo.callback(lab.remove_vpcs)
        undo.callback(lab, "stop", "mgmt/standby")
        lab("start", "mgmt/standby")
        eventually(lambda: leads(lab, 9464) is False, "the standby to stand by")

        # The leader is frozen in a job, with a BMC's answer still to come.
        undo.callback(lab, "fault", "machine-1", "BMCHangs", "--clear")
        lab("fault", "machine-1", "BMCHangs")
        acts = lab.acts_of("host-1")
        lab.assign(1, "acme")
        eventually(lambda: step_of(lab, 1) == "Restart", "the job")
        undo.callback(lab, "resume", "mgmt/controller")
        lab("pause", "mgmt/controller")
        lab.enforce(vpc("first", "10.10.0.0/24"))
        assert leads(lab, 9464)

        # From here on, whatever is done is the old leader's doing.
        lab("stop", "mgmt/standby")
        undo.callback(lab.kubectl, "delete", *LEASE)
        lab.kubectl("patch", *LEASE, "-p", json.dumps({"spec": {"leaseDurationSeconds": 600}}))
        lab.apply(vpc("second", "10.20.0.0/24"))
        lab.kubectl("delete", "crd", POOLS, cluster="acme")
        lab("fault", "machine-1", "BMCHangs", "--clear")
        lab("resume", "mgmt/controller")
        eventually(lambda: leads(lab, 9463) is False, "it to end its jobs and stand by")
        assert "status" not in lab.get("vpc", "second")
        assert not lab.get("crd", POOLS, cluster="acme", check=False)
        assert lab.acts_of("host-1") == acts

        # All of that was waiting for a leader.
        lab.kubectl("delete", *LEASE)
        lab.await_reason("vpc", "second")
        eventually(lambda: lab.get("crd", POOLS, cluster="acme", check=False), "the definition")
        lab.await_state(1, "production")
        assert lab.acts_of("host-1")[len(acts)] == "restart"
