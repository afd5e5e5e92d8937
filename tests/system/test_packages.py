"""What `make packages` has built, installed in a clean Debian 12."""

import json
import shutil

import pytest
import yaml

from debian_root import DebianRoot
from support import ROOT, echoes, eventually, run, tcp_connection

PACKAGES = ROOT / "build" / "packages"
NATIVE = run("dpkg", "--print-architecture").stdout.strip()
DPU_UNITS = ["nimbus-dataplane", "nimbus-operator", "nimbus-boot", "nimbus-speaker"]
# Nothing listens there, as when the management cluster is down.
KUBECONFIG = {"current-context": "c", "users": [{"name": "u", "user": {"token": "t"}}],
              "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
              "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}
AGENT_STATE = "/var/lib/nimbus-fabric-agent"
SUBNET = """
Hca 1 "manager"
[1] "switch"[1]

Switch 2 "switch"
[1] "manager"[1]
[2] "host"[1]

Hca 1 "host"
[1] "switch"[2]
"""

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    """With only the packages, systemd, and what the first `nimbus lab up` would fetch."""
    root = DebianRoot(tmp_path_factory.mktemp("debian"))
    root.shell(f"""
        apt-get update -qq
        apt-get install -qq --no-install-recommends systemd /mnt/packages/*_{NATIVE}.deb
        PATH=$PATH:/mnt/tools/bin /usr/share/nimbus/scripts/setup-lab /var/lib/nimbus-lab
        """, network=True)
    yield root
    shutil.rmtree(root.path)


def test_the_installed_lab_has_two_hosts_pinging_in_a_vpc(debian):
    shown = debian.shell("""
        ip link set lo up
        nimbus lab up --machines 2
        export KUBECONFIG=$(nimbus lab kubeconfig) PATH=$PATH:/var/lib/nimbus-lab/bin
        kubectl patch machine machine-1 machine-2 --type merge -p '{"spec": {"tenant": "acme"}}'
        kubectl apply -f /usr/share/nimbus/examples/two-tenants.yaml
        kubectl wait vpcattachments --all -n acme --for condition=Ready --timeout 90s
        timeout 90 sh -c 'until nimbus lab exec host-1 -- ping -c 1 -W 1 10.10.0.3
                          do sleep 0.2; done'
        nimbus lab down
        """)
    assert "1 received" in shown


def test_the_fabric_agents_unit_leads_a_stock_opensm_to_safe_settings(debian, rig):
    """Only the adapter is simulated. umad2sim needs a directory that it can write to."""
    (simulator,) = debian.path.glob("usr/lib/*/umad2sim/libumad2sim.so")
    preload = f"LD_PRELOAD=/{simulator.relative_to(debian.path)}"
    debian.shell("apt-get install -qq --no-install-recommends opensm", network=True)
    debian.write("/etc/ibsim.net", SUBNET)
    debian.write("/etc/systemd/system/nimbus-fabric-agent.service.d/ibsim.conf",
                 f"[Service]\nEnvironment={preload}\nWorkingDirectory={AGENT_STATE}\n")
    with debian.booted(rig.dpu) as inside:
        def hazards():
            reply = rig.dpu.run(
                "curl", "--silent", "--fail", "--noproxy", "*", "--cacert", secret / "pinned.crt",
                "--header", f"Authorization: Bearer {(secret / 'token').read_text()}",
                "https://127.0.0.1:8147/v1/subnet", check=False).stdout
            subnet = json.loads(reply or "{}")
            return subnet.get("settled") and ["".join(subnet.get("hazards", []))]

        inside("systemd-run", "nimbus-emulator", "infiniband", "--topology", "/etc/ibsim.net")
        eventually(lambda: not inside("test", "-S", "/run/ibsim.sock", check=False).returncode,
                   "ibsim")
        inside("systemd-run", "--setenv", preload, "--working-directory=/run",
               "--property=KillSignal=KILL", "/usr/sbin/opensm")  # It hangs if ibsim ends first.
        debian.write("/etc/default/nimbus-fabric-agent", 'OPTIONS="--address 127.0.0.1:8147"\n')
        inside("systemctl", "start", "nimbus-fabric-agent")
        secret = debian.path / AGENT_STATE[1:] / "secret"
        eventually((secret / "token").exists, "the agent's token")
        [said] = eventually(hazards, "the first reading")
        assert all(words in said for words in ["set m_key ", "set sa_key ", "ALL=limited"])

        debian.write("/etc/opensm/opensm.conf",
                     "m_key 0x1234\nsa_key 0x2345\nsm_key 0x3456\nm_key_protection_level 2\n")
        debian.write("/etc/opensm/partitions.conf", "Default=0x7fff : ALL=limited, SELF=full ;\n")
        eventually(lambda: hazards() == [""], "the fabric to be safe")
        inside("systemd-analyze", "security", "--threshold=35", "nimbus-fabric-agent")


def configure(debian, rig):
    platform = rig.config["platform"]
    platform.update(stateDirectory="/var/lib/nimbus", flowFile="/run/nimbus/flows", flows=4096,
                    tuningFile="/etc/nimbus/tuning.json")
    del platform["controlSocket"]
    rig.config["network"]["evpn"] = {"asn": 4200000001, "routeTargetAsn": 65000}
    debian.write("/etc/nimbus/dataplane.yaml", yaml.dump(rig.config))
    for name in ["kubeconfig", "controller.kubeconfig"]:
        debian.write(f"/etc/nimbus/{name}", yaml.dump(KUBECONFIG)).chmod(0o600)
    debian.write("/etc/default/nimbus-operator",
                 "OPTIONS=--dpu d --kubeconfig /etc/nimbus/kubeconfig --uplink p0\n")
    debian.shell("sed -i 's/^bgpd=no/bgpd=yes/; s/^bfdd=no/bfdd=yes/' /etc/frr/daemons")


def test_the_hardened_units_work_and_a_package_upgrade_keeps_a_connection(debian, rig):
    configure(debian, rig)
    with debian.booted(rig.dpu) as inside:
        def status():
            done = inside("nimbus", "dataplane", "status", "-o", "json", check=False)
            return json.loads(done.stdout or "{}")

        def main_processes():
            shown = inside("systemctl", "show", "--value", "-p", "MainPID", *DPU_UNITS)
            return shown.stdout.split()

        # That takes the operator's having configured FRR.
        eventually(lambda: status().get("evpn", {}).get("established"), "the session with FRR")
        eventually(lambda: "nimbus_controller_leader 0" in rig.dpu.curl(
            "127.0.0.1", 9463, path="metrics"), "the controller")
        rig.address_host()
        before, processes = status(), main_processes()
        assert "serving" in inside("journalctl", "-u", "nimbus-boot").stdout
        for unit in [*DPU_UNITS, "nimbus-controller"]:
            inside("systemd-analyze", "security", "--threshold=35", unit)

        with tcp_connection(rig.host, rig.peer, "10.10.0.3") as connection:
            said = inside("sh", "-c", f"dpkg -i /mnt/packages/nimbus-dpu_*_{NATIVE}.deb").stdout
            assert "upgraded, with a pause of" in said
            echoes(*connection)
            assert status()["run"] == before["run"] and status()["process"] != before["process"]
            kept = [unit for unit, old, new in zip(DPU_UNITS, processes, main_processes())
                    if old == new]
            assert kept == ["nimbus-dataplane"]

            inside("systemctl", "kill", "--signal=KILL", "nimbus-dataplane")
            eventually(lambda: status().get("run") not in [None, before["run"]], "a restart")
            echoes(*connection)

        inside("dpkg", "--purge", "nimbus-lab", "nimbus-dpu")
        assert main_processes() == ["0"] * len(DPU_UNITS)
        assert not list(debian.path.glob("etc/systemd/system/*/nimbus-dataplane.service"))
        assert (debian.path / "var/lib/nimbus").exists()


def test_the_arm64_packages_hold_programs_that_run(tmp_path):
    for name in ["cli", "dpu"]:
        package = next(PACKAGES.glob(f"nimbus-{name}_*_arm64.deb"))
        run("dpkg", "--extract", package, tmp_path)
    needs = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "librte-eal23" in needs and "librte-net-mlx5-23" in needs
    assert "libssl3" in needs and "ipsec-mb" not in needs
    version = run("dpkg-deb", "--field", package, "Version").stdout
    emulate = ["qemu-aarch64", "-L", ROOT / "build/tools/arm64"]
    for program in ["nimbus", *DPU_UNITS]:
        assert (run(*emulate, tmp_path / "usr/bin" / program, "--version").stdout
                == f"{program} {version}")
    run(*emulate, tmp_path / "usr/bin/nimbus-dataplane", "--check", "--config",
        tmp_path / "usr/share/nimbus/examples/bluefield.yaml")


def test_cmake_installs_under_any_prefix(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path)
    unit = (tmp_path / "lib/systemd/system/nimbus-dataplane.service").read_text()
    assert f"ExecStart={tmp_path}/bin/nimbus-dataplane " in unit
    assert "Usage:" in run(tmp_path / "bin/nimbus", "lab", "--help").stdout
    assert not [path for path in tmp_path.glob("**/*") if path.is_symlink()]
