"""FirewallPolicies, between real hosts."""

import socket

import pytest

from lab import allow, policy
from support import echoes, eventually, in_background, tcp_connection, web_server

SERVER = {"attachmentSelector": {"matchLabels": {"app": "web-server"}}}
SERVER_SIDE = ["--server-side"]


def is_refused(lab, address, port, client="host-1", at="dpu-2"):
    """Whether a SYN is dropped by a firewall, as against answered."""
    before = lab.drops(at, "eth0")["firewall_denied"]
    with lab.box(client).socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as caller:
        caller.setblocking(False)
        caller.connect_ex((address, port))

        def outcome():
            if lab.drops(at, "eth0")["firewall_denied"] > before:
                return "refused"
            is_waiting = caller.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\x02"
            return None if is_waiting else "answered"
        return eventually(outcome, "the SYN's fate") == "refused"


@pytest.mark.parametrize("address", ["10.10.0.3", "fd00:10::3"])
def test_only_what_a_rule_allows_comes_in(tenants, address):
    lab = tenants
    with web_server(lab.box("host-2"), "host-2") as port:
        lab.enforce(policy("web", ingress=[allow(port)], **SERVER), tenant="acme")
        assert lab.box("host-1").curl(address, port).startswith("host-2")
    assert is_refused(lab, address, 22)
    assert not is_refused(lab, address, 22, "host-3", "dpu-4"), "another tenant has no policy"
    lab.box("host-2").await_reach("10.10.0.1")
    assert [rule["hits"] for rule in lab.dataplane("dpu-2", "rules")["rules"]] == [1]


def test_a_change_cuts_the_connection_that_it_forbids_and_no_other(tenants):
    lab = tenants
    hosts = lab.box("host-1"), lab.box("host-2")
    with tcp_connection(*hosts, "10.10.0.3") as kept, tcp_connection(*hosts, "10.10.0.3") as cut:
        lab.enforce(policy("web", ingress=[allow(kept[1].getsockname()[1])], **SERVER))
        before = lab.drops("dpu-2", "eth0")["firewall_denied"]
        for end in cut:
            end.sendall(b"too late")
        eventually(lambda: lab.drops("dpu-2", "eth0")["firewall_denied"] >= before + 2, "drops")
        echoes(*kept, b"x" * 60_000)
        for end in cut:
            end.setblocking(False)
            with pytest.raises(BlockingIOError):
                end.recv(1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")


def test_a_label_moves_an_attachment_under_a_policy(tenants):
    lab = tenants
    lab.apply(policy("quiet", egress=[], attachmentSelector={"matchLabels": {"quiet": "yes"}}))
    lab.await_problem("FirewallPolicy", "acme/quiet", "SelectsNothing")
    assert not is_refused(lab, "10.10.0.3", 22, at="dpu-1")
    lab.kubectl("label", "vpcattachment", "machine-1", "quiet=yes", tenant="acme")
    eventually(lambda: is_refused(lab, "10.10.0.3", 22, at="dpu-1"), "the policy to apply")
    lab.kubectl("label", "vpcattachment", "machine-1", "quiet-", tenant="acme")
    lab.box("host-1").await_reach("10.10.0.3")


def test_field_case_f3_an_update_that_does_not_fit_changes_nothing(tenants):
    lab = tenants
    filler = [allow(1000 + n, **{"from": [f"172.16.{n >> 8}.{n & 255}/32"]}) for n in range(9999)]
    lab.enforce(policy("web", ingress=[*filler, allow(22)], **SERVER), flags=SERVER_SIDE)
    answered = []

    def probe(stop):
        while not stop.is_set():
            with lab.box("host-1").socket() as caller:
                caller.settimeout(0.05)
                try:
                    caller.connect(("10.10.0.3", 23))
                except ConnectionRefusedError:
                    answered.append(23)
                except TimeoutError:
                    pass

    assert is_refused(lab, "10.10.0.3", 80)
    with in_background(probe):
        lab.apply(policy("more", ingress=[allow(80)], **SERVER))
        assert "10001 rules" in lab.await_reason("firewallpolicy", "more", "TooManyRules")
        assert "earlier rules" in lab.await_reason("vpcattachment", "machine-2", "TooManyRules")
    assert not answered
    assert [is_refused(lab, "10.10.0.3", port) for port in [22, 80, 23]] == [False, True, True]

    lab.kubectl("label", "vpcattachment", "machine-1", "app=web-server", tenant="acme")
    try:
        assert "closed" in lab.await_reason("vpcattachment", "machine-1", "TooManyRules")
        eventually(lambda: is_refused(lab, "10.10.0.3", 22, at="dpu-1"), "all to be denied")
    finally:
        lab.kubectl("label", "vpcattachment", "machine-1", "app-", tenant="acme")


@pytest.mark.full
def test_s12_a_deny_that_does_not_fit_still_stops_new_connections(tenants):
    lab = tenants
    lab.enforce(policy("open", ingress=[allow(22)], **SERVER))
    assert not is_refused(lab, "10.10.0.3", 22)
    denials = [{"action": "Deny", "protocol": "TCP", "ports": [22]}] * 10000
    lab.apply(policy("closed", priority=1, ingress=denials, **SERVER), flags=SERVER_SIDE)
    lab.await_reason("vpcattachment", "machine-2", "TooManyRules")
    eventually(lambda: is_refused(lab, "10.10.0.3", 22), "the old Allow to lapse")


def test_field_case_f5_connections_outlast_a_hundred_changes_and_a_crash(tenants):
    lab = tenants
    internet = lab.box("internet")
    with tcp_connection(lab.box("host-1"), internet, "198.51.100.1", 40000) as acme, \
            tcp_connection(lab.box("host-3"), internet, "198.51.100.1", 40000) as globex:
        before = lab.drops("dpu-1", "eth0")
        for change in range(100):
            deny = {**allow(change + 1), "action": "Deny"}
            lab.apply(policy("churn", egress=[deny, {"action": "Allow"}]), flags=SERVER_SIDE)
            echoes(*acme, b"acme" * 5000)
            echoes(*globex, b"globex" * 5000)
        lab.await_reason("firewallpolicy", "churn")
        after = lab.drops("dpu-1", "eth0")
        assert all(after[reason] == before[reason]
                   for reason in ["firewall_denied", "out_of_state", "out_of_window"])
        lab("kill", "dpu-1/dataplane")
        echoes(*acme)
    lab.await_health()
