"""A stock server: OVMF under secure boot, Debian, systemd, cloud-init, containerd and a kubelet.

    cluster-acme ─ internet ─ edge ─ tor-1, tor-2 ─ dpu-1 ═ QEMU

A boot takes minutes, so the tests take one VM through its life, in their order.
"""

import json

import pytest

import workloads
from lab import Lab, attachment, manifest, vpc
from nodes import boot_id, node, unsigned_kernel
from pools import Acme, node_pool
from support import eventually

pytestmark = pytest.mark.full

PLACES = [0, 3_000_004, 8 * 1024 * 1024 - 4]  # In KiB. The middle one is not among the samples.
ON_VLANS = range(30, 44)
PING = """
import socket, sys
for address in sys.argv[1:]:
    if ":" in address:
        one, request = socket.socket(socket.AF_INET6, socket.SOCK_RAW, 58), "8000000000000000"
    else:
        one, request = socket.socket(socket.AF_INET, socket.SOCK_RAW, 1), "0800f7ff00000000"
    one.settimeout(5)
    one.connect((address, 0))
    one.send(bytes.fromhex(request))
    one.recv(99)
"""
ADD_BOOT_ENTRY = r"""
import struct
name = "/sys/firmware/efi/efivars/{}-8be4df61-93ca-11d2-aa0d-00e098032b8c".format
file = "\\EFI\\tenant.efi\0".encode("utf-16-le")
path = struct.pack("<BBH", 4, 4, 4 + len(file)) + file + b"\x7f\xff\4\0"
entry = struct.pack("<IIH", 7, 1, len(path)) + "Tenant\0".encode("utf-16-le") + path
order = open(name("BootOrder"), "rb").read()
for variable, value in [("Boot0099", entry), ("BootOrder", order[:4] + b"\x99\0" + order[4:])]:
    open(name(variable), "wb", buffering=0).write(value)
"""


@pytest.fixture(scope="module")
def vm_lab(tmp_path_factory, patient):
    lab = Lab(tmp_path_factory.mktemp("vm"))
    lab("up", "--machines", "1", "--vms", "1")
    yield lab
    lab("down")


@pytest.fixture(scope="module")
def cluster(vm_lab):
    acme = Acme(vm_lab)
    acme.apply(node_pool(targetNodes=1))
    acme.await_nodes(1)
    return acme


def on_host(lab, script):
    return lab.exec("host-1", "sh", "-c", script).stdout.strip()


def data_on_drive(lab):
    """How many bytes are not zero, in the mebibytes around where a tenant has written."""
    reads = "; ".join(f"dd if=/dev/nvme0n1 bs=1M count=2 skip={place // 1024} iflag=direct"
                      for place in PLACES)
    return int(on_host(lab, f"({reads}) | tr -d '\\0' | wc -c"))


def test_a_pool_takes_it_into_the_tenants_cluster_under_secure_boot(vm_lab, cluster):
    assert node(vm_lab, 1)["status"]["nodeInfo"]["osImage"].startswith("Debian GNU/Linux 12")
    assert vm_lab.status()["machines"][0]["boot"] == "joined"
    assert on_host(vm_lab, "od -An -j4 -tu1 /sys/firmware/efi/efivars/SecureBoot-*") == "1"
    assert on_host(vm_lab, "ls /dev/nvme0n1 /dev/tpm0").split() == ["/dev/nvme0n1", "/dev/tpm0"]
    assert on_host(vm_lab, "findmnt -no FSTYPE /") == "overlay"
    assert on_host(vm_lab, "systemctl --failed --no-legend") == ""
    result = json.loads(on_host(vm_lab, "cat /run/cloud-init/result.json"))["v1"]
    assert "NoCloud" in result["datasource"] and not result["errors"]
    # Left to itself, cloud-init takes the first by name.
    links = json.loads(on_host(vm_lab, "ip -j address"))
    on_board, first = sorted(links, key=lambda link: link["ifname"])[:2]
    assert on_board["address"] == "02:00:00:00:01:b0" and not on_board["addr_info"]
    assert first["addr_info"][0]["local"].startswith("10.240.0.")
    config = cluster.kubectl("get", "--raw", "/api/v1/nodes/machine-1/proxy/configz").stdout
    assert json.loads(config)["kubeletconfig"]["cgroupDriver"] == "systemd"


def test_a_pod_is_pulled_by_name_resolves_names_and_answers(cluster):
    workloads.check_names_the_internet_exec_and_logs(cluster)


def test_a_webhook_in_a_pod_is_called(cluster, tmp_path):
    workloads.check_that_a_webhook_is_called(cluster, tmp_path)


def test_an_attachment_added_later_gets_its_addresses(vm_lab, cluster):
    vm_lab.enforce(vpc("storage", "10.20.0.0/24", "fd00:20::/56"),
                   attachment("a", "storage", "machine-1"))
    for address in vm_lab.get("vpcattachment", "a")["status"]["addresses"]:
        eventually(lambda: f" {address}/" in on_host(vm_lab, "ip address"), address)
    assert on_host(vm_lab, "ip -j route get 100.127.0.5").count("10.240.0.") == 2


def await_gateways(lab, numbers):
    """Each answers only a packet that comes with its VLAN's tag, from the address that it gave."""
    gateways = [gateway for n in numbers for gateway in [f"10.{n}.0.0", f"fd00:{n}::"]]
    eventually(lambda: lab.exec("host-1", "python3", "-c", PING, *gateways,
                                check=False).returncode == 0, "every gateway to answer")


def test_two_ports_carry_sixteen_vpcs_with_no_work_on_the_host(vm_lab, cluster):
    for n in ON_VLANS:
        vm_lab.enforce(vpc(f"v{n}", f"10.{n}.0.0/24", f"fd00:{n}::/56"),
                       attachment(f"v{n}", f"v{n}", "machine-1"))
    statuses = [item["status"] for item in vm_lab.get("vpcattachments")["items"]]
    assert len(statuses) == 16 and {status["interface"] for status in statuses} == {"eth0", "eth1"}
    await_gateways(vm_lab, ON_VLANS)
    assert on_host(vm_lab, "ip -j route get 100.127.0.5").count("10.240.0.") == 2
    assert on_host(vm_lab, "getent ahostsv4 v43.v43.internal").startswith("10.43.0.1")

    # Its VLAN goes to an attachment with other addresses.
    vm_lab.kubectl("delete", "vpcattachment", "v30", tenant="acme")
    vm_lab.enforce(vpc("v50", "10.50.0.0/24", "fd00:50::/56"),
                   attachment("v50", "v50", "machine-1"))
    await_gateways(vm_lab, [50])
    assert "10.30.0.1" not in on_host(vm_lab, "ip address")


def test_after_a_reboot_it_rejoins_by_itself(vm_lab, cluster):
    booted, acts = boot_id(vm_lab, 1), vm_lab.acts_of("host-1")
    on_host(vm_lab, "systemd-run --on-active=1 reboot")
    eventually(lambda: boot_id(vm_lab, 1) != booted, "another boot")
    vm_lab.await_state(1, "production")
    vm_lab.await_health()
    assert vm_lab.acts_of("host-1") == acts
    await_gateways(vm_lab, ON_VLANS[1:])


def test_it_is_released_with_coredns_on_it_and_its_tenants_boot_entry_is_found(vm_lab, cluster):
    cluster.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns")
    for place in PLACES:
        on_host(vm_lab, f"yes acme | dd of=/dev/nvme0n1 bs=1k count=4 seek={place} "
                "iflag=fullblock conv=fsync")
    assert data_on_drive(vm_lab) == len(PLACES) * 4096
    vm_lab.exec("host-1", "python3", "-c", ADD_BOOT_ENTRY)
    # GRUB's config changes too, and is not held against it.
    image = vm_lab.get("nodeimage", "lab")["spec"]
    vm_lab.apply(manifest("NodeImage", "newer", {
        **image, "commandLine": image["commandLine"] + " newer", "kubernetesVersion": None}))
    vm_lab.patch("zone", "lab-01a", {"lifecycle": {"image": "newer"}})
    cluster.patch(targetNodes=0)
    cluster.await_nodes(0)
    assert vm_lab.await_state(1, "triage")["cause"].endswith(": the boot entry Boot0099 (PCR 1)")
    assert node(vm_lab, 1) is None


def test_the_next_tenant_reads_only_zeros(vm_lab):
    vm_lab.assign(1, "globex/globex")
    vm_lab.run("nimbus", "machine", "enrol", "machine-1")
    vm_lab.await_state(1, "production")
    assert data_on_drive(vm_lab) == 0


def test_with_its_secure_boot_keys_deleted_it_goes_to_no_other_tenant(vm_lab):
    """Only a flaw in the firmware would let a tenant do that, so its flash is changed for it."""
    def in_flash(script):
        vm_lab.exec("bmc", "sh", "-ec", f"cd /run/firmware/host-1; {script}")

    in_flash("mv variables.fd own.fd; cp /usr/share/OVMF/OVMF_VARS_4M.fd variables.fd")
    vm_lab.assign(1, "acme/acme")
    cause = vm_lab.await_state(1, "triage")["cause"]
    assert all(f"secure-boot variable {name} " in cause for name in ["SecureBoot", "PK", "db"])
    in_flash("mv own.fd variables.fd")
    vm_lab.assign(1, None)
    vm_lab.run("nimbus", "machine", "onboard", "machine-1")
    (erasure,) = vm_lab.await_state(1, "ready")["host"]["erasures"].values()
    assert erasure["method"] == "NVMeFormat" and node(vm_lab, 1, "onboarding")


def test_an_unsigned_kernel_does_not_boot_and_status_says_so(vm_lab, tmp_path):
    spec = vm_lab.get("nodeimage", "lab")["spec"]
    vm_lab.apply(manifest("NodeImage", "unsigned", {
        **spec, "kernel": unsigned_kernel(vm_lab, tmp_path), "kubernetesVersion": None}))
    vm_lab.patch("cluster", "acme", {"image": "unsigned"})
    vm_lab.assign(1, "acme/acme")
    vm_lab.await_state(1, "fail")
    assert "as far as: kernel fetched and refused" in vm_lab.run("nimbus", "status").stdout
    assert "bad shim signature" in vm_lab("logs", "host-1/system", errors="replace").stdout
