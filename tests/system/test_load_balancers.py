"""Load balancers, with real kubelets, kube-proxy and Pods. The tests share one pool.

    clients ─ internet ─ edge ─ tor-1, tor-2 ─ dpu-N ═ host-N ─ Pods
             198.51.100.1
"""

import contextlib
import datetime
import os
import socket
import time

import pytest

from balanced import Load, ask, call, connect, server_spec
from lab import allow, attachment, policy, vpc
from nodes import fault, node
from pools import PUBLIC, Acme, holders, node_pool, service
from support import Network, eventually, frames_until, longer_timeout, web_server

CLIENTS = [f"198.51.100.{n}" for n in range(130, 154)]
OFFICE = "198.51.100.128/25"
LOCAL = {"externalTrafficPolicy": "Local"}


class Site(Acme):
    """Each Node has a Pod with the labels app=site and node=N."""

    def resize(self, count):
        self.apply(node_pool(targetNodes=count, lifecycle={"scaleDownStrategy": "PreferIdle"}))
        self.nodes = self.await_nodes(count)
        self.start_pods({f"site-{n}": (n, {"app": "site", "node": str(n)}) for n in self.nodes})
        return self.nodes

    def start_pods(self, pods, **options):
        self.apply(*({"apiVersion": "v1", "kind": "Pod",
                      "metadata": {"name": name, "labels": labels},
                      "spec": server_spec(nodeName=f"machine-{number}", **options)}
                     for name, (number, labels) in pods.items()))
        self.kubectl("wait", "pod", *pods, "--for=condition=Ready", "--timeout=90s")

    def expose(self, name, annotations=PUBLIC, on=None, **spec):
        """Returns its address, once the Nodes `on` have it and every kube-proxy serves it."""
        self.apply(service(name, annotations, **spec))
        address = self.await_address(name)
        self.await_holders(address, on or self.nodes)
        for number in self.nodes:
            eventually(lambda: f"{address} . tcp . 80 : goto external" in (rules := self.lab.exec(
                f"host-{number}", "/usr/sbin/nft", "list table ip kube-proxy", check=False).stdout)
                and f"/{name}/tcp/__" in rules, "kube-proxy to serve it")
        return address

    def await_holders(self, address, active, draining=()):
        eventually(lambda: holders(self.lab, address) == (set(active), set(draining)),
                   f"{active} to take new connections, and {draining} to drain")
        eventually(lambda: all(dpu["status"]["appliedGeneration"] == dpu["metadata"]["generation"]
                               for dpu in self.lab.get("dpus")["items"]), "DPUs to follow")

    def in_pod(self, number, script):
        return self.kubectl("exec", f"site-{number}", "--", "/usr/bin/python3", "-c",
                            "from socket import *\n" + script, check=False).stdout

    def own_addresses(self, number):
        """Those from which kube-proxy sends a connection on: to another Node, and to a Pod."""
        found = node(self.lab, number)
        block = found["spec"]["podCIDR"].partition("/")[0]
        prefix, _, last = block.rpartition(".")
        return found["status"]["addresses"][0]["address"], f"{prefix}.{int(last) + 1}"


@pytest.fixture(scope="module")
def pool(lab):
    lab.give(None, None, None, None)
    cluster = Site(lab)
    yield cluster
    cluster.clear()


@pytest.fixture
def site(pool):
    """With two Nodes."""
    if len(getattr(pool, "nodes", [])) != 2:
        pool.resize(2)
    yield pool
    pool.kubectl("delete", "services", "--field-selector=metadata.name!=kubernetes")


@pytest.fixture(scope="module")
def internet(lab):
    return lab.box("internet")


@pytest.fixture(scope="module")
def office(internet):
    """Has the addresses CLIENTS, and an MTU of 1,500; but the way to it has one of 1,300."""
    network = Network.new()
    internet.ip(f"link add office type veth peer eth0 netns {network.path}",
                "address add 198.51.100.129/25 dev office noprefixroute", "link set office up",
                f"route add {OFFICE} dev office mtu lock 1300")
    network.ip("link set eth0 up", *(f"address add {client}/25 dev eth0" for client in CLIENTS),
               "route add default via 198.51.100.129")
    yield network
    internet.ip("link delete office")
    os.close(network.fd)


def await_spread(network, address, nodes):
    """Until 30 calls in a row are answered, by Pods on all of those Nodes and on no other."""
    def is_spread():
        answered = set()
        for _ in range(30):
            if not (answer := call(network, address, timeout=1)):
                return False
            answered.add(answer.node)
        return answered == set(nodes)
    eventually(is_spread, f"the Pods on {nodes} to answer")


@contextlib.contextmanager
def connections(network, address, count):
    """Yields each, with its first answer."""
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(connect(network, address, timeout=20)) for _ in range(count)]
        yield [(connection, ask(connection)) for connection in opened]


def assert_unbroken(opened):
    assert [ask(connection) for connection, _ in opened] == [first for _, first in opened]


@pytest.mark.slow
def test_lb1_clients_behind_a_small_mtu_get_all_of_a_large_answer(site, office):
    address = site.expose("mtu", **LOCAL)
    await_spread(office, address, site.nodes)
    for client in CLIENTS:
        with connect(office, address, client, timeout=20) as connection:
            connection.sendall(b"large\n")
            assert len(connection.makefile("rb").readline()) == 100_001


@pytest.mark.slow
def test_lb4_connections_last_while_a_deleted_pod_serves(site, internet):
    first, second = site.nodes
    site.start_pods({"slow": (first, {"slow": "yes"})}, lingers=120)
    site.kubectl("label", "pod", f"site-{second}", "slow=yes")
    address = site.expose("slow", selector={"slow": "yes"}, **LOCAL)
    await_spread(internet, address, site.nodes)
    with connections(internet, address, 30) as opened:
        assert {answer.pod for _, answer in opened} == {"slow", f"site-{second}"}
        site.kubectl("delete", "pod", "slow", "--wait=false")
        site.await_holders(address, [second], draining=[first])
        await_spread(internet, address, [second])
        assert_unbroken(opened)
        next(connection for connection, answer in opened if answer.pod == "slow").send(b"exit\n")
    site.await_holders(address, [second])


@pytest.mark.slow
def test_lb5_a_client_with_affinity_keeps_to_one_pod(site, office):
    address = site.expose("sticky", sessionAffinity="ClientIP", **LOCAL)

    def pods_of(client, calls):
        return {(answer := call(office, address, source=client)) and answer.pod
                for _ in range(calls)}

    pods = {f"site-{number}" for number in site.nodes}
    eventually(lambda: set().union(*(pods_of(client, 1) for client in CLIENTS)) == pods,
               "clients to be spread over both Pods")
    for client in CLIENTS[:4]:
        assert pods_of(client, 20) in [{pod} for pod in pods]


@pytest.mark.slow
def test_lb6_a_service_without_a_selector_goes_by_its_endpoint_slice(site, internet):
    chosen = site.nodes[1]
    site.apply({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
                "metadata": {"name": "manual", "labels": {"kubernetes.io/service-name": "manual"}},
                "addressType": "IPv4", "ports": [{"name": "", "port": 8080}],
                "endpoints": [{"addresses": [site.get("pod", f"site-{chosen}")["status"]["podIP"]],
                               "nodeName": f"machine-{chosen}"}]})
    address = site.expose("manual", on=[chosen], selector=None, **LOCAL)
    await_spread(internet, address, [chosen])
    site.await_condition("service", "manual", "nimbus.dev/Configured", "Configured")
    assert site.get("service", "manual")["status"]["loadBalancer"]["ingress"] == [
        {"ip": address, "ipMode": "VIP", "ports": [{"port": 80, "protocol": "TCP"}]}]

    site.kubectl("delete", "endpointslice", "manual")
    site.await_condition("service", "manual", "nimbus.dev/Configured", "NoNodes")
    site.kubectl("patch", "service", "manual", "-p", '{"spec": {"type": "ClusterIP"}}')
    eventually(lambda: site.get("service", "manual")["status"] == {"loadBalancer": {}},
               "its address and conditions to go")


@pytest.mark.slow
def test_lb7_a_datagram_to_a_port_that_the_service_lacks_does_not_loop(lab, site):
    address = site.expose("private", annotations={})
    first = site.nodes[0]

    def drops():
        return sum(sum(port["drops"].values()) for number in site.nodes
                   for port in lab.dataplane(f"dpu-{number}")["ports"])

    with lab.box(f"host-{first}").tap("eth0") as tap:
        before = drops()
        site.in_pod(first, f"socket(type=SOCK_DGRAM).sendto(b'stray datagram', ('{address}', 81))")
        eventually(lambda: drops() > before, "it to be dropped")
        site.in_pod(first, "socket(type=SOCK_DGRAM).sendto(b'the marker', ('198.51.100.1', 9))")
        assert sum(b"stray datagram" in frame for frame in frames_until(tap, b"the marker")) == 1


@pytest.mark.slow
def test_lb8_the_dpu_admits_only_the_ports_and_sources_of_the_service(lab, site, internet, office):
    ranges = {"service.beta.kubernetes.io/load-balancer-source-ranges": f" {CLIENTS[0]}/25, ::/0"}
    address = site.expose("guarded", {**PUBLIC, **ranges}, **LOCAL)
    await_spread(office, address, site.nodes)
    hosts = [lab.box(f"host-{number}") for number in site.nodes]
    with contextlib.ExitStack() as stack:
        taps = [stack.enter_context(host.tap("eth0")) for host in hosts]
        assert not call(internet, address, timeout=1)
        for port in [22, 10250]:
            assert not call(office, address, timeout=1, source=CLIENTS[1], port=port)
        for host, tap in zip(hosts, taps):
            with host.udp_socket() as marker:
                marker.sendto(b"the marker", ("198.51.100.1", 9))
            refused = [socket.inet_aton(source) + socket.inet_aton(address)
                       for source in ["198.51.100.1", CLIENTS[1]]]
            assert not [frame for frame in frames_until(tap, b"the marker")
                        if frame[26:34] in refused]

    def verdict(source, port):
        return lab.trace("acme", f"node-machine-{site.nodes[0]}", "--inbound", "--from", source,
                         "--to", address, "--tcp", port)["verdict"]

    assert verdict(CLIENTS[0], 80) == "delivered"
    assert "delivered" not in [verdict("198.51.100.1", 80), verdict(CLIENTS[0], 22)]


@pytest.mark.slow
def test_lb9_a_policy_need_only_allow_the_clients_on_the_services_port(lab, site, internet, office):
    first, second = site.nodes
    address = site.expose("hop", selector={"node": str(second)})
    try:
        lab.enforce(policy("office", "kubernetes", ingress=[allow(80, **{"from": [OFFICE]})]))
        await_spread(office, address, [second])
        assert site.own_addresses(first)[0] in {call(office, address).peer for _ in range(30)}
        assert not call(internet, address, timeout=1)
    finally:
        lab.remove_additions()


@pytest.mark.slow
def test_lb10_a_pod_calls_a_local_service_from_a_node_that_has_none_of_its_pods(site):
    first, second = site.nodes
    address = site.expose("elsewhere", on=[second], selector={"node": str(second)}, **LOCAL)
    assert site.in_pod(first, f"""
connection = create_connection(('{address}', 80), 20)
connection.send(b'who\\n')
print(connection.makefile().readline())""").startswith(f"site-{second} ")


@pytest.mark.slow
def test_n2_a_pod_calls_a_host_of_its_nodes_second_vpc(lab, site):
    first, second = site.nodes
    lab.enforce(vpc("storage", "10.50.0.0/24"), attachment("a", "storage", f"machine-{first}"),
                attachment("b", "storage", f"machine-{second}"))
    try:
        near, far = (lab.get("vpcattachment", name)["status"]["addresses"][0] for name in "ab")
        lab.box(f"host-{first}").await_reach(far, "-I", "eth1")

        def seen_at(address):
            with web_server(lab.box(f"host-{second}"), "host") as port:
                return site.in_pod(first, f"""
connection = create_connection(('{address}', {port}), 20)
connection.send(b'GET / HTTP/1.0\\r\\n\\r\\n')
print(connection.makefile().read())""").split()[-1:]

        assert seen_at(far) == [near]
        own = site.get("pod", f"site-{first}")["status"]["podIP"]
        assert seen_at(site.own_addresses(second)[0]) == [own]
    finally:
        lab.remove_vpcs()


@pytest.mark.full
def test_lb2_no_connection_breaks_when_a_node_joins(site, internet):
    address = site.expose("growing")
    await_spread(internet, address, site.nodes)
    with connections(internet, address, 120) as opened:
        before = set(site.nodes)
        (third,) = set(site.resize(3)) - before
        site.await_holders(address, site.nodes)
        its_own = site.own_addresses(third)
        eventually(lambda: (answer := call(internet, address)) and answer.peer in its_own,
                   "a connection to come in by the new Node")
        assert_unbroken(opened)


@pytest.mark.full
def test_lb3_a_cordoned_node_keeps_its_connections_and_a_dead_one_loses_only_its_own(
        lab, site, internet):
    faulty, *others = site.resize(3)
    address = site.expose("faulty", **LOCAL)
    await_spread(internet, address, site.nodes)
    with connections(internet, address, 90) as opened, fault(lab, faulty, "NeedsTriage"):
        site.await_holders(address, others, draining=[faulty])
        await_spread(internet, address, others)
        assert_unbroken(opened)

        # A lab host shares its kernel, which would close its connections as the power went.
        lab.box(f"host-{faulty}").ip("link set eth0 down")
        lab.reset(f"host-{faulty}", "ForceOff")
        site.await_holders(address, others)
        assert_unbroken([pair for pair in opened if pair[1].node != faulty])
        lost = [connection for connection, answer in opened if answer.node == faulty]
        assert lost
        for connection in lost:
            with pytest.raises(ConnectionResetError):
                ask(connection)
    site.clear()
    site.nodes = []


def switched_off(lab, number):
    """When its BMC last cut the power."""
    lines = lab("logs", f"bmc/host-{number}").stdout.splitlines()
    last = [line for line in lines if line.endswith("power off")][-1]
    return datetime.datetime.fromisoformat(last.split()[0]).timestamp()


@pytest.mark.full
@pytest.mark.parametrize("traffic_policy", ["Cluster", "Local"])
def test_a_service_under_load_outlives_a_rollout_a_resized_pool_and_an_upgrade(
        lab, site, internet, traffic_policy):
    def scale(replicas):
        site.kubectl("scale", "deployment/busy", f"--replicas={replicas}")
        site.kubectl("rollout", "status", "deployment/busy", "--timeout=280s")
        eventually(lambda: len(site.kubectl("get", "pods", "-l", "app=busy", "-o", "name")
                               .stdout.split()) == replicas, "its old Pods to end")

    labels = {"app": "busy"}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname",
              "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor",
              "labelSelector": {"matchLabels": labels}, "matchLabelKeys": ["pod-template-hash"]}
    site.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "busy"},
                "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {
                    "metadata": {"labels": labels},
                    "spec": server_spec(lingers=10, topologySpreadConstraints=[spread])}}})
    scale(2)
    address = site.expose("busy", selector=labels, externalTrafficPolicy=traffic_policy)
    await_spread(internet, address, site.nodes)

    began = time.monotonic()
    with longer_timeout(300), Load(internet, address, 1000, 200).running() as load:
        four = site.resize(4)
        scale(4)
        site.await_holders(address, four)
        entries = {own: number for number in four for own in site.own_addresses(number)}
        # The connections that the rollout ends are opened again, over all four Nodes.
        site.kubectl("rollout", "restart", "deployment/busy")
        scale(4)
        load.await_connections()
        assert {answer.node for answer in list(load.open.values())} == set(four)
        lab.run("nimbus", "upgrade", "--all")
        gone = set(four) - set(site.resize(2))
        scale(2)
        site.await_holders(address, site.nodes)
        load.await_connections()
    elapsed = time.monotonic() - began
    site.kubectl("delete", "deployment", "busy", "--cascade=foreground")

    print(f"in {elapsed:.0f} s: {load.answered} requests answered, {len(load.failures)} failed; "
          f"{load.ended} connections ended with their Pods, {len(load.breaks)} broke")
    assert not load.failures
    assert load.answered > 0.9 * 200 * elapsed and load.ended >= 1000
    off = {number: switched_off(lab, number) for number in gone if traffic_policy == "Cluster"}
    assert not [(when, answer, error) for when, answer, error in load.breaks
                if when < off.get(entries.get(answer.peer), float("inf"))]
