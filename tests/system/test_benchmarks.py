"""Each scenario runs, briefly, and reports all its cases. No figure is judged here."""

import json
import shutil
from itertools import product
from xml.etree import ElementTree

import pytest

from support import BIN, run

WAYS = ["host-to-fabric", "fabric-to-host"]
ALL = ["nimbus", "ovs-dpdk", *(["vpp"] if shutil.which("vpp") else []), "limit"]
CASES = {
    "lab": product(["up", "node-schedulable", "attachment-ready", "uplink-pause",
                    "dataplane-crash-pause", "bgpd-crash-pause", "idle-cpu",
                    "dataplane-idle-cpu", "dataplane-resident", "rule-enforced",
                    "public-ip-moved"], ["nimbus"]),
    "route": product(WAYS, ALL),
    "firewall": product([f"ipv{v}-1000-flows-{way}" for v in "46" for way in WAYS], ALL),
    "nat": product(WAYS, ALL),
    "balance": product(WAYS, ["nimbus", "firewall"]),
    "connect": [*product(["1000-rules"], ALL), ("10000-rules", "nimbus")],
    "esp": product(["1400-bytes", "1400-bytes-fabric-to-host", "64-bytes"],
                   ["nimbus", "cryptodev", "limit"]),
    "churn": [*product(WAYS, ["nimbus", "quiet"]),
              *product(["route-changes", "rule-changes"], ["nimbus"])],
    "latency": product([f"{way}-{share}" for way in WAYS for share in ["median", "99th"]], ALL),
    "tcp": product(["mtu-9000", "mtu-1500"], ["nimbus", "kernel-offloads", "kernel"]),
    "memory": [("per-connection", "nimbus")],
    "recovery": product(["crash-1000-flows", "upgrade-1000-flows", "upgrade-device"], ["nimbus"]),
    "evpn": [("1000-routes", "nimbus"), *product(["memory-per-route"], ["nimbus", "frr"])],
    "offload": [*product(["long-flows-to-workers", "rules", "connect"], ["nimbus"]),
                ("connect", "off")],
    "peering": product([f"ipv{v}-{way}" for v in "46" for way in WAYS], ["nimbus", "one-vpc"]),
    "flow-logs": [*product(["connect"], ["nimbus", "off"]), ("records-lost", "nimbus")],
    "bandwidth": product([f"{mbps}-mbps-{way}" for mbps in [100, 1000] for way in WAYS],
                         ["nimbus"]),
    "workers": product(["route", "firewall"], ["nimbus", "one-worker"]),
}
# These can be too small for the kernel to count, in so short a run.
MAY_BE_ZERO = {"dataplane-idle-cpu", "per-connection", "memory-per-route", "records-lost"}


@pytest.mark.full
@pytest.mark.parametrize("scenario", CASES)
def test_a_scenario_reports_every_case(scenario, tmp_path):
    plot = tmp_path / "plot.svg"
    results = json.loads(run(BIN / "nimbus-bench", scenario, "--rounds", "1", "--flows", "1000",
                             "--milliseconds", "200", "--plot", plot, "-o", "json").stdout)
    assert [(item["case"], item["contender"]) for item in results] == list(CASES[scenario])
    for item in results:
        assert set(item) == {"scenario", "case", "contender", "unit", "median", "min", "max",
                             "generatorBound"}
        assert item["median"] > 0 or item["case"] in MAY_BE_ZERO, item
    labels = "".join(ElementTree.parse(plot).getroot().itertext())
    assert all(item["case"] in labels for item in results if item["unit"] == "Mpps")
