"""Hosts joining and leaving VPCs.

    host-N ═ eth0 to eth3 ═ dpu-N ─ tor-1, tor-2        all four Machines are acme's
"""

import os

import pytest
import yaml

from lab import attachment, vpc
from support import ROOT, Network, eventually, in_background, tcp_connection

BUNDLE_PORT = 8081

pytestmark = pytest.mark.usefixtures("empty_lab")


def join(lab, vpc_name, *numbers):
    for number in numbers:
        lab.apply(attachment(f"{vpc_name}-{number}", vpc_name, f"machine-{number}"), tenant="acme")
        lab.await_reason("vpcattachment", f"{vpc_name}-{number}")


def addresses(lab, host):
    return lab.box(host).run("ip", "-brief", "address").stdout


@pytest.fixture
def pair(lab):
    lab.apply(vpc("blue", "10.10.0.0/24", "fd00:10::/56",
                  dhcp={"dns": {"servers": ["10.10.0.53"], "searchDomains": ["blue.example"]}}),
              tenant="acme")
    join(lab, "blue", 1, 2)
    for address in ["10.10.0.3", "fd00:10::3"]:
        lab.box("host-1").await_reach(address)


def test_detaching_cuts_traffic_and_the_prefix_can_move(lab, pair):
    lab.kubectl("delete", "vpcattachment", "blue-2", tenant="acme")
    assert not lab.box("host-1").reaches("10.10.0.3")
    assert not lab.box("host-2").reaches("10.10.0.1")
    eventually(lambda: lab.dataplane("dpu-1")["evpn"]["routes"] == 2,
               "all but the edge's routes to go")

    join(lab, "blue", 3)
    for address in ["10.10.0.3", "fd00:10::3"]:
        lab.box("host-1").await_reach(address)
        with tcp_connection(lab.box("host-1"), lab.box("host-3"), address):
            pass


def test_a_machine_taken_from_its_tenant_leaves_its_vpcs(lab, pair):
    lab.apply(vpc("theirs", "172.16.0.0/24", namespace="globex"),
              attachment("theirs", "theirs", "machine-2", "globex"), tenant="globex")
    assert "spec.machine" in lab.await_reason("vpcattachment", "theirs", "MachineNotHeld", "globex")
    lab.box("host-1").await_reach("10.10.0.3")

    lab.patch("machine", "machine-2", {"tenant": "globex"})
    lab.await_reason("vpcattachment", "theirs", namespace="globex")
    lab.await_reason("vpcattachment", "blue-2", "MachineNotHeld")
    assert not lab.box("host-1").reaches("10.10.0.3")
    lab.box("host-2").await_reach("172.16.0.0")
    assert "10.10.0.3" not in addresses(lab, "host-2")


def test_one_host_in_two_vpcs_with_every_kind_of_prefix(lab, pair):
    lab.apply(*yaml.safe_load_all((ROOT / "examples" / "second-vpc.yaml").read_text()))
    lab.await_reason("vpcattachment", "storage-2")
    status = lab.get("vpcattachment", "storage-2")["status"]
    assert (status["interface"], status["primary"]) == ("eth1", False)
    assert status["routed"] == ["10.21.0.64/26"]
    assert status["attached"] == [{"subnet": "10.22.1.0/24", "gateway": "10.22.1.254"}]

    near, far = lab.box("host-1"), lab.box("host-2")
    for address, interface in [("10.10.0.3", "eth0"), ("fd00:10::3", "eth0"),
                               ("10.20.0.3", "eth1"), ("fd00:20::3", "eth1")]:
        near.await_reach(address)
        assert f"dev {interface}" in near.ip(f"route get {address}")
    assert not near.reaches("10.20.0.3", "-I", "eth0")
    assert "eth1" not in near.ip("route show default")
    eventually(lambda: "10.10.0.53" in lab.exec("host-1", "cat", "/etc/resolv.conf").stdout, "DNS")
    resolver = lab.exec("host-1", "cat", "/etc/resolv.conf").stdout
    assert "nameserver 10.10.0.53" in resolver and "search blue.example" in resolver
    assert "10.20.0.1" not in resolver

    guest = Network.new()
    far.ip("address add 10.21.0.70/32 dev lo",
           f"link add guest link eth1 netns {guest.path} type macvlan")
    try:
        guest.ip("address add 10.22.1.9/24 dev guest", "link set guest up",
                 "route add default via 10.22.1.254")
        near.await_reach("10.21.0.70")
        near.await_reach("10.22.1.9")
    finally:
        far.ip("address delete 10.21.0.70/32 dev lo")
        guest.ip("link delete guest")
        os.close(guest.fd)


def test_a_full_prefix_says_so_and_frees_up(lab):
    lab.apply(vpc("tiny", "10.10.0.0/30"))
    join(lab, "tiny", 1, 2)
    lab.apply(attachment("third", "tiny", "machine-3"))
    assert "(10.10.0.0/30) of VPC tiny is full" in lab.await_reason(
        "vpcattachment", "third", "PrefixFull")
    lab.box("host-1").await_reach("10.10.0.3")
    eventually(lambda: "PrefixFull" in lab.kubectl("get", "events", tenant="acme").stdout, "events")

    lab.kubectl("delete", "vpcattachment", "tiny-1", "-n", "acme")
    lab.await_reason("vpcattachment", "third")


def test_a_vpc_with_machines_cannot_be_deleted(lab):
    lab.apply(vpc("plain"))
    join(lab, "plain", 1)
    assert lab.get("vpcattachment", "plain-1")["status"]["addresses"] == ["10.176.192.1"]
    refusal = lab.kubectl("delete", "vpc", "plain", tenant="acme", check=False)
    assert "delete their VPCAttachments first" in refusal.stderr
    lab.kubectl("delete", "vpcattachment", "plain-1", tenant="acme")
    lab.kubectl("delete", "vpc", "plain", tenant="acme")


def test_an_address_is_not_reused_until_its_dpu_confirms(lab, pair):
    lab("stop", "dpu-2/operator")
    try:
        # Not even if the tenant takes the finalizer off.
        lab.kubectl("delete", "vpcattachment", "blue-2", "--wait=false", tenant="acme")
        lab.kubectl("patch", "vpcattachment", "blue-2", "--type", "merge", "--patch",
                    '{"metadata": {"finalizers": null}}', tenant="acme")
        join(lab, "blue", 3)
        assert lab.get("vpcattachment", "blue-3")["status"]["addresses"][0] == "10.10.0.5"
        eventually(lambda: not lab.box("host-2").reaches("10.10.0.1"), "its peers to cut it off")
    finally:
        lab("start", "dpu-2/operator")


def test_field_case_b3_a_lease_outlives_restarts(lab, pair):
    for _ in range(3):
        for process in ["mgmt/controller", "dpu-1/operator", "dpu-1/dataplane"]:
            lab("kill", process)
        lab.box("host-1").await_reach("10.10.0.3")
    join(lab, "blue", 3)
    lab.box("host-1").await_reach("10.10.0.5")
    assert "10.10.0.1/31" in addresses(lab, "host-1")
    assert "10.10.0.5/31" in addresses(lab, "host-3")


def test_s7_s8_a_removed_machine_leaves_the_fabric_and_returns_as_another_user(lab):
    def may_read_its_dpu(identity):
        return lab.exec("mgmt", "sh", "-ec", """cat >/run/identity.pem
            curl --silent --insecure --noproxy '*' --cert /run/identity.pem --output /dev/null \
              --write-out '%{http_code}' "$0" """,
                        "https://192.168.0.1:6443/apis/nimbus.dev/v1alpha1/dpus/dpu-4",
                        input=identity).stdout == "200"

    old = lab.exec("dpu-4", "cat", "/run/disk/etc/nimbus/identity/identity.pem").stdout
    assert may_read_its_dpu(old)
    machine = lab.get("machine", "machine-4")
    lab.kubectl("delete", "machine", "machine-4")
    eventually(lambda: "dpu-4" not in lab.kubectl("get", "dpus").stdout, "its DPU object to go")
    eventually(lambda: "100.64.0.4" not in lab.box("tor-1").ip("route show"), "its VTEP to go")
    eventually(lambda: "dpu-4" not in lab.kubectl("get", "clusterroles").stdout, "its role to go")

    overheard = bytearray()

    def listen(stop):
        while not stop.is_set():
            if (frame := tap.recv(65536))[34:36] == BUNDLE_PORT.to_bytes(2, "big"):
                overheard.extend(frame)

    with lab.box("bmc").tap("oob") as tap, in_background(listen):
        lab.apply({**machine, "metadata": {"name": "machine-4",
                                           "labels": machine["metadata"]["labels"]}})
        lab.await_state(4, "production")
    assert overheard
    leaks = {"the bundle": b"bfb_modify_os" in overheard, "old rights": may_read_its_dpu(old)}
    assert not any(leaks.values()), leaks


def test_s14_token_ids_have_more_than_hexadecimal_digits(lab):
    """The unit tests show that two Machines never choose the same."""
    lab.await_health()
    ids = {lab.get("dpu", f"dpu-{number}")["status"]["enrolment"] for number in range(1, 5)}
    assert len(ids) == 4 and set("".join(ids)) - set("0123456789abcdef")
