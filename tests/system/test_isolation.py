"""Two tenants with the same addresses, and a host that tries to get out of its VPC.

    acme    host-1 10.10.0.1 ═ dpu-1 ─┐           ┌─ dpu-2 ═ host-2 10.10.0.3
                                      ├ tor-1, -2 ┤
    globex  host-3 10.10.0.1 ═ dpu-3 ─┘           └─ dpu-4 ═ host-4 10.10.0.3
"""

import contextlib
import json
import re
import socket

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN
from scapy.utils import wrpcap

from lab import vpc
from speaker import announcing, type_5
from support import GATEWAY_MAC, eventually, frames_until, run, tcp_connection

SECRET = b"must not arrive"
ETHERNET = Ether(src="02:00:00:00:01:00", dst=GATEWAY_MAC)
PAYLOAD = UDP(sport=9, dport=9) / SECRET
TO_PEER = IP(src="10.10.0.1", dst="10.10.0.3")

pytestmark = pytest.mark.usefixtures("two_tenants")


def vni_of(lab, tenant):
    return lab.get("vpc", "training", tenant)["status"]["vni"]


def tunnelled(vni, to_dpu, source="100.64.0.3"):
    inner = Ether(src="02:00:00:00:00:09", dst=f"02:6e:64:40:00:0{to_dpu}") / TO_PEER / PAYLOAD
    return (IP(src=source, dst=f"100.64.0.{to_dpu}") / UDP(sport=9, dport=4789)
            / VXLAN(flags=8, vni=vni) / inner)


@contextlib.contextmanager
def nothing_secret_reaches(lab, *hosts):
    """Afterwards each host's peer sends it a marker, before which the secret must not have come."""
    with contextlib.ExitStack() as stack:
        taps = {host: stack.enter_context(lab.box(f"host-{host}").tap("eth0")) for host in hosts}
        yield
        for host, tap in taps.items():
            peer, address = (host + 1, "10.10.0.1") if host % 2 else (host - 1, "10.10.0.3")
            with lab.box(f"host-{peer}").socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"the end", (address, 9))
            assert not [frame for frame in frames_until(tap, b"the end") if SECRET in frame]


@contextlib.contextmanager
def counted(lab, dpu, port, reason):
    before = lab.drops(dpu, port)[reason]
    yield
    eventually(lambda: lab.drops(dpu, port)[reason] > before, f"a drop for {reason}")


@pytest.mark.parametrize("address", ["10.10.0.3", "fd00:10::3"])
@pytest.mark.parametrize("client, server", [("host-1", "host-2"), ("host-3", "host-4")])
def test_each_tenant_reaches_its_own_second_host(lab, client, server, address):
    lab.box(client).await_reach(address, "-M", "do", "-s", "8952")
    lab.box(client).await_reach(address, "-s", "30000")
    with tcp_connection(lab.box(client), lab.box(server), address) as (near, far):
        near.sendall(b"hello")
        assert far.recv(5) == b"hello"


def test_an_honest_packet_reaches_its_own_tenant_only(lab):
    with nothing_secret_reaches(lab, 3, 4), lab.box("host-2").tap("eth0") as own:
        lab.box("host-1").send("eth0", ETHERNET / TO_PEER / PAYLOAD)
        frames_until(own, SECRET)


FORGERIES = {
    "another IPv4 source": (
        ETHERNET / IP(src="10.10.0.5", dst="10.10.0.3") / PAYLOAD, "wrong_source_address"),
    "another IPv6 source": (
        ETHERNET / IPv6(src="fd00:10::5", dst="fd00:10::3") / PAYLOAD, "wrong_source_address"),
    "the other tenant's MAC": (
        Ether(src="02:00:00:00:03:00", dst=GATEWAY_MAC) / TO_PEER / PAYLOAD, "wrong_source_mac"),
    "a VLAN tag": (ETHERNET / Dot1Q(vlan=101) / TO_PEER / PAYLOAD, "vlan_tagged"),
    "VLAN zero": (ETHERNET / Dot1Q(vlan=0) / TO_PEER / PAYLOAD, "vlan_tagged"),
    "two VLAN tags": (ETHERNET / Dot1AD(vlan=1) / Dot1Q(vlan=2) / TO_PEER / PAYLOAD, "vlan_tagged"),
    "a cut-off packet": (bytes(ETHERNET / TO_PEER / PAYLOAD / b"...")[:-2], "malformed"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_packet_reaches_no_one(lab, forgery):
    frame, reason = FORGERIES[forgery]
    with nothing_secret_reaches(lab, 2, 3, 4), counted(lab, "dpu-1", "eth0", reason):
        lab.box("host-1").send("eth0", frame)


@pytest.mark.parametrize("source, reason", [("100.64.0.3", "wrong_source_address"),
                                            ("10.10.0.1", "no_route")])
def test_a_hosts_own_vxlan_reaches_no_one(lab, source, reason):
    vni = vni_of(lab, "globex")
    with nothing_secret_reaches(lab, 2, 3, 4), counted(lab, "dpu-1", "eth0", reason):
        lab.box("host-1").send("eth0", *(ETHERNET / tunnelled(vni, to, source) for to in (1, 4)))


def test_vxlan_is_accepted_only_from_a_member(lab):
    def send_from_switch(packet):
        uplink = lab.box("dpu-4").mac("p0")
        lab.box("tor-1").send("swp4", Ether(src=GATEWAY_MAC, dst=uplink) / packet)

    with nothing_secret_reaches(lab, 4):
        with counted(lab, "dpu-4", "p0", "not_a_member"):
            send_from_switch(tunnelled(vni_of(lab, "globex"), 4, source="100.64.0.1"))
        with counted(lab, "dpu-4", "p0", "unknown_vni"):
            send_from_switch(tunnelled(vni_of(lab, "acme"), 4, source="100.64.0.1"))
    with lab.box("host-4").tap("eth0") as tap:
        send_from_switch(tunnelled(vni_of(lab, "globex"), 4, source="100.64.0.3"))
        frames_until(tap, SECRET)


def refused_routes(lab):
    return {(route["prefix"], route["vtep"], route["reason"])
            for route in lab.dataplane("dpu-1", "routes")["vpcs"][0]["refused"]}


def routes_in_use(lab):
    return lab.dataplane("dpu-1", "routes")["vpcs"][0]["routes"]


@contextlib.contextmanager
def broken_dpu(lab, number, change):
    """Its data plane runs with `change` made to its VPC, and dpu-1 must use none of that."""
    dpu, before = f"dpu-{number}", routes_in_use(lab)
    lab("stop", f"{dpu}/operator")
    try:
        saved = lab.exec(dpu, "cat", "/run/disk/var/lib/nimbus/network.json").stdout
        network = {**json.loads(saved)["network"], "version": "broken"}
        change(network["vpcs"][0])
        lab.exec(dpu, "socat", "-t", "30", "-", "UNIX-CONNECT:/run/nimbus/dataplane.sock",
                 input=json.dumps({"call": "apply", "network": network}) + "\n")
        yield
        assert routes_in_use(lab) == before
    finally:
        lab("start", f"{dpu}/operator")
    eventually(lambda: not refused_routes(lab), "the operator to repair its data plane")
    for address in ["10.10.0.3", "fd00:10::3"]:
        lab.box(f"host-{number - 1}").await_reach(address)


def test_a_broken_dpu_cannot_take_over_another_tenants_prefix(lab):
    with broken_dpu(lab, 4, lambda vpc: vpc.update(vni=vni_of(lab, "acme"))):
        eventually(lambda: ("10.10.0.2/31", "100.64.0.4", "not_a_member") in refused_routes(lab),
                   "a refusal")
        assert {to["vtep"] for route in routes_in_use(lab)
                for to in route.get("tunnels", [])} == {"100.64.0.2"}


def test_a_broken_member_cannot_announce_more_than_it_was_given(lab):
    claims = ["10.10.0.1/32", "10.10.0.4/31", "128.0.0.0/1", "fd00:10::4/127"]
    with broken_dpu(lab, 2, lambda vpc: vpc["interfaces"][0].update(routed=claims)):
        eventually(lambda: refused_routes(lab) == {(claim, "100.64.0.2", "not_a_member")
                                                   for claim in claims}, "four refusals")


def test_s9_the_switches_take_neither_a_packet_nor_a_route_in_another_vteps_name(lab):
    dpu = lab.box("dpu-1")
    to_switch = Ether(src=dpu.mac("p0"), dst=lab.box("tor-1").mac("swp1"))
    with nothing_secret_reaches(lab, 4), counted(lab, "dpu-4", "p0", "not_a_member"):
        dpu.send("p0", *(to_switch / tunnelled(vni_of(lab, "globex"), 4, source)
                         for source in ["100.64.0.3", "100.64.0.1"]))

    def taken(family):
        listed = lab.exec("tor-1", "vtysh", "-c", f"show bgp {family} neighbors swp1 routes").stdout
        return set(re.findall(r"[\d.]+", listed))

    def offered(family):
        return lab.exec("dpu-1", "vtysh", "-c",
                        f"show bgp {family} neighbors p0 advertised-routes").stdout

    own, other = "100.64.0.1", "100.64.0.3"
    with lab.stopped("dpu-1/operator"), announcing(
            dpu, 4200000001, type_5("10.92.0.0", "100.64.0.2"), type_5("10.93.0.0", own)):
        lab.exec("dpu-1", "vtysh", "-c", "\n".join([
            "configure", "router bgp", "no bgp network import-check",
            "address-family ipv4 unicast", f"network {other}/32"]))
        eventually(lambda: other in offered("ipv4 unicast") and "10.93.0.0" in taken("l2vpn evpn")
                   and "10.92.0.0" in offered("l2vpn evpn"), "the routes")
        assert "10.92.0.0" not in taken("l2vpn evpn")
        assert taken("ipv4 unicast") & {own, other} == {own}
    eventually(lambda: other not in offered("ipv4 unicast"), "the operator to mend FRR")
    lab.await_health()
    lab.box("host-1").await_reach("10.10.0.3")


@pytest.mark.full
def test_s10_a_namespace_does_not_inherit_the_foreign_vteps_of_its_name(lab):
    peer = {"namespace": "initech", "vpc": "blue", "vtep": "100.65.2.1",
            "prefixes": ["10.99.0.0/24"]}

    def arrive():
        lab.kubectl("create", "namespace", "initech")
        eventually(lambda: lab.apply(vpc("blue", "10.10.0.0/24", namespace="initech"),
                                     check=False).returncode == 0, "its quota to be counted")
        lab.await_reason("vpc", "blue", namespace="initech")

    def members():
        name = f"vpc-{lab.get('vpc', 'blue', 'initech')['metadata']['uid']}-0"
        return eventually(lambda: lab.get("membership", name, check=False),
                          "its Membership")["spec"].get("members", "")

    try:
        arrive()
        lab.patch("zone", "lab-01a", {"foreignVteps": [peer]})
        eventually(lambda: peer["vtep"] in members(), "the router to be admitted")
        lab.kubectl("delete", "namespace", "initech", "--timeout=90s")
        arrive()
        assert peer["vtep"] not in members()
        lab.await_reason("zone", "lab-01a", "TenantReplaced")
    finally:
        lab.patch("zone", "lab-01a", {"foreignVteps": None})
        lab.kubectl("delete", "namespace", "initech", "--ignore-not-found", "--timeout=90s")


def test_one_dpus_credentials_change_nothing_of_another(lab):
    identity = "/run/disk/etc/nimbus/identity/identity.pem"
    dpus = "apis/nimbus.dev/v1alpha1/dpus"
    leases = "apis/coordination.k8s.io/v1/namespaces/nimbus-dpu-leases/leases"
    membership = ("apis/nimbus.dev/v1alpha1/memberships/"
                  f"vpc-{lab.get('vpc', 'training')['metadata']['uid']}-0")
    mark = {"metadata": {"name": "dpu-2", "annotations": {"forged": "yes"}}}

    def as_dpu_1(method, path, *options):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        body = {"metadata": {"annotations": {"forged": "yes"}}} if method == "PATCH" else mark
        return lab.exec("dpu-1", "curl", "--silent", "--insecure", "--noproxy", "*", "--cert",
                        identity, "--output", "/dev/null", "--write-out", "%{http_code}",
                        "--request", method, "--header", f"Content-Type: application/{kind}",
                        "--data", json.dumps(body), *options,
                        f"https://192.168.0.1:6443/{path}").stdout

    for path in [f"{dpus}/dpu-1/status", f"{leases}/dpu-1?dryRun=All"]:
        assert as_dpu_1("PATCH", path) == "200", path
    for path in [f"{dpus}/dpu-2", f"{dpus}/dpu-2/status", f"{leases}/dpu-2", membership,
                 f"{membership}/status", "apis/nimbus.dev/v1alpha1/machines/machine-2/status",
                 "api/v1/namespaces/nimbus-dpu-leases/secrets/dpu-2",
                 "apis/rbac.authorization.k8s.io/v1/clusterroles/nimbus:dpu:dpu-1"]:
        for method in ["PATCH", "PUT", "DELETE"]:
            assert as_dpu_1(method, path) == "403", (method, path)
    for path in [dpus, leases, "apis/nimbus.dev/v1alpha1/memberships",
                 "apis/nimbus.dev/v1alpha1/rulesets"]:
        for method in ["POST", "DELETE"]:
            assert as_dpu_1(method, path) == "403", (method, path)
    assert as_dpu_1("PATCH", f"{dpus}/dpu-2/status",
                    "--header", "Impersonate-User: nimbus:dpu:dpu-2") == "403"
    # Not even its own annotations, by which the controller and admins give it orders.
    assert "forged" not in json.dumps(lab.get("dpus"))


@pytest.mark.parametrize("address", ["100.64.0.1", "100.64.0.2", "100.65.0.1", "192.168.0.1",
                                     "192.168.0.101"])
def test_a_host_has_no_route_to_the_underlay(lab, address):
    eventually(lambda: "Net Unreachable" in lab.box("host-1").ping(address).stdout, "a refusal")
    assert not lab.box("host-1").reaches(address)


@pytest.mark.parametrize("dataplane", ["start", "stop"])
def test_a_host_cannot_reach_its_dpus_services(lab, dataplane):
    dpu = lab.box("dpu-1")
    port_mac = dpu.mac("pf0hpf")
    packets = [IP(src=source, dst=target) for source in ("10.10.0.1", "0.0.0.0", "192.168.0.1")
               for target in ("10.10.0.0", "192.168.0.101", "169.254.179.1", "255.255.255.255")]
    packets += [IPv6(src="fe80::9", dst=target) for target in ("ff02::1", "fe80::1")]
    lab(dataplane, "dpu-1/dataplane")
    try:
        with dpu.socket(socket.AF_INET6, socket.SOCK_DGRAM) as service, dpu.tap("pf0hpf") as port:
            service.bind(("::", 9))
            lab.box("host-1").send(
                "eth0", *(Ether(src=ETHERNET.src, dst=mac) / packet / PAYLOAD for packet in packets
                          for mac in (port_mac, GATEWAY_MAC, "ff:ff:ff:ff:ff:ff")),
                ETHERNET / TO_PEER / UDP(sport=9, dport=9) / b"the end")
            frames_until(port, b"the end")
            with lab.box("mgmt").socket(socket.AF_INET, socket.SOCK_DGRAM) as management:
                management.sendto(b"from the management network", ("192.168.0.101", 9))
            assert service.recv(100) == b"from the management network"
    finally:
        lab("start", "dpu-1/dataplane")
    lab.await_health()
    lab.box("host-1").await_reach("10.10.0.3")


def test_tshark_sees_vxlan_on_both_switches(lab, tmp_path):
    vni = vni_of(lab, "acme")
    for switch in ["tor-1", "tor-2"]:
        with lab.box(switch).tap("swp1") as tap:
            lab.box("host-1").send("eth0", *(ETHERNET / TO_PEER / UDP(sport=port, dport=9) / SECRET
                                             for port in range(40000, 40064)))
            while not (frame := tap.recv(65536)).endswith(SECRET) or ICMP in Ether(frame):
                pass
        wrpcap(str(tmp_path / "switch.pcap"), [Ether(frame)])
        fields = ["frame.protocols", "vxlan.vni", "ip.src", "ip.dst", "ip.checksum.status"]
        decoded = run("tshark", "-r", tmp_path / "switch.pcap", "-o", "ip.check_checksum:TRUE",
                      "-T", "fields", *(f"-e{field}" for field in fields)).stdout.split()
        assert decoded[0].startswith("eth:ethertype:ip:udp:vxlan:eth:ethertype:ip:udp")
        assert decoded[1:] == [str(vni), "100.64.0.1,10.10.0.1", "100.64.0.2,10.10.0.3", "1,1"]


def test_the_switch_lists_type_5_routes_and_has_no_tenant_config(lab):
    vni = vni_of(lab, "acme")
    listed = lab.exec("tor-1", "vtysh", "-c", "show bgp l2vpn evpn route type prefix").stdout
    for expected in ["[5]:[0]:[31]:[10.10.0.2]", "[5]:[0]:[127]:[fd00:10::2]", f"RT:65000:{vni}",
                     "Rmac:02:6e:64:40:00:02", "ET:8"]:
        assert expected in listed
    assert str(vni) not in lab.exec("tor-1", "vtysh", "-c", "show running-config").stdout
