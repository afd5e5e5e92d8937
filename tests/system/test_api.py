"""What the real API server refuses, and whom."""

import json

import pytest
import yaml

from lab import allow, attachment, manifest, policy, primary, vpc
from support import DEPLOY, eventually

NODES = primary("10.0.0.0/24")
IDENTITY = "/run/disk/etc/nimbus/identity/identity.pem"
DRY_RUN = ["--dry-run=server"]


def hosts(*more):
    return {"hostPrefixes": [NODES, *more]}


def block(kind, *prefixes, name="more", **ipam):
    return {"name": name, "type": kind, "prefixes": list(prefixes),
            **({"ipam": ipam} if ipam else {})}


def named(*values, **more):
    return {"vpcPrefixes": [{"name": f"p {n}", "value": value, **more}
                            for n, value in enumerate(values)]}


BAD_VPCS = [
    ({"zone": None}, "spec.zone", "Required"),
    ({"encryption": "Prefer"}, "spec.encryption", "Required"),
    ({"zone": "a zone"}, "spec.zone", "use letters"),
    (named("10.0.0.0"), "spec.vpcPrefixes[0].value", "write one such as"),
    (named("10.0.0.1/24"), "spec.vpcPrefixes[0].value", "host bits"),
    (named("100.100.0.0/16"), "spec.vpcPrefixes[0].value", "100.64.0.0/10 is reserved"),
    (named("100.0.0.0/8"), "spec.vpcPrefixes[0].value", "100.64.0.0/10 is reserved"),
    *((named(value), "spec.vpcPrefixes[0].value", "choose a unicast one") for value in
      ["127.0.0.0/24", "169.254.1.0/24", "224.0.0.0/8", "fe80::/64", "ff02::/16", "::/0"]),
    (named("10.1.0.0/16", "10.1.2.0/24"), "spec.vpcPrefixes", "overlap"),
    (named(*(f"10.{n}.0.0/16" for n in range(65))), "spec.vpcPrefixes", "at most 64"),
    (named("10.1.0.0/16", name="x" * 31), "spec.vpcPrefixes[0].name", "30"),
    (named("10.1.0.0/16", "10.2.0.0/16", name="same"), "spec.vpcPrefixes[1]", "Duplicate"),
    (named("10.1.0.0/16", type="OTHER"), "spec.vpcPrefixes[0].type", "LOAD_BALANCER"),
    ({**hosts(), **named("10.0.0.0/8")}, "spec.vpcPrefixes", "overlaps one in hostPrefixes"),
    ({**hosts(), **named("10.1.0.0/16", name="nodes")}, "spec.vpcPrefixes", "give each prefix"),
    ({**hosts(), "hostPrefix": "10.1.0.0/24"}, "spec.hostPrefix", "excludes hostPrefixes"),
    ({"hostPrefix": "fd00::/56"}, "spec.hostPrefix", "must be IPv4"),
    ({"hostPrefix": "10.0.0.0/24", **named("10.0.0.0/25")}, "spec.vpcPrefixes", "overlaps"),
    ({"hostPrefixes": [block("ROUTED", "10.1.0.0/16")]}, "spec.hostPrefixes", "exactly one"),
    (hosts(block("PRIMARY", "fd00::/56")), "spec.hostPrefixes", "exactly one"),
    (hosts(block("ROUTED", "10.0.0.0/16")), "spec.hostPrefixes", "overlap"),
    (hosts(block("ROUTED", "10.1.0.0/16", name="nodes")), "spec.hostPrefixes", "same name"),
    (hosts(block("ROUTED", "10.1.0.0/16", "10.1.0.0/16")), "hostPrefixes[1].prefixes", "overlap"),
    (hosts(block("ROUTED", "10.1.0.0/16", "fd00::/48")), "hostPrefixes[1].prefixes", "each family"),
    (hosts(block("ROUTED", "10.1.0.0/16", prefixLength=8)), "[1].ipam.prefixLength", "must fit"),
    (hosts(block("ATTACHED", "10.1.0.0/16", prefixLength=32)), "[1].ipam.prefixLength", "two"),
    (hosts(block("ROUTED", "10.1.0.0/16", gatewayAddressPolicy="LAST_IP")),
     "[1].ipam.prefixLength", "Required"),
    (hosts(block("ATTACHED", "10.1.0.0/16", prefixLength=24, gatewayAddressPolicy="EUI64")),
     "[1].ipam.gatewayAddressPolicy", "needs IPv6"),
    ({"hostPrefixes": [block("PRIMARY", "10.1.0.0/16", prefixLength=31)]}, "[0].ipam", "remove it"),
    ({"hostPrefixes": [primary("10.0.0.1/32")]}, "hostPrefixes[0].prefixes", "too small"),
    ({"dhcp": {"dns": {"servers": ["dns.example"]}}}, "spec.dhcp.dns.servers[0]", "not an IP"),
    ({"dhcp": {"dns": {"searchDomains": ["a\nb"]}}}, "searchDomains[0]", "not a domain"),
]


@pytest.mark.parametrize("spec, field, remedy", BAD_VPCS)
def test_a_bad_vpc_is_refused_with_its_field_and_remedy(lab, spec, field, remedy):
    refusal = lab.apply(vpc("bad", **spec), flags=DRY_RUN, check=False)
    assert refusal.returncode != 0
    assert field in refusal.stderr and remedy in refusal.stderr


def test_a_vpcs_name_is_at_most_30_characters(lab):
    lab.apply(vpc("x" * 30), flags=DRY_RUN)
    assert "metadata.name" in lab.apply(vpc("x" * 31), flags=DRY_RUN, check=False).stderr


def test_the_largest_vpc_is_accepted_and_works(empty_lab):
    more = [block("ROUTED", *(f"fd00:{n}:{m}::/48" for m in range(4)), name=f"r{n}",
                  prefixLength=64, gatewayAddressPolicy="FIRST_IP") for n in range(1, 16)]
    largest = vpc("largest", **hosts(*more), **named(*(f"172.16.{n}.0/24" for n in range(64))))
    empty_lab.apply(vpc("first", "192.168.0.0/24"), attachment("a", "first", "machine-1"),
                    largest, attachment("b", "largest", "machine-1"))
    empty_lab.await_reason("vpcattachment", "b")
    eventually(lambda: "172.16.63.0/24" in empty_lab.box("host-1").ip("route show"), "its routes")


def test_only_some_changes_to_a_vpc_are_allowed(empty_lab):
    lab = empty_lab
    routed, attached = block("ROUTED", "10.1.0.0/16"), block("ATTACHED", "10.2.0.0/16", name="l2")
    lab.apply(vpc("v", **hosts(routed), **named("10.8.0.0/16", type="POD")),
              vpc("old", hostPrefix="10.0.0.0/24"), vpc("plain"))
    for name, change, field in [
            ("v", {"zone": "OTHER"}, "spec.zone"),
            ("v", hosts(), "spec.hostPrefixes"),
            ("v", {"hostPrefixes": [routed, NODES]}, "spec.hostPrefixes"),
            ("v", hosts(block("ROUTED", "10.3.0.0/16")), "spec.hostPrefixes"),
            ("v", {"hostPrefixes": None}, "spec.hostPrefixes"),
            ("v", named("10.8.0.0/16", type="SERVICE"), "spec.vpcPrefixes[0].type"),
            ("old", {"hostPrefix": "10.0.0.0/23"}, "spec.hostPrefix"),
            ("plain", hosts(), "spec.hostPrefixes")]:
        assert field in lab.patch("vpc", name, change, check=False).stderr, change

    lab.patch("vpc", "v", {**hosts(routed, attached), **named("10.9.0.0/16", type="POD"),
                           "egress": {"disablePublicAccess": True}})
    lab.await_reason("vpc", "v")
    found = lab.get("vpc", "v")
    assert found["spec"]["ingress"] == {"disablePublicServices": False}
    assert found["status"]["state"] == "STATUS_READY"
    assert found["status"]["id"] == found["metadata"]["uid"]
    assert found["status"]["vpcPrefixes"] == [{"name": "p 0", "status": "STATUS_AVAILABLE"}]


def test_what_apply_cannot_know_shows_as_not_ready(empty_lab):
    lab = empty_lab
    lab.apply(vpc("lost", zone="NOWHERE"), vpc("clash", **named("10.176.0.0/13")),
              attachment("early", "absent", "machine-1"))
    assert lab.await_reason("vpc", "lost", "ZoneNotFound") == (
        "spec.zone: there is no Zone NOWHERE; the choices are LAB-01A")
    assert "spec.vpcPrefixes[0].value" in lab.await_reason("vpc", "clash", "PrefixOverlap")
    assert "spec.vpc" in lab.await_reason("vpcattachment", "early", "VpcNotFound")
    assert "spec.vpc" in lab.patch("vpcattachment", "early", {"vpc": "lost"}, check=False).stderr
    lab.apply(vpc("absent"))
    lab.await_reason("vpcattachment", "early")


@pytest.mark.parametrize("change, field", [
    ({"vtepPrefix": "fd00::/64"}, "spec.vtepPrefix"),
    ({"vtepPrefix": "100.64.0.0/24"}, "spec.vtepPrefix"),
    ({"vnis": {"first": 9, "last": 8}}, "spec.vnis"),
    ({"instanceTypes": [{"name": "gd-8xh100ib-i128"}]}, "spec.instanceTypes[0].dpuSettings"),
    ({"dataplane": {"workers": 2, "cpus": [1]}}, "spec.dataplane.cpus"),
    ({"routeTargetAsn": 1}, "spec.routeTargetAsn"),
    ({"defaultHostPrefix": "100.64.0.0/18"}, "spec.defaultHostPrefix")])
def test_a_bad_change_to_a_zone_is_refused(lab, change, field):
    assert field in lab.patch("zone", "lab-01a", change, check=False).stderr


@pytest.mark.parametrize("rule, field", [
    *((allow(80, **{"from": ["10.0.0.0/8", cidr]}), "from[1]")
      for cidr in ["10.0.0.0/33", "10.0.0.1/24", "10.0.0.1", "fd00::/129", "web"]),
    *((allow(80, port), "ports[1]")
      for port in [0, 65536, "90-80", "1-65536", "65536", "0-5", "http", "80-", "1-2-3"]),
    (allow(80, protocol="tcp"), "protocol"), (allow(80, protocol="ICMP"), "ports"),
    ({"action": "Allow", "ports": [80]}, "ports"), (allow(), "ports"),
    (allow(80, **{"from": []}), "from"), (allow(80, to=["10.0.0.0/8"]), "to"),
    ({"action": "Accept"}, "action"), ({"protocol": "TCP"}, "action")])
def test_a_bad_rule_is_refused_by_its_place(lab, rule, field):
    good = allow(1, 65535, "443", "8000-8100", "80-80", **{"from": ["0.0.0.0/0", "FD00::/8"]})
    refusal = lab.apply(policy("bad", ingress=[good, rule]), flags=DRY_RUN, check=False)
    assert f"spec.ingress[1].{field}" in refusal.stderr and "ingress[0]" not in refusal.stderr


@pytest.mark.parametrize("change, field", [
    ({"vni": 100100}, "vni"), ({"natPool": ["203.0.113.0/24"]}, "natPool"),
    ({"publicPool": ["fd00::/64"]}, "publicPool[0]"), ({"borders": []}, "borders"),
    ({"natPortsPerNode": 64513}, "natPortsPerNode")])
def test_a_bad_way_to_the_internet_is_refused(lab, change, field):
    refusal = lab.patch("zone", "lab-01a", {"internet": change}, check=False)
    assert f"spec.internet.{field}" in refusal.stderr


def test_messages_the_case_of_a_zone_can_be_corrected(empty_lab):
    lab = empty_lab
    for zone in ["lab-01a", "LAB-01A"]:
        lab.enforce(vpc("v", zone=zone))
    dry_run = ["patch", "machine", "machine-1", "--dry-run=server", "--type=merge", "--patch"]
    lab.kubectl(*dry_run, '{"spec": {"zone": "Lab-01a"}}')
    refusal = lab.kubectl(*dry_run, '{"spec": {"zone": "LAB-01B"}}', check=False)
    assert "other Zone" in refusal.stderr


def test_messages_a_baselines_selector_speaks_of_machines(lab):
    text = lab.kubectl("explain", "firmwarebaseline.spec.machineSelector").stdout
    assert "Labels that a Machine must have" in text and "attachment" not in text


def test_a_machine_with_a_bad_mac_is_refused(lab):
    dpus = [{"name": "d", "interfaces": [{"name": "eth0", "mac": "01:00:00:00:00:01"}]}]
    refusal = lab.apply(manifest("Machine", "m", {"zone": "z", "dpus": dpus}), check=False)
    assert "spec.dpus[0].interfaces[0].mac" in refusal.stderr


def test_every_field_has_a_description(lab):
    def undescribed(schema, path):
        for name, field in schema.get("properties", {}).items():
            if name != "metadata":
                yield from [] if "description" in field else [f"{path}.{name}"]
                yield from undescribed(field.get("items", field), f"{path}.{name}")

    definitions = list((DEPLOY / "crds").glob("*.yaml"))
    assert len(definitions) == 26
    pools = lab.kubectl("get", "crd", "nodepools.compute.coreweave.com", "-o", "json",
                        cluster="acme").stdout
    for definition in map(yaml.safe_load, [*(path.read_text() for path in definitions), pools]):
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert not list(undescribed(schema, definition["metadata"]["name"]))


def test_a_tenant_has_only_its_own_namespace(empty_lab):
    lab = empty_lab
    lab.apply(vpc("ours"), vpc("theirs", namespace="globex"))
    for words in ["get vpcs -n globex", "get vpcs -A", "get events -n default", "get machines",
                  "get dpus", "get memberships", "get zones", "get rulesets",
                  "get traces -n globex", "get secrets -n nimbus-system",
                  "get configmap nimbus-machines -n globex", "get configmaps",
                  "delete configmap nimbus-machines", "get leases -n nimbus-system",
                  "delete cluster acme",
                  "delete vpc theirs -n globex",
                  "label machine machine-1 a=b",
                  'patch vpc ours --subresource status --type merge -p {"status":{"vni":1}}']:
        assert "Forbidden" in lab.kubectl(*words.split(), tenant="acme", check=False).stderr, words
    seen = lab.status(*lab.as_tenant("acme"))
    assert [item["name"] for item in seen["vpcs"]] == ["kubernetes", "ours"]
    eventually(lambda: len(lab.status(*lab.as_tenant("acme"))["machines"]) == 4, "its Machines")
    eventually(lambda: not lab.status(*lab.as_tenant("globex"))["machines"], "none of globex's")


def test_an_operator_has_only_what_it_is_told(empty_lab):
    lab = empty_lab
    lab.apply(vpc("ours"), attachment("a", "ours", "machine-1"), vpc("other"))
    lab.await_reason("vpcattachment", "a")
    lab.await_reason("vpc", "other")
    ours, other = (f"vpc-{lab.get('vpc', name)['metadata']['uid']}-0" for name in ["ours", "other"])

    def as_operator(words):
        return lab.exec("dpu-1", "kubectl", "--kubeconfig=/dev/null", "--insecure-skip-tls-verify",
                        "--server=https://192.168.0.1:6443", f"--client-certificate={IDENTITY}",
                        f"--client-key={IDENTITY}", *words.split(), check=False)

    patch = "--type merge --patch {}"
    for allowed in ["get dpu dpu-1", f"get membership {ours}"]:
        assert as_operator(allowed).returncode == 0, allowed
    for denied in ["get dpu dpu-2", "get dpus", f"get membership {other}", "get memberships",
                   "get rulesets", "get firewallpolicies -A", "get traces -A",
                   "get vpcs -A", "get machine machine-1", "get secrets -A", "delete dpu dpu-1",
                   f"patch dpu dpu-1 {patch}", f"patch membership {ours} {patch}"]:
        assert "Forbidden" in as_operator(denied).stderr, denied
    for words, answer in [("patch dpus/dpu-1 --subresource status", "yes"),
                          ("patch dpus/dpu-2 --subresource status", "no"),
                          ("patch leases/dpu-1 -n nimbus-dpu-leases", "yes"),
                          ("patch leases/dpu-2 -n nimbus-dpu-leases", "no"),
                          ("get secrets/dpu-1 -n nimbus-dpu-leases", "yes"),
                          ("get secrets/dpu-2 -n nimbus-dpu-leases", "no"),
                          ("create leases/dpu-1 -n acme", "no"), ("create events", "no")]:
        assert as_operator(f"auth can-i {words}").stdout.strip() == answer, words


def test_not_even_an_admin_writes_a_dpu(lab):
    assert "only the controller" in lab.patch("dpu", "dpu-1", {"asn": 1}, check=False).stderr
    refusal = lab.kubectl("patch", "dpu", "dpu-1", "--subresource", "status", "--type", "merge",
                          "--patch", json.dumps({"status": {"appliedGeneration": 99}}), check=False)
    assert "only this DPU's operator" in refusal.stderr
