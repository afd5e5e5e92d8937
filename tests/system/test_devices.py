"""Ports that are a DPDK device and a kernel interface at once, as on a BlueField.

No test has mlx5. DPDK's tap driver stands in for it, with the rig's cables.
"""

import pytest

from rig import in_private_directories
from support import BIN, TIMEOUT, ROOT, run

EXAMPLE = ROOT / "examples" / "bluefield.yaml"


def test_the_example_is_valid():
    run(BIN / "nimbus-dataplane", "--config", EXAMPLE, "--check")


@pytest.mark.parametrize("right, wrong, cause", [
    ("hugepages: true", "hugepages: false", "uplinks[0].device: a PCI device needs `hugepages"),
    ('"0000:03:00.1', '"03:00.1', "uplinks[1].device: write the PCI address in full"),
    ('"0000:03:00.1', '"0000:03:00.0', "uplinks[1].device: is already the device of port p0"),
    (",representor=vf65535", "", "hostPorts[0].device: is already the device of port p0"),
    ("=vf65535", "=vf[0,1]", "hostPorts[0].device: a port is one representor"),
    ("interface: pf1hpf", "", "hostPorts[1]: set interface to the representor's")])
def test_each_slip_in_it_is_refused(tmp_path, right, wrong, cause):
    (tmp_path / "bad.yaml").write_text(EXAMPLE.read_text().replace(right, wrong))
    refusal = run(BIN / "nimbus-dataplane", "-c", tmp_path / "bad.yaml", "--check", check=False)
    assert refusal.returncode == 1 and cause in refusal.stderr


def test_a_driver_that_cannot_share_an_uplink_is_refused(rig):
    rig.config["platform"]["uplinks"][0].update(interface="p0", device="net_null0")
    rig.write_config()
    refusal = rig.dpu.run(*in_private_directories(
        ["/run"], rig.program, "--config", rig.directory / "config.yaml"), check=False)
    assert refusal.returncode == 1
    assert ("cannot share the DPDK device net_null0 with the kernel, as its driver has no flow "
            "isolation") in refusal.stderr


def test_a_driver_does_not_give_carrier_to_a_host_that_is_in_no_vpc(rig):
    rig.dpu.ip("tuntap add spare mode tap multi_queue")
    rig.config["platform"]["hostPorts"].append(
        {"name": "eth1", "interface": "spare", "device": "net_tap0,iface=spare"})
    rig.start()
    assert "spare" not in rig.dpu.ip("link show up")
    assert "pf0hpf" in rig.dpu.ip("link show up")
    rig.process.terminate()  # This driver keeps buffers, which the rig would take for a leak.
    assert rig.process.wait(TIMEOUT) == 0
    rig.process = None
