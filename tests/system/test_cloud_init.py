"""The real cloud-init, as Debian 12 and Debian 13 have it, reads what a DPU serves a host."""

import json
import sys

import pytest

from lab import attachment, vpc
from support import ROOT, eventually

USER_DATA = "#cloud-config\nruncmd: [date]\n"
# As the two stages of a boot look for a source: first with no network, and then with it.
FIND_SEED = """
import json, sys
from cloudinit import helpers, sources
from cloudinit.net import cmdline

paths = helpers.Paths({"cloud_dir": sys.argv[1], "run_dir": sys.argv[1]})
settings = {"datasource": {"NoCloud": {"fs_label": None}}}
for needs in [[sources.DEP_FILESYSTEM], [sources.DEP_FILESYSTEM, sources.DEP_NETWORK]]:
    for kind in sources.list_sources(["NoCloud"], needs, ["cloudinit.sources"]):
        source = kind(settings, None, paths)
        if source._get_data():
            found = source.userdata_raw
print(json.dumps([found if isinstance(found, str) else found.decode(),
                  cmdline.read_kernel_cmdline_config()]))
"""


@pytest.fixture(scope="module")
def booted(lab):
    """host-1 is in an IPv4 VPC, and host-2 in an IPv6 one."""
    lab.give("acme", "acme", "acme", "acme")
    manifests = [vpc("four", "10.10.0.0/24"), vpc("six", "fd00:6::/56"),
                 attachment("a", "four", "machine-1"), attachment("b", "six", "machine-2")]
    for item in manifests[2:]:
        item["spec"]["userData"] = USER_DATA
    lab.enforce(*manifests)
    yield lab
    lab.clear()


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
@pytest.mark.parametrize("number, server", [(1, "169.254.69.80"), (2, "fd6e:696d:6275::80")],
                         ids=["h1-ipv4", "h18-ipv6"])
def test_it_finds_its_seed_and_its_interfaces(booted, tmp_path, release, number, server):
    host = booted.box(f"host-{number}")
    # The host may still be booting, and then a request goes unanswered.
    config = eventually(lambda: "linux" in (text := host.curl(server, 80, 1, "grub/grub.cfg"))
                        and text, "GRUB's config")
    line = next(line for line in config.splitlines() if line.startswith("if linux"))
    modules = f"{ROOT}/build/tools/cloud-init-{release}/usr/lib/python3/dist-packages"
    user_data, network = json.loads(host.run(sys.executable, "-B", "-c", FIND_SEED, tmp_path, env={
        "PATH": "/usr/sbin:/usr/bin", "DEBUG_PROC_CMDLINE": " ".join(line.split("'")[1::2]),
        "PYTHONPATH": modules}).stdout)
    assert user_data == USER_DATA
    assert [(item["match"]["macaddress"], item["optional"])
            for item in network["ethernets"].values()] == [
        (host.mac(f"eth{port}"), port > 0) for port in range(4)]
