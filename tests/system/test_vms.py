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


def test_after_a_reboot_it_rejoins_by_itself(vm_lab, cluster):
    booted, acts = boot_id(vm_lab, 1), vm_lab.acts_of("host-1")
    on_host(vm_lab, "systemd-run --on-active=1 reboot")
    eventually(lambda: boot_id(vm_lab, 1) != booted, "another boot")
    vm_lab.await_state(1, "production")
    vm_lab.await_health()
    assert vm_lab.acts_of("host-1") == acts


def test_scaled_to_zero_with_coredns_on_it_it_is_released(vm_lab, cluster):
    cluster.kubectl("rollout", "status", "-n", "kube-system", "deployment/coredns")
    cluster.patch(targetNodes=0)
    cluster.await_nodes(0)
    vm_lab.await_state(1, "ready")
    assert node(vm_lab, 1) is None and node(vm_lab, 1, "onboarding")


def test_an_unsigned_kernel_does_not_boot_and_status_says_so(vm_lab, tmp_path):
    spec = vm_lab.get("nodeimage", "lab")["spec"]
    vm_lab.apply(manifest("NodeImage", "unsigned", {
        **spec, "kernel": unsigned_kernel(vm_lab, tmp_path), "kubernetesVersion": None}))
    vm_lab.patch("cluster", "acme", {"image": "unsigned"})
    vm_lab.assign(1, "acme/acme")
    vm_lab.await_state(1, "fail")
    assert "as far as: kernel fetched and refused" in vm_lab.run("nimbus", "status").stdout
    assert "bad shim signature" in vm_lab("logs", "host-1/system", errors="replace").stdout
