"""The source follows DPDK's LTS releases: Debian 13 has DPDK 24.11, and gcc 14."""

import re
import shutil

import pytest

from debian_root import DebianRoot
from support import ROOT, echoes, tcp_connection

pytestmark = pytest.mark.full


@pytest.fixture
def trixie(tmp_path_factory):
    root = DebianRoot(tmp_path_factory.mktemp("trixie"), "trixie")
    shutil.copytree(ROOT, root.path / "nimbus", ignore=shutil.ignore_patterns("build", ".git"))
    libraries = re.search(r"libraries=\((.*?)\)", (ROOT / "scripts" / "setup").read_text(), re.S)[1]
    root.shell(f"""apt-get update -qq
        apt-get install -qq --no-install-recommends cmake g++ mold ninja-build pkgconf \\
          python3-yaml {" ".join(libraries.split())}""", network=True)
    yield root
    shutil.rmtree(root.path)


def test_h20_a_dpus_programs_build_there_and_forward(patient, trixie, rig):
    assert trixie.shell("pkgconf --modversion libdpdk").startswith("24.11")
    trixie.shell("""cd /nimbus && cmake --preset release
        cmake --build build -j "$(nproc)" --target nimbus-boot nimbus-dataplane \\
          nimbus-operator nimbus-speaker""")
    rig.program = rig.directory / "in-trixie"
    rig.program.write_text(f"""#!/bin/sh -e
        for shared in /dev /proc /run /sys {rig.directory}; do
          mount --rbind --mkdir $shared {trixie.path}$shared
        done
        exec chroot {trixie.path} /nimbus/build/bin/nimbus-dataplane "$@"
        """)
    rig.program.chmod(0o755)
    rig.start()
    rig.address_host()
    for address in ["10.10.0.3", "fd00:10::3"]:
        with tcp_connection(rig.host, rig.peer, address) as (near, far):
            echoes(near, far, b"x" * 20_000)
