"""Flow logs, collected by nfcapd and read by nfdump; and what a tenant can see for itself."""

import subprocess
import time

import pytest

from lab import allow, policy
from support import ROOT, echoes, eventually, run, tcp_connection, web_server

PROGRAMS = ROOT / "build/tools/peers/usr/bin"
FIELDS = {"vpc": "%ivrfnam", "attachment": "%inam", "rule": "%nbnam", "source": "%sa",
          "port": "%sp", "bytes": "%byt", "seen as": "%xsa", "seen port": "%xsp",
          "start": "%tsr", "end": "%ter"}
INTERNET = "198.51.100.1"


@pytest.fixture(scope="module")
def records(two_tenants, tmp_path_factory):
    """A function that gives the records that match one of nfdump's filters."""
    lab, directory = two_tenants, tmp_path_factory.mktemp("flows")
    with lab.box("mgmt").entered():
        collector = subprocess.Popen([PROGRAMS / "nfcapd", "-w", directory, "-t", "2", "-p", "4739",
                                      "-b", "192.168.0.1"])

    def matching(condition):
        text = run(PROGRAMS / "nfdump", "-R", directory, "-q", "-N", "-6", "-o",
                   "fmt:" + "|".join(FIELDS.values()), condition, check=False).stdout
        return [dict(zip(FIELDS, map(str.strip, line.split("|"))))
                for line in text.splitlines() if "|" in line]

    wanted = {"collector": "192.168.0.1:4739", "intervalSeconds": 5}
    try:
        with lab.changed("zone", "lab-01a", {"flowLogs": wanted}, {"flowLogs": None}):
            eventually(lambda: all("flowLogs" in lab.get("dpu", f"dpu-{n}")["spec"]
                                   for n in range(1, 5)), "the DPUs to be told")
            lab.await_health()
            yield matching
    finally:
        collector.terminate()
        collector.wait()


@pytest.mark.full
def test_an_admin_can_tell_who_had_an_address_and_port_at_a_time(tenants, records):
    lab, seen = tenants, {}
    for host, owner in [("host-1", "acme/machine-1"), ("host-3", "globex/machine-3")]:
        lab.box(host).await_reach(INTERNET)
        with tcp_connection(lab.box(host), lab.box("internet"), INTERNET) as (near, far):
            seen[owner] = far.getpeername(), near.getsockname(), time.time()
            echoes(near, far, bytes(50_000))
    for owner, ((address, port), inside, moment) in seen.items():
        def whole():
            found = records(f"src xip {address} and src xport {port}")
            return sum(int(one["bytes"]) for one in found) >= 100_000 and found
        found = eventually(whole, f"the records of {owner}")
        assert {(one["attachment"], one["vpc"], one["source"], int(one["port"]))
                for one in found} == {(owner, owner.split("/")[0] + "/training", *inside)}
        assert any(float(one["start"]) <= moment <= float(one["end"]) for one in found)
        assert sum(int(one["bytes"]) for one in found) < 150_000


@pytest.mark.full
def test_a_record_has_its_rule_and_verdict(tenants, records):
    lab, host = tenants, tenants.box("host-1")
    with web_server(lab.box("host-2"), "web") as port:
        lab.enforce(policy("web", ingress=[allow(port), {**allow(23), "action": "Deny"}]))
        for address in ["10.10.0.3", "fd00:10::3"]:
            assert host.curl(address, port) and not host.curl(address, 23, 0.3)
    for address in ["10.10.0.3", "fd00:10::3"]:
        for to, rule in [(port, "acme/web ingress[0]/Allow"), (23, "acme/web ingress[1]/Deny")]:
            eventually(lambda: any(
                (one["rule"], one["attachment"]) == (rule, "acme/machine-2")
                for one in records(f"dst ip {address} and dst port {to}")), rule)


@pytest.mark.full
@pytest.mark.parametrize("how", ["upgrade", "crash"])
def test_a_flow_that_outlives_its_data_plane_is_counted_once(tenants, records, how):
    with tcp_connection(tenants.box("host-1"), tenants.box("host-2"), "10.10.0.3") as (near, far):
        port = near.getsockname()[1]
        echoes(near, far, bytes(50_000))
        tenants.replace_dataplane("dpu-1", how)
        echoes(near, far, bytes(50_000))

    def total():
        return sum(int(one["bytes"]) for one in records(f"src port {port}")
                   if one["attachment"] == "acme/machine-1")
    eventually(lambda: total() >= 200_000, "all of its bytes")
    assert total() < 290_000


@pytest.mark.full
def test_records_that_cannot_be_sent_are_counted(tenants, records):
    lab = tenants
    with lab.changed("zone", "lab-01a", {"flowLogs": {"collector": "192.168.0.1:9"}},
                     {"flowLogs": {"collector": "192.168.0.1:4739"}}):
        def has_lost_some():
            lab.box("host-1").reaches("10.10.0.3")
            return lab.dataplane("dpu-1")["flowLogs"]["lost"] > 0
        eventually(has_lost_some, "a loss")


def test_a_tenant_sees_its_own_flows_hits_and_bytes_and_no_one_elses(tenants):
    lab = tenants
    lab.enforce(policy("web", ingress=[allow("1024-65535")]), tenant="acme")
    before = lab.report("acme", "flows", "machine-2")["traffic"]
    with tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as (near, far):
        echoes(near, far, bytes(60_000))
        port = near.getsockname()[1]

        def with_the_bytes():
            now = lab.report("acme", "flows", "machine-2")
            return all(now["traffic"][way] >= before[way] + 60_000
                       for way in ["bytesIn", "bytesOut"]) and now
        report = eventually(with_the_bytes, "the bytes")
        assert port in [flow["remote"].get("port") for flow in report["flows"]]
        assert port not in [flow["remote"].get("port")
                            for flow in lab.report("globex", "flows", "machine-4")["flows"]]
    assert [(rule["name"], rule["hits"]) for rule in lab.report("acme", "rules", "machine-2")[
        "rules"]] == [("acme/web ingress[0]", 1)]
    for words in [["flows", "machine-2"], ["rules", "machine-2", "-n", "acme"]]:
        refused = lab.run("nimbus", *words, *lab.as_tenant("globex"), check=False)
        assert refused.returncode != 0 and not refused.stdout
