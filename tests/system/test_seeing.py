"""Traces, listings, captures, metrics and health."""

import json
import subprocess

import pytest

from lab import allow, manifest, policy
from support import ROOT, eventually, run, tcp_connection


@pytest.fixture
def web(tenants):
    tenants.kubectl("apply", "-f", ROOT / "examples" / "web-server.yaml", tenant="acme")
    for kind in ["firewallpolicy", "publicip"]:
        tenants.await_reason(kind, "web")
    address = tenants.get("publicip", "web")["status"]["address"]
    tenants.box("host-1").await_reach(address)
    return address


def facts(trace, key):
    return [(step["at"], step[key]) for step in trace["steps"] if key in step]


def test_a_trace_names_route_tunnel_rule_and_translation_on_both_dpus(lab, web):
    def state():
        return ([dpu["metadata"]["generation"] for dpu in lab.get("dpus")["items"]],
                lab.dataplane("dpu-2", "rules"),
                [flow for flow in lab.dataplane("dpu-2", "flows")["flows"]
                 if flow["remote"]["port"] == 49152 and flow["protocol"] == "TCP"])

    before = state()
    trace = lab.trace("acme", "machine-1", "--to", web, "--tcp", "8080")
    assert trace["verdict"] == "delivered"
    assert facts(trace, "route") == [("machine-1", f"{web}/32"), ("machine-2", f"{web}/32")]
    assert facts(trace, "vtep") == [("machine-1", "100.64.0.2")]
    assert facts(trace, "rule") == [("machine-2", "acme/web ingress[0]")]
    assert facts(trace, "to") == [("machine-2", "10.10.0.3:8080")]
    assert state() == before and not lab.get("traces")["items"]


def test_a_trace_gives_each_kind_of_verdict(lab, web):
    for words, verdict in [
            ("machine-1 --to fd00:10::3 --tcp 22", "firewall_denied"),
            ("machine-1 --to 10.10.0.3 --udp 53", "firewall_denied"),
            ("machine-1 --to 10.10.0.3", "delivered"), ("machine-1 --to 10.10.0.0", "delivered"),
            ("machine-1 --to 10.10.0.9", "no_route"), ("machine-1 --to 198.51.100.1", "delivered"),
            ("machine-1 --to 2001:db8:ffff::1", "no_public_address"),
            ("machine-1 --to 10.10.0.3 --from 10.10.0.5", "wrong_source_address"),
            (f"machine-2 --inbound --from 198.51.100.1 --to {web} --tcp 8080", "delivered"),
            (f"machine-2 --inbound --from 198.51.100.1 --to {web}", "firewall_denied")]:
        assert lab.trace("acme", *words.split())["verdict"] == verdict, words


def test_a_tenant_traces_only_its_own_and_learns_nothing_of_others(lab, web):
    def refusal(words):
        return lab.run("nimbus", "trace", *words.split(), *lab.as_tenant("globex"),
                       check=False).stderr

    assert "forbidden" in refusal("machine-1 -n acme --to 10.10.0.3")
    assert "no attachment machine-1" in refusal("machine-1 --to 10.10.0.3")
    assert "not a public address" in refusal(f"machine-3 --inbound --from 198.51.100.1 --to {web}")
    trace = json.dumps(lab.trace("globex", "machine-3", "--to", web, "--tcp", "22"))
    assert not any(word in trace for word in ["acme", "machine-2", "100.64.0.2", "10.10.0.3"])


def test_the_flows_and_drops_of_a_dpu_are_listed(tenants):
    lab, host = tenants, tenants.box("host-1")
    host.await_reach("198.51.100.1")
    with tcp_connection(host, lab.box("internet"), "198.51.100.1") as (near, far):
        address, port = far.getpeername()
        line = next(line for line in lab.exec("dpu-1", "nimbus", "dataplane", "flows", "--port",
                                              "eth0").stdout.splitlines()
                    if f"{address}:{port} " in line and "TCP" in line)
        assert f"10.10.0.1:{near.getsockname()[1]} " in line and "established" in line
    host.ping("10.10.0.9")
    assert "no_route" in lab.exec("dpu-1", "nimbus", "dataplane", "drops").stdout


@pytest.mark.parametrize("words, fields", [
    ("--port eth0", ["eth0\t0x00000001\t10.10.0.1\t", "eth0\t0x00000002\t10.10.0.0\t"]),
    ("--drop no_route", ["eth0\t0x00000001\t10.10.0.1\tdropped: no_route"])])
def test_wireshark_reads_a_capture(tenants, tmp_path, words, fields):
    path = tmp_path / "capture.pcapng"

    def captured():
        return run("tshark", "-r", path, "-Y", "udp.port == 4242", "-T", "fields", "-E",
                   "occurrence=f", "-e", "frame.interface_name", "-e",
                   "frame.packet_flags_direction", "-e", "ip.src", "-e", "frame.comment",
                   check=False).stdout.splitlines()

    command = ["nimbus", "lab", "exec", "dpu-1", "--", "nimbus", "dataplane", "capture", "-w", path,
               *words.split()]
    with subprocess.Popen(command, env=tenants.environment, stderr=subprocess.PIPE) as capture:
        try:
            assert capture.stderr.readline() == b"capturing\n"
            assert "another capture" in tenants.run(*command, check=False).stderr
            with tenants.box("host-1").udp_socket() as sender:
                sender.sendto(b".", ("10.10.0.9", 4242))
            eventually(lambda: captured() == fields, "the frames")
        finally:
            capture.terminate()
        assert b"0 missed" in capture.stderr.read()
    assert capture.returncode == 0 and captured() == fields


def test_each_daemon_serves_metrics_and_health(tenants):
    lab = tenants
    lab.enforce(policy("web", egress=[allow(9, protocol="UDP")]),
                manifest("PublicIP", "web", {"attachment": "machine-1"}))
    with lab.box("host-1").udp_socket() as sender:
        sender.sendto(b".", ("10.10.0.3", 9))
    for box, port, line in [
            ("dpu-1", 9461, 'nimbus_dataplane_rule_hits_total{action="Allow",direction="egress",'
                            'index="0",policy="acme/web",port="eth0"} 1'),
            ("dpu-1", 9462, 'nimbus_operator_uplink_up{uplink="p0"} 1'),
            ("mgmt", 9463, 'nimbus_controller_objects{kind="PublicIP",ready="true",'
                           'reason="InForce"} 1')]:
        def get(path):
            return lab.box(box).curl("127.0.0.1", port, path=path)
        eventually(lambda: line in get("metrics").splitlines(), line)
        eventually(lambda: get("healthz") == get("readyz") == "ok\n", "health")

    lab("stop", "dpu-1/dataplane")
    try:
        eventually(lambda: "is down" in lab.box("dpu-1").curl("127.0.0.1", 9462, path="readyz"),
                   "the operator to say so")
        assert lab.box("dpu-1").curl("127.0.0.1", 9462, path="healthz") == "ok\n"
    finally:
        lab("start", "dpu-1/dataplane")
        lab.await_health()
