"""NAT, PublicIPs and public IPv6, through the edge to a real Linux router."""

import contextlib
import os
import select
import socket

import pytest

from lab import allow, attachment, manifest, policy, vpc
from support import Network, echoes, eventually, tcp_connection, web_server

INTERNET = "198.51.100.1"
INTERNET6 = "2001:db8:ffff::1"
NAT = "203.0.113.240"


@pytest.fixture(scope="module", autouse=True)
def one_nat_address(two_tenants):
    """A new pool, in which all four hosts get blocks of the first address."""
    lab = two_tenants
    usual = lab.get("zone", "lab-01a")["spec"]["internet"]["natPool"]
    with lab.changed("zone", "lab-01a", {"internet": {"natPool": [f"{NAT}/31"]}},
                     {"internet": {"natPool": usual}}):
        lab.await_health()
        yield


@pytest.fixture(autouse=True)
def routes_have_spread(two_tenants):
    for number in range(1, 5):
        two_tenants.box(f"host-{number}").await_reach(INTERNET)


def public_ip(lab, holder, name="web"):
    lab.enforce(manifest("PublicIP", name, {"attachment": holder}), tenant="acme")
    return lab.get("publicip", name)["status"]["address"]


def await_answer(network, address, port, answer):
    eventually(lambda: network.curl(address, port, 1) == answer, f"{answer} from {address}")


def test_two_tenants_with_one_private_address_share_one_nat_address(tenants):
    lab = tenants
    with web_server(lab.box("internet"), "internet") as port:
        for host in ["host-1", "host-3"] * 8:
            assert lab.box(host).curl(INTERNET, port) == f"internet {NAT}"
    for host, tenant, name in [("host-1", "acme", "machine-1"), ("host-3", "globex", "machine-3")]:
        status = lab.get("vpcattachment", name, tenant)["status"]
        first, last = map(int, status["nat"]["ports"].split("-"))
        with tcp_connection(lab.box(host), lab.box("internet"), INTERNET) as (near, far):
            assert near.getsockname()[0] == "10.10.0.1" and first <= far.getpeername()[1] <= last
            echoes(near, far, b"x" * 60_000)


def test_the_internet_reaches_a_public_ip_only_on_the_allowed_port(tenants):
    lab, internet = tenants, tenants.box("internet")
    with web_server(lab.box("host-2"), "open") as opened, \
            web_server(lab.box("host-2"), "closed") as closed:
        address = public_ip(lab, "machine-2")
        await_answer(lab.box("host-1"), address, closed, "closed 10.10.0.1")
        await_answer(lab.box("host-2"), address, closed, f"closed {address}")
        lab.enforce(policy("web", ingress=[allow(opened, **{"from": ["0.0.0.0/0"]})]))
        await_answer(internet, address, opened, f"open {INTERNET}")
        assert lab.box("host-3").curl(address, opened) == f"open {NAT}"
        before = lab.drops("dpu-2", "eth0")["firewall_denied"]
        assert internet.curl(address, closed, 0.5) == ""
        eventually(lambda: lab.drops("dpu-2", "eth0")["firewall_denied"] > before, "the drop")
    with web_server(internet, "internet") as port:
        assert lab.box("host-2").curl(INTERNET, port) == f"internet {address}"


def test_a_public_ip_moves_and_is_kept_until_it_is_deleted(tenants):
    lab, internet = tenants, tenants.box("internet")
    lab.enforce(policy("all", ingress=[{"action": "Allow"}]))
    address = public_ip(lab, "machine-1")
    for number in [2, 1]:
        with web_server(lab.box(f"host-{number}"), number) as port:
            assert public_ip(lab, f"machine-{number}") == address
            await_answer(internet, address, port, f"{number} {INTERNET}")
    lab.patch("publicip", "web", {"attachment": "gone"})
    lab.await_reason("publicip", "web", "AttachmentNotReady")
    eventually(lambda: "Unreachable" in internet.ping(address).stdout, "the route to go")
    assert public_ip(lab, "machine-1", "other") != address
    lab.kubectl("delete", "publicip", "web", tenant="acme")


def test_s11_an_address_rests_and_its_record_says_who_had_it(tenants):
    lab = tenants
    address = public_ip(lab, "machine-1")
    lab.kubectl("delete", "publicip", "web", tenant="acme")
    lab.enforce(manifest("PublicIP", "next", {"attachment": "machine-3"}, "globex"))
    assert lab.get("publicip", "next", "globex")["status"]["address"] != address
    grant = lab.get("addressrecord", f"lab-01a-{address}")["spec"]["grants"][-1]
    assert (grant["tenant"], grant["holder"]) == ("acme", "PublicIP web")
    assert grant["from"] < grant["until"]


def test_t7_no_connection_fails_for_a_neighbours_operator_being_down(tenants):
    lab, host = tenants, tenants.box("host-3")
    with lab.stopped("dpu-1/operator"), web_server(lab.box("internet"), "internet") as port:
        lab.enforce(vpc("more", "10.79.0.0/24", namespace="globex"),
                    attachment("more", "more", "machine-3", "globex"))
        try:
            eventually(lambda: "10.79.0.1" in host.ip("address show eth1"), "a lease")
            host.ip(f"route add {INTERNET} via 10.79.0.0")
            host.await_reach(INTERNET)
            for caller in [host, lab.box("host-1")] * 16:
                assert caller.curl(INTERNET, port, timeout=5)
        finally:
            host.run("ip", "route", "delete", INTERNET, check=False)
            lab.kubectl("delete", "vpcattachment", "more", tenant="globex")
    lab.await_health()


def test_the_vpcs_switches_close_each_direction(tenants):
    lab, host, internet = tenants, tenants.box("host-2"), tenants.box("internet")
    lab.enforce(policy("all", ingress=[{"action": "Allow"}]))
    address = public_ip(lab, "machine-2")

    def switch(part, field):
        return lab.changed("vpc", "training", {part: {field: True}}, {part: {field: False}})

    with web_server(internet, "dns") as port:
        with switch("egress", "disablePublicAccess"):
            eventually(lambda: "Packet filtered" in host.ping(INTERNET).stdout, "a refusal")
            internet.await_reach(address)
            lab.box("host-1").await_reach(address)
            service = {"name": "dns", "to": [f"{INTERNET}/32"], "protocol": "TCP", "ports": [port]}
            usual = lab.get("zone", "lab-01a")["spec"]["serviceEndpoints"]
            with lab.changed("zone", "lab-01a", {"serviceEndpoints": [*usual, service]},
                             {"serviceEndpoints": usual}):
                await_answer(lab.box("host-1"), INTERNET, port, f"dns {NAT}")
        with switch("ingress", "disablePublicServices"):
            eventually(lambda: "Unreachable" in internet.ping(address).stdout, "the route to go")
            await_answer(host, INTERNET, port, f"dns {NAT}")
            lab.box("host-1").await_reach(address)


@pytest.fixture
def beyond(tenants):
    """198.18.0.1, behind a hop of the Internet that carries only 1,400 bytes."""
    internet, far = tenants.box("internet"), Network.new()
    internet.ip(f"link add narrow up type veth peer eth0 netns {far.path}",
                "address add 198.18.0.2/24 dev narrow",
                "route add 198.18.0.1 dev narrow mtu lock 1400")
    far.ip("link set eth0 up", "address add 198.18.0.1/24 dev eth0",
           "route add default via 198.18.0.2")
    far.run("/usr/sbin/ethtool", "--offload", "eth0", "tx", "off")
    yield far
    internet.ip("link delete narrow")
    os.close(far.fd)


def test_traceroute_and_path_mtu_discovery_work_through_nat(tenants, beyond):
    host = tenants.box("host-1")

    def hops(method):
        lines = host.run("traceroute", "-n", "-q1", "-N1", "-m5", method, "198.18.0.1").stdout
        return [line.split()[1] for line in lines.splitlines()[1:]]

    for method in ["--udp", "--icmp", "--tcp"]:
        eventually(lambda: hops(method) == ["10.10.0.0", "198.51.100.0", INTERNET, "198.18.0.1"],
                   f"every hop by {method}")
    with tcp_connection(host, beyond, "198.18.0.1") as ends:
        echoes(*ends, b"x" * 30_000)
    assert "mtu 1400" in host.ip("route get 198.18.0.1")


def test_field_case_p2_fragments_find_their_host_from_any_holder(tenants):
    with tenants.box("internet").udp_socket() as server:
        server.bind((INTERNET, 0))
        for number in [1, 2, 3, 4] * 4:
            with tenants.box(f"host-{number}").udp_socket() as client:
                client.setsockopt(socket.IPPROTO_IP, 10, 0)  # IP_MTU_DISCOVER: do not set DF
                client.sendto(data := os.urandom(4000), server.getsockname())
                server.sendto(*server.recvfrom(5000))
                assert client.recv(5000) == data


def test_field_case_p3_a_host_may_leave_its_checksums_to_the_device(tenants):
    host, internet = tenants.box("host-1"), tenants.box("internet")
    host.run("/usr/sbin/ethtool", "--offload", "eth0", "tx", "on")
    try:
        with tcp_connection(host, internet, INTERNET) as (near, far):
            total_retransmits = near.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)[100:]
            assert total_retransmits == bytes(4), "the first SYN connects"
            echoes(near, far, b"x" * 30_000)
        with internet.udp_socket() as server, \
                host.udp_socket() as client:
            server.bind((INTERNET, 0))
            client.sendto(b"odd", server.getsockname())
            assert server.recv(9) == b"odd"
    finally:
        host.run("/usr/sbin/ethtool", "--offload", "eth0", "tx", "off")


def test_a_public_ipv6_prefix_is_routed_untranslated(tenants):
    lab, host = tenants, tenants.box("host-1")
    eventually(lambda: "unreachable" in host.ping(INTERNET6).stdout, "a private address to fail")
    lab.enforce(vpc("public", "2001:db8:7::/56"), attachment("public", "public", "machine-1"))
    try:
        eventually(lambda: "2001:db8:7::1" in host.ip("address show eth1"), "a lease")
        host.ip(f"route add {INTERNET6} via fe80::1 dev eth1 src 2001:db8:7::1")
        with web_server(lab.box("internet"), "internet") as port:
            await_answer(host, INTERNET6, port, "internet 2001:db8:7::1")
        with web_server(host, "host-1") as port:
            assert lab.box("internet").curl("2001:db8:7::1", port, 0.5) == ""
            lab.enforce(policy("web", "public", ingress=[allow(port, **{"from": ["::/0"]})]))
            assert lab.box("internet").curl("2001:db8:7::1", port) == f"host-1 {INTERNET6}"
    finally:
        host.run("ip", "route", "delete", INTERNET6, check=False)
        lab.kubectl("delete", "vpcattachment", "public", tenant="acme")


def set_nat_quota(lab, amount):
    lab.patch("resourcequota", "nimbus", {"hard": {"nimbus.dev/nat-blocks": amount}})


def test_an_exhausted_pool_or_block_shows_in_a_status_and_a_counter(tenants):
    lab = tenants

    def pools(nat, ports, public="203.0.113.0/25"):
        return {"internet": {"natPool": nat, "natPortsPerNode": ports, "publicPool": [public]}}

    usual = pools([f"{NAT}/31"], 4032)
    with lab.changed("zone", "lab-01a", pools([], 4032, "203.0.113.120/32"), usual):
        lab.await_reason("vpcattachment", "machine-1", "NatPoolExhausted")
        assert public_ip(lab, "machine-2") == "203.0.113.120"
        lab.apply(manifest("PublicIP", "more", {"attachment": "machine-3"}, "globex"))
        lab.await_reason("publicip", "more", "PoolExhausted", "globex")
        counter = 'nimbus_controller_transitions_total{kind="PublicIP",reason="PoolExhausted"}'
        eventually(lambda: counter in lab.metrics(), "the counter")
        lab.remove_additions()

        with contextlib.ExitStack() as stack:
            stack.callback(set_nat_quota, lab, None)
            set_nat_quota(lab, "0")
            lab.patch("zone", "lab-01a", pools(["203.0.113.200/32"], 64))
            lab.await_reason("vpcattachment", "machine-1")
            senders = [stack.enter_context(lab.box("host-1").udp_socket()) for _ in range(65)]

            def send_from_each():
                for sender in senders:
                    sender.sendto(b".", (INTERNET, 9))

            def is_exhausted():
                send_from_each()
                return "NatPortsExhausted" in [item["reason"] for item in lab.status()["problems"]]

            eventually(is_exhausted, "the shortage to show")
            assert lab.drops("dpu-1", "eth0")["nat_ports_exhausted"] > 0

            set_nat_quota(lab, None)
            eventually(lambda: lab.get("vpcattachment", "machine-1")["status"]["extraNat"],
                       "a second block")
            with lab.box("internet").udp_socket() as server:
                server.bind((INTERNET, 9))
                sources = set()

                def has_heard_all():
                    send_from_each()
                    while select.select([server], [], [], 0)[0]:
                        sources.add(server.recvfrom(1)[1])
                    return len(sources) == len(senders)

                eventually(has_heard_all, "every socket to get a port")
        lab.patch("zone", "lab-01a", pools([], 4032))
        lab.await_reason("vpcattachment", "machine-1", "NatPoolExhausted")
