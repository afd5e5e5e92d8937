"""An uplink that rte_flow shares between the data plane and the kernel. The driver is DPDK's tap,
which needs tc filters that this machine's kernel may lack, so the DPU is in QEMU.

    host 10.10.0.1 ═ eth1 ═ DPU 198.51.100.1 ─ eth0 ─ peer 10.10.0.3
                            VTEP 192.0.2.1            VTEP 192.0.2.2
"""

import json

import pytest

from support import BIN, echoes, eventually, tcp_connection
from vm import booted

pytestmark = pytest.mark.slow
BFD, ESP = 3784, 4500


def test_the_workers_get_the_tunnels_and_the_kernel_the_rest(rig):
    rig.config["platform"].update(
        workers=1, flows=4096, controlSocket="/run/control",
        uplinks=[{"name": "p0", "interface": "eth0", "device": "net_tap0,remote=eth0"}],
        hostPorts=[{"name": "eth0", "interface": "eth1"}])
    rig.write_config()
    # Its solicitations come from a link-local address, and would be counted as drops.
    rig.peer.run("tee", "/proc/sys/net/ipv6/conf/blue/router_solicitations", input="0")

    def uplink():
        status = dpu.run(BIN / "nimbus", "dataplane", "status", "--socket=/run/control", "-ojson")
        return json.loads(status)["ports"][0]

    with booted(rig.directory, (rig.dpu, "to-p0"), (rig.dpu, "to-pf0hpf")) as dpu:
        rig.dpu.ip("address flush dev p0")
        for port in ["p0", "pf0hpf"]:
            rig.dpu.ip(f"link add by-{port} up type bridge", f"link set {port} master by-{port} up",
                       f"link set to-{port} master by-{port} up")
        dpu.run("sh", "-ec", f"""
            modprobe tun
            ip link set eth0 up
            ip address add 198.51.100.1/24 dev eth0
            ip route add 192.0.2.2 via 198.51.100.2
            {rig.program} --config {rig.directory}/config.yaml >/run/log 2>&1 &
            until grep -q 'in force' /run/log; do
              kill -0 $! || {{ cat /run/log; wait $!; exit 1; }}
              sleep 1
            done""")
        rig.address_host()
        with tcp_connection(rig.host, rig.peer, "10.10.0.3") as ends:
            echoes(*ends)

        rig.peer.ip("neighbour flush dev uplink")
        rig.peer.await_reach("198.51.100.1")
        with rig.peer.udp_socket() as bfd, rig.peer.udp_socket() as esp:
            bfd.connect(("198.51.100.1", BFD))
            bfd.send(b"for the kernel")
            with pytest.raises(ConnectionRefusedError):
                bfd.recv(1)
            esp.sendto(b"for the workers", ("198.51.100.1", ESP))
        eventually(lambda: uplink()["drops"]["not_for_vtep"] > 0, "the second datagram")
        assert {reason: count for reason, count in uplink()["drops"].items() if count} == {
            "not_for_vtep": 1}
