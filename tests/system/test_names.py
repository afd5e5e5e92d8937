"""Attachments' names, asked for by dig and by the C library."""

import pytest

from lab import attachment, vpc
from names import addresses_of, dig, name_of
from support import eventually

ADDRESSES = ["10.10.0.3", "fd00:10::3"]


@pytest.fixture(autouse=True)
def resolver_is_reachable(two_tenants):
    for host in ["host-1", "host-3"]:
        two_tenants.box(host).await_reach("198.51.100.1")


def test_each_tenant_has_its_own_names_for_the_same_addresses(two_tenants):
    lab = two_tenants
    assert lab.get("vpcattachment", "machine-2")["status"]["dnsName"] == (
        "machine-2.training.internal")
    for box, own, foreign in [("host-1", "machine-2", "machine-4.training.globex"),
                              ("host-3", "machine-4", "machine-2.training.acme")]:
        host, name = lab.box(box), f"{own}.training.internal"
        for server in ["198.51.100.53", "10.10.0.0", "fd00:10::"]:
            assert addresses_of(host, name.title(), server=server) == ADDRESSES
            assert [name_of(host, one, server=server) for one in ADDRESSES] == [name + "."] * 2
        for hidden in [foreign, foreign.rpartition(".")[0]]:
            assert not addresses_of(host, f"{hidden}.internal")


def test_a_host_needs_no_set_up_and_other_names_go_to_the_zones_resolver(two_tenants):
    def look_up(name):
        return two_tenants.exec("host-1", "getent", "ahostsv4", name).stdout.split()[0]
    assert look_up("machine-2.training.internal") == "10.10.0.3"
    assert look_up("www.test") == "198.51.100.1"
    assert "REFUSED" in dig(two_tenants.box("host-1"), "www.test", server="10.10.0.0")
    trace = two_tenants.trace("acme", "machine-1", "--to", "10.10.0.0", "--udp", 53)
    assert trace["verdict"] == "delivered"


@pytest.mark.full
def test_a_name_comes_and_goes_with_its_attachment_in_a_second_vpc(two_tenants):
    lab, host = two_tenants, two_tenants.box("host-1")
    made = [attachment("disk", "storage", "machine-2"), attachment("user", "storage", "machine-1"),
            vpc("storage", "10.20.0.0/24")]
    lab.enforce(*made)
    addresses = lab.get("vpcattachment", "disk")["status"]["addresses"]
    eventually(lambda: addresses_of(host, "disk.storage.internal") == addresses, "the name")
    lab.delete(made[0])
    eventually(lambda: not addresses_of(host, "disk.storage.internal"), "the name to go")
    lab.delete(made[1])
    eventually(lambda: lab.kubectl("delete", "vpc", "storage", tenant="acme",
                                   check=False).returncode == 0, "the VPC to go")
