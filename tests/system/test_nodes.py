"""Machines as Nodes of a tenant's cluster: delivery, the five checks, and release.

    cluster-acme ─ internet ─ edge ─ tor-1, tor-2 ─ dpu-N ═ host-N     1 and 2 are acme's Nodes
    mgmt ─ out of band ─ BMCs, DPUs, cluster-acme                      3 and 4 are spares
"""

import json
import select

import pytest
from scapy.layers.dns import DNS, DNSQR

import workloads
from lab import attachment, manifest, policy, vpc
from nodes import (await_check, await_cordon, boot_id, check_of, end_job, flash_by_hand,
                   job_was_drained, node, start_job, transitions)
from pools import Acme
from support import ROOT, eventually, frames_until, web_server

BOOT_SERVER = "169.254.69.80"


@pytest.fixture(scope="module", autouse=True)
def two_nodes(lab):
    lab.give("acme/acme", "acme/acme", None, None)


def address_of(lab, number):
    return lab.get("vpcattachment", f"node-machine-{number}")["status"]["addresses"][0]


def test_a_spare_is_a_node_of_the_onboarding_cluster_that_has_run_its_tests(lab):
    assert node(lab, 3, "onboarding")["metadata"]["labels"]["node.coreweave.cloud/state"] == "ready"
    assert node(lab, 1, "onboarding") is None
    jobs = lab.get("jobs", namespace="default", cluster="onboarding")["items"]
    assert {job["spec"]["template"]["spec"]["nodeName"] for job in jobs
            if job["status"].get("succeeded")} == {f"machine-{number}" for number in range(1, 5)}
    assert lab.acts_of("host-3").count("flash BMC-Primary 1.0") == 1
    settings = json.loads(lab.redfish("dpu-3", "Systems/Bluefield/Bios"))["Attributes"]
    assert settings["HostPrivilegeLevel"] == "Restricted" and settings["EnableSMMU"] is True


def test_a_node_has_its_topology_its_pod_block_and_no_token(lab):
    found = node(lab, 2)
    assert found["metadata"]["labels"].items() >= {
        "topology.kubernetes.io/region": "LAB-01", "topology.kubernetes.io/zone": "LAB-01A",
        "node.kubernetes.io/instance-type": "gd-8xh100ib-i128", "node.coreweave.cloud/rack": "1",
        "backend.coreweave.cloud/flavor": "infiniband", "ib.coreweave.cloud/fabric": "lab",
        "node.coreweave.cloud/class": "gpu"}.items()
    eventually(lambda: "taints" not in node(lab, 2)["spec"], "its taint to go")
    block = found["spec"]["podCIDR"]
    assert [block] == lab.get("vpcattachment", "node-machine-2")["status"]["routed"]
    assert block.endswith("/25")

    host = lab.box("host-2")
    assert host.curl(BOOT_SERVER, 80, path="boot.ipxe").startswith("#!ipxe")
    assert host.curl(BOOT_SERVER, 80, path="user-data") == "not found\n"
    for cluster in ["mgmt", "onboarding", "acme"]:
        assert not lab.get("secrets", namespace="kube-system", cluster=cluster)["items"]


def test_pods_talk_through_their_dpus_and_by_a_service(lab):
    lab.kubectl("apply", "-f", ROOT / "examples" / "pods.yaml", cluster="acme")
    try:
        lab.kubectl("rollout", "status", "deployment/web", "--timeout=90s", cluster="acme")
        pods = {pod["spec"]["nodeName"]: pod
                for pod in lab.get("pods", namespace="default", cluster="acme")["items"]}

        def fetch(url):
            return lab.kubectl("exec", pods["machine-1"]["metadata"]["name"], "--", "wget", "-qO-",
                               url, cluster="acme", check=False).stdout

        with lab.box("dpu-1").tap("pf0hpf") as port:
            assert fetch(f"{pods['machine-2']['status']['podIP']}:8080/?by-pod") == "machine-2\n"
            frames_until(port, b"by-pod")
        service = lab.get("service", "web", "default", cluster="acme")["spec"]["clusterIP"]
        for name in pods:
            eventually(lambda: fetch(service) == f"{name}\n", f"the Service to pick {name}")
    finally:
        lab.kubectl("delete", "-f", ROOT / "examples" / "pods.yaml", "--cascade=foreground",
                    cluster="acme")


def test_h3_the_kubelet_runs_with_the_config_that_it_was_given(lab):
    config = json.loads(lab.kubectl("get", "--raw", "/api/v1/nodes/machine-1/proxy/configz",
                                    cluster="acme").stdout)["kubeletconfig"]
    assert config["rotateCertificates"] and config["authorization"]["mode"] == "Webhook"
    assert config["kubeReserved"] == {"cpu": "100m", "memory": "256Mi"}
    anonymous = lab.box("host-2").run("curl", "--silent", "--insecure", "--noproxy", "*",
                                      f"https://{address_of(lab, 1)}:10250/pods")
    assert anonymous.stdout == "Unauthorized"


def test_h4_the_zones_resolver_is_the_default_by_udp_and_tcp_whatever_the_policy(lab):
    assert "nameserver 198.51.100.53" in lab.exec("host-1", "cat", "/etc/resolv.conf").stdout
    query = bytes(DNS(qd=DNSQR(qname="registry.test")))
    lab.enforce(policy("closed", "kubernetes", egress=[]))
    try:
        host = lab.box("host-1")
        for client, length in [(host.udp_socket(), b""), (host.socket(), len(query).to_bytes(2))]:
            with client:
                client.connect(("198.51.100.53", 53))
                client.sendall(length + query)
                assert DNS(client.recv(512)[len(length):]).an.rdata == "198.51.100.80"
    finally:
        lab.remove_additions()


@pytest.mark.slow
def test_h6_a_pod_is_pulled_by_name_resolves_names_and_answers(lab):
    workloads.check_names_the_internet_exec_and_logs(Acme(lab))


@pytest.mark.slow
def test_h9_a_webhook_in_a_pod_is_called(lab, tmp_path):
    workloads.check_that_a_webhook_is_called(Acme(lab), tmp_path)


@pytest.mark.slow
def test_h7_a_test_waits_for_the_devices_that_it_asks_for(lab):
    usual = lab.get("zone", "lab-01a")["spec"]["lifecycle"]["tests"]
    container = {"name": "gpus", "image": "busybox:lab", "command": ["true"],
                 "resources": {"limits": {"nvidia.com/gpu": 8}}}
    lab.patch("zone", "lab-01a", {"lifecycle": {"tests": [
        {"name": "gpus", "job": {"template": {"spec": {"containers": [container]}}}}]}})
    try:
        lab.run("nimbus", "machine", "triage", "machine-4")
        lab.await_state(4, "triage")
        lab.run("nimbus", "machine", "onboard", "machine-4")
        eventually(lambda: "test gpus waits for its Node to offer 8 of nvidia.com/gpu"
                   in check_of(lab, 4, "Ready")["message"], "the test to wait")
        eventually(lambda: all(taint["effect"] != "NoSchedule" for taint in node(
            lab, 4, "onboarding")["spec"].get("taints", [])), "a GPU operator's Pods to be let on")
        lab.kubectl("patch", "node", "machine-4", "--subresource=status", "-p",
                    '{"status": {"capacity": {"nvidia.com/gpu": 8}}}', cluster="onboarding")
        lab.await_state(4, "ready")
    finally:
        lab.patch("zone", "lab-01a", {"lifecycle": {"tests": usual}})


@pytest.mark.full
def test_h14_a_host_that_reboots_by_itself_rejoins_with_no_help_from_its_bmc(lab):
    booted, acts = boot_id(lab, 1), lab.acts_of("host-1")
    lab("kill", "host-1/system")
    eventually(lambda: boot_id(lab, 1) != booted, "another boot")
    lab.await_state(1, "production")
    await_cordon(lab, 1, None)
    assert lab.acts_of("host-1") == acts
    assert lab.box("host-1").curl(BOOT_SERVER, 80, path="user-data") == "not found\n"


def test_a_node_reaches_its_own_api_server_whatever_its_policy_and_no_other(lab):
    def answers(address):
        return lab.box("host-1").run("curl", "--silent", "--insecure", "--noproxy", "*",
                                     f"https://{address}:6443/livez", check=False).stdout == "ok"

    assert [answers(f"100.127.0.{last}") for last in (5, 3, 7)] == [True, False, False]
    assert not answers("192.168.0.3")
    lab.enforce(policy("closed", "kubernetes", ingress=[], egress=[]))
    try:
        assert not lab.box("host-1").reaches("198.51.100.1")
        assert answers("100.127.0.5")
    finally:
        lab.remove_additions()


def test_s2_a_node_reaches_no_other_port_at_its_api_servers_address(lab):
    host, server, address = lab.box("host-1"), lab.box("cluster-acme"), "100.127.0.5"
    with web_server(server, "private") as port, server.udp_socket() as far, \
            host.udp_socket() as near:
        assert server.curl(address, port)
        assert host.curl(address, 6443), "it answers plain HTTP with an error"
        far.bind((address, 0))
        near.sendto(b"hello", far.getsockname())
        reached = {"TCP": host.curl(address, port, timeout=1),
                   "UDP": select.select([far], [], [], 0)[0]}
    assert not any(reached.values()), reached


def test_a_second_vpc_comes_and_goes_with_no_reboot(lab):
    before = boot_id(lab, 1)
    lab.enforce(vpc("storage", "10.20.0.0/24"), attachment("a", "storage", "machine-1"),
                attachment("b", "storage", "machine-2"))
    lab.box("host-1").await_reach("10.20.0.3")
    lab.remove_vpcs()
    assert boot_id(lab, 1) == before


def test_what_a_cluster_uses_cannot_be_taken_from_it(lab):
    refusal = lab.patch("vpc", "kubernetes", {"vpcPrefixes": []}, check=False)
    assert "a Cluster uses 'pods'" in refusal.stderr
    refusal = lab.kubectl("delete", "vpc", "kubernetes", tenant="globex", check=False)
    assert "Cluster globex is in this VPC" in refusal.stderr
    assert "cannot be changed" in lab.patch("cluster", "acme", {"vpc": "x"}, check=False).stderr


def test_an_endpoint_can_change_only_while_no_machine_uses_it(lab):
    def refusal(name, change='"endpoint": "100.127.0.99:6443"'):
        return lab.kubectl("patch", "cluster", name, "-n", "acme", "--type=merge", "-p",
                           f'{{"spec": {{{change}}}}}', "--dry-run=server", check=False).stderr

    assert "spec.endpoint" in refusal("acme") and "has Machines" in refusal("acme")
    assert "spec.tunnelPort" in refusal("acme", '"tunnelPort": 9')
    lab.apply(manifest("Cluster", "empty", lab.get("cluster", "acme")["spec"] | {
        "kubeconfigSecret": "absent"}))
    try:
        lab.await_reason("cluster", "empty", "Unreachable")
        assert not refusal("empty")
    finally:
        lab.kubectl("delete", "cluster", "empty", "-n", "acme")


def test_network_config_a_dead_data_plane_cordons_the_node_until_it_is_back(lab):
    lab("stop", "dpu-1/dataplane")
    try:
        assert "data plane is down" in await_check(lab, 1, "NetworkConfig", "False")["message"]
        await_cordon(lab, 1, "NetworkConfig")
    finally:
        lab("start", "dpu-1/dataplane")
    await_cordon(lab, 1, None)


def test_a_users_own_cordon_is_left_alone(lab):
    lab.kubectl("cordon", "machine-1", cluster="acme")
    lab.kubectl("label", "node", "machine-1", "node.coreweave.cloud/rack-", cluster="acme")
    eventually(lambda: "node.coreweave.cloud/rack" in node(lab, 1)["metadata"]["labels"], "a label")
    assert node(lab, 1)["spec"]["unschedulable"]
    lab.kubectl("uncordon", "machine-1", cluster="acme")


def test_cluster_membership_a_deleted_node_is_rebooted_into_its_cluster(lab):
    before = boot_id(lab, 1)
    lab.kubectl("delete", "node", "machine-1", cluster="acme")
    assert await_check(lab, 1, "ClusterMembership", "False")["reason"] == "NodeMissing"
    lab.await_state(1, "production")
    assert boot_id(lab, 1) != before and "production-powerreset" in transitions(lab, 1)
    await_cordon(lab, 1, None)


def test_vpc_membership_a_deleted_attachment_is_made_again(lab):
    lab("stop", "dpu-2/operator")  # So that the repair waits for us to see the drift.
    try:
        lab.kubectl("delete", "vpcattachment", "node-machine-2", "--wait=false", tenant="acme")
        assert await_check(lab, 2, "VPCMembership", "False")["reason"] == "NotAttached"
        await_cordon(lab, 2, "VPCMembership")
    finally:
        lab("start", "dpu-2/operator")
    await_cordon(lab, 2, None)
    lab.await_health()
    lab.box("host-1").await_reach(address_of(lab, 2))


def test_dpu_config_is_mended_at_once_where_that_needs_no_restart(lab):
    before = boot_id(lab, 2)
    lab.redfish("dpu-2", "Systems/Bluefield/Oem/Nvidia/Actions/HostRshim.Set", "--json",
                '{"HostRshim": "Enabled"}')
    eventually(lambda: "DPUConfigFailed" in transitions(lab, 2), "the drift to be seen")
    await_check(lab, 2, "DPUConfig", "True")
    assert '"HostRshim":"Disabled"' in lab.redfish("dpu-2", "Systems/Bluefield/Oem/Nvidia")
    assert boot_id(lab, 2) == before


@pytest.mark.full
def test_dpu_firmware_and_config_that_need_a_restart_wait_for_the_job(lab):
    for number in [1, 2]:
        start_job(lab, number)
    flash_by_hand(lab, "dpu-1", "DPU_NIC", "0.5")
    lab.reset("dpu-1", "ForceRestart")
    lab("stop", "mgmt/controller")  # It would put the setting back before the restart.
    try:
        lab.redfish("dpu-2", "Systems/Bluefield/Bios/Settings", "--request", "PATCH", "--json",
                    '{"Attributes": {"HostPrivilegeLevel": "Privileged"}}')
        lab.reset("dpu-2", "ForceRestart")
    finally:
        lab("start", "mgmt/controller")
    assert "DPU_NIC is 0.5, not 1.0" in await_check(lab, 1, "DPUFirmware", "False")["message"]
    assert "HostPrivilegeLevel" in await_check(lab, 2, "DPUConfig", "False")["message"]
    await_cordon(lab, 1, "DPUFirmware,NLCCPendingExitProduction")
    await_cordon(lab, 2, "DPUConfig,NLCCPendingExitProduction")
    for number in [1, 2]:
        assert lab.machine(number)["state"] == "production"
        end_job(lab, number)
    for number in [1, 2]:
        await_cordon(lab, number, None)
    assert '"Version":"1.0"' in lab.redfish("dpu-1", "UpdateService/FirmwareInventory/DPU_NIC")
    assert '"HostPrivilegeLevel":"Restricted"' in lab.redfish("dpu-2", "Systems/Bluefield/Bios")


def test_a_released_machine_has_nothing_of_its_last_tenant(lab):
    lab.await_health()
    vpc_uid = lab.get("vpc", "kubernetes")["metadata"]["uid"]
    authority = lab.exec("host-1", "cat", "/etc/kubernetes/pki/ca.crt").stdout.splitlines()[-3]
    lab.patch("vpc", "kubernetes", {"encryption": "Required"})
    lab.await_reason("vpc", "kubernetes")
    start_job(lab, 1)
    lab.exec("host-1", "sh", "-ec", """
        for place in /run/disk /run /etc /var/tmp; do echo weights-of-acme >$place/secret; done
        ip route add blackhole 203.0.113.77; nft add table inet weights-of-acme""")
    lab.box("host-1").await_reach(address_of(lab, 2))

    def leftovers():
        files = lab.exec("host-1", "sh", "-c", f"""
            grep -slF -e weights-of-acme -e '{authority}' -r /run/disk /run/secret /etc/secret \\
                /var/tmp/secret /etc/kubernetes
            ip route | grep 203.0.113.77; nft list tables | grep acme; true""").stdout
        on_dpu = lab.exec("dpu-1", "grep", "-slF", "-e", "acme/", "-e", vpc_uid, "-r", "/run/disk",
                          "/run/nimbus/boot", check=False).stdout
        flows = json.dumps(lab.dataplane("dpu-1", "flows"))
        return [*files.splitlines(), *on_dpu.splitlines(),
                *(["flows"] if "100.127.0.5" in flows else []),
                *(item["name"] for item in lab.dataplane("dpu-1", "routes")["vpcs"]
                  if item["name"].startswith("acme/")),
                *(item["name"] for item in lab.dataplane("dpu-1")["encryption"]["vpcs"])]

    assert len(leftovers()) >= 11
    acts = len(lab.acts_of("host-1"))
    lab.give("globex/globex")
    assert leftovers() == []
    assert lab.acts_of("host-1")[acts:] == ["power off", "power on", *["restart"] * 3]
    assert node(lab, 1) is None and node(lab, 1, "globex")
    assert job_was_drained(lab, 1)
    lab.patch("vpc", "kubernetes", {"encryption": "None"})
    lab.await_health()
