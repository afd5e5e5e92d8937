"""Real TCP through the model of the embedded switch, with Linux's own VXLAN as the peer."""

import contextlib
import json
import os
import socket

import pytest

from support import BIN, BUILD, drops, echoes, eventually, run, tcp_connection

PEER = "10.10.0.3"


def start(rig, model="uplinks=1,multiport=0", **platform):
    rig.environment = {"LD_PRELOAD": str(BUILD / "lib" / "nimbus" / "nimbus-eswitch.so"),
                       "NIMBUS_ESWITCH": model}
    rig.config["platform"].update(stateDirectory=str(rig.directory / "state"),
                                  flowFile=str(rig.directory / "flows"), flows=4096, **platform)
    rig.network = rig.config.pop("network")
    rig.start()
    apply(rig, ingress=[])
    rig.address_host()


def apply(rig, **policy):
    rig.network["policies"] = [{"name": "only", **policy}]
    rig.vpc["interfaces"][0]["policies"] = ["only"]
    assert "error" not in rig.call("apply", network=rig.network)


def rules(rig):
    return rig.call("status")["offload"]["rules"]


@contextlib.contextmanager
def offloaded_connection(rig, address=PEER):
    with tcp_connection(rig.host, rig.peer, address) as ends:
        eventually(lambda: echoes(*ends) or rules(rig) == 2, "a rule for each direction")
        yield ends


def doctor(rig):
    done = run(BIN / "nimbus", "doctor", "--offload", "--config", rig.directory / "config.yaml",
               "-o", "json", check=False)
    findings = json.loads(done.stdout)
    assert done.returncode == any(not finding["ok"] for finding in findings)
    return {finding["check"]: finding for finding in findings}


@pytest.mark.parametrize("address", [PEER, "fd00:10::3"])
def test_the_switch_carries_a_long_connection_and_its_counts_stay_true(rig, address):
    start(rig)
    with offloaded_connection(rig, address) as ends:
        for _ in range(100):
            echoes(*ends, os.urandom(30_000))

        def flow():
            first = rig.call("flows")
            both = first["flows"] + rig.call("flows", cursor=first["cursor"])["flows"]
            return next(flow for flow in both if flow["protocol"] == "TCP")
        eventually(lambda: flow()["bytes"] > 6_000_000, "the switch's counts")
        assert flow()["offloaded"]
        host = rig.call("status")["ports"][-1]
        assert host["offloaded"] > 0.95 * host["received"]
    eventually(lambda: rules(rig) == 0, "the close to remove the rules")


def test_a_policy_is_in_force_in_the_switch_when_apply_returns(rig):
    start(rig)
    with offloaded_connection(rig) as (near, far):
        apply(rig, ingress=[], egress=[])
        near.sendall(b"forbidden")
        eventually(lambda: drops(rig.call("status"), "eth0")["firewall_denied"], "a refusal")
        far.setblocking(False)
        with pytest.raises(BlockingIOError):
            far.recv(16)
        assert rules(rig) == 0


def test_a_capture_sees_an_offloaded_connection(rig):
    start(rig)
    with offloaded_connection(rig) as ends:
        capture = rig.call("capture", port="eth0")["id"]
        echoes(*ends, b"to be captured")
        frames = rig.call("capture", id=capture, stop=True)["frames"]
        assert {frame["event"] for frame in frames
                if b"to be captured".hex() in frame["frame"]} == {"received", "sent"}
        eventually(lambda: echoes(*ends) or rules(rig) == 2, "the rules to come back")


def test_a_connection_outlives_an_upgrade_and_a_crash(rig):
    start(rig)
    with offloaded_connection(rig) as ends:
        echoes(*ends, bytes(500_000))  # Past any window that a worker has seen.
        rig.process.kill()
        rig.process.wait()
        rig.start()
        eventually(lambda: echoes(*ends, bytes(500_000)) or rules(rig) == 2, "new rules")
        before = rig.call("status")["process"]
        run(BIN / "nimbus", "dataplane", "upgrade", "--socket", rig.directory / "control")
        assert rig.call("status")["process"] != before
        eventually(lambda: echoes(*ends, bytes(500_000)) or rules(rig) == 2, "its successor's")


def test_a_full_switch_costs_only_speed(rig):
    start(rig, "uplinks=1,multiport=0,capacity=3")  # Two are the root's.
    with tcp_connection(rig.host, rig.peer, PEER) as ends:
        eventually(lambda: echoes(*ends) or rig.call("status")["offload"]["refused"], "a refusal")
        echoes(*ends, os.urandom(100_000))
        assert rig.call("status")["offload"]["lastRefusal"] == "the switch is full"


def test_offload_can_be_turned_off(rig):
    start(rig, offload=False)
    with tcp_connection(rig.host, rig.peer, PEER) as ends:
        echoes(*ends, bytes(100_000))
    assert rig.call("status")["offload"]["installed"] == 0
    assert not doctor(rig)["offload"]["ok"]


def test_the_doctor_tries_each_shape_on_each_port(rig):
    start(rig, "uplinks=1,multiport=1")
    findings = doctor(rig)
    assert all(finding["ok"] for finding in findings.values())
    assert findings["switch eth0"]["found"] == "rules can send to p0"
    assert findings["rule p0: IPv4 TCP with NAT"]["found"] == "taken"
    assert "IPv6 stays in software" in findings["rule eth0: IPv6 UDP"]["found"]


def test_the_doctor_says_that_other_ports_take_no_rules(rig):
    rig.start()
    assert "its driver is not mlx5" in doctor(rig)["switch p0"]["found"]


@pytest.mark.full
def test_a_lab_offloads_its_vpcs_its_nat_and_its_ciphers(own_lab):
    lab = own_lab
    lab("up", "--offload")
    lab.start_two_tenants()
    lab.patch("vpc", "training", {"encryption": "Required"})
    lab.await_reason("vpc", "training")
    paths = [(3, "host-4", PEER, 2), (3, "internet", "198.51.100.1", 2), (1, "host-2", PEER, 0)]
    for host, server, address, wanted in paths:
        def count():
            return lab.dataplane(f"dpu-{host}")["offload"]["rules"]
        eventually(lambda: count() == 0, "earlier rules to go")
        with tcp_connection(lab.box(f"host-{host}"), lab.box(server), address) as ends:
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            eventually(lambda: echoes(*ends, os.urandom(200_000)) or count() == wanted, "rules")
