"""The network suite's steps. A security group is a FirewallPolicy, and a subnet a host prefix.

Hosts a and b are in one prefix of the VPC `main`, c is in another, and d is in the VPC `other`.
"""

import contextlib
import ipaddress
import itertools
import time

from lab import allow, attachment, manifest, peering, policy, vpc
from provider.harness import Steps, lacks, outcomes, step
from support import eventually, web_server

INTERNET = "198.51.100.1"
SUBNETS = ["10.10.0.0/30", "10.10.1.0/30"]
WIDE = ["10.30.0.0/24", "10.30.1.0/24"]


def only(host):
    return {"matchLabels": {"host": host}}


class Network(Steps):
    suite = commands = "network"
    flags = ["--capability", "bare_metal"]
    overrides = {"network": {"checks": {"VpcIpConfigCheck": {"auto_assign_ip_mode": "instance"}}}}

    def host(self, name):
        return self.lab.box(f"host-{'abcd'.index(name) + 1}")

    def address(self, name):
        return self.lab.get("vpcattachment", name)["status"]["addresses"][0]

    def pings(self, source, target):
        return self.host(source).reaches(self.address(target))

    def exists(self, item):
        return self.lab.get(item["kind"], item["metadata"]["name"], check=False)

    def create(self, item):
        """Returns it as it is stored."""
        self.lab.apply(item, tenant="acme")
        self.lab.kubectl("wait", item["kind"], item["metadata"]["name"], "--for=condition=Ready",
                         tenant="acme")
        return self.exists(item)

    def delete(self, item):
        self.lab.delete(item, tenant="acme")
        return not self.exists(item)

    def subnets_of(self, name):
        spec = self.lab.get("vpc", name)["spec"]
        return [{"subnet_id": prefix, "cidr": prefix, "az": spec["zone"],
                 "available_ips": ipaddress.ip_network(prefix).num_addresses // 2}
                for prefix in spec["hostPrefixes"][0]["prefixes"]]

    @contextlib.contextmanager
    def rules(self, host="a", **spec):
        """Yields whether they are stored, once they are in force."""
        item = policy("probe", "main", attachmentSelector=only(host), **spec)
        self.lab.enforce(item, tenant="acme")
        yield self.exists(item)
        self.lab.remove_additions()

    def has_no_rules(self):
        return not self.lab.get("firewallpolicies")["items"]

    def scoping(self, applied, allowed, blocked, **peer):
        """Host a admits only that peer, which b is and c is not."""
        with self.rules(ingress=[{"action": "Allow", **peer}]) as stored:
            seen = {"create_sg": stored, applied: stored["status"], allowed: self.pings("b", "a"),
                    blocked: not self.pings("c", "a")}
        return {"tests": outcomes(**seen, cleanup=self.has_no_rules())}

    @contextlib.contextmanager
    def one_of_two_ports(self):
        """Yields the stored policy, and whether b reaches a's listed port and its other one."""
        with web_server(self.host("a"), "a") as listed, web_server(self.host("a"), "a") as other:
            with self.rules(ingress=[allow(listed)]) as stored:
                yield stored, *(self.host("b").curl(self.address("a"), port, 2)
                                for port in [listed, other])

    def seconds_until(self, change, condition):
        start = time.monotonic()
        change()
        eventually(condition, "a change to take effect")
        return round(time.monotonic() - start, 2)

    @step(phase="setup")
    def create_network(self):
        self.lab.give("acme", "acme", "acme", "acme")
        for item in [vpc("main", *SUBNETS), vpc("other", "10.20.0.0/24"), vpc("wide", *WIDE)]:
            self.create(item)
        for number, name in enumerate("abcd", 1):
            item = attachment(name, "other" if name == "d" else "main", f"machine-{number}")
            item["metadata"]["labels"] = {"host": name, "tier": "batch" if name == "c" else "web"}
            self.create(item)
        for name in "abcd":
            self.host(name).await_reach(INTERNET)
        return {"network_id": "main", "subnets": self.subnets_of("main")}

    @step
    def list_vpcs(self):
        names = self.lab.kubectl("get", "vpcs", "-o=jsonpath={..metadata.name}",
                                 tenant="acme").stdout.split()
        return {"vpcs": names, "count": len(names), "found_target": "main" in names}

    @step
    def get_vpc(self):
        found = self.lab.get("vpc", "main")["metadata"]
        return {"vpc_id": found["uid"], "vpc_name": found["name"]}

    @step
    def subnet_assignment(self):
        found = [subnet["cidr"] for subnet in self.subnets_of("main")]
        return {"tests": outcomes(subnet_assigned=found == SUBNETS)}

    @step
    def vpc_crud(self):
        item = vpc("crud", "10.99.0.0/16")
        created = self.create(item)
        item["metadata"]["labels"] = {"team": "red"}
        item["spec"]["dhcp"] = {"dns": {"servers": ["10.99.0.53"]}}
        updated = self.create(item)
        return {"tests": outcomes(
            create_vpc=created, read_vpc=created["spec"]["zone"] == "LAB-01A",
            update_tags=updated["metadata"]["labels"]["team"] == "red",
            update_dns=updated["spec"]["dhcp"] == item["spec"]["dhcp"],
            delete_vpc=self.delete(item))}

    @step
    def subnet_config(self):
        item = vpc("four", *(f"10.98.{third}.0/24" for third in range(4)))
        created, subnets = self.create(item), self.subnets_of("four")
        zones = len({subnet["az"] for subnet in subnets})
        return {"subnets": subnets, "tests": outcomes(create=created, cleanup=self.delete(item))
                | {"az_distribution": {"passed": zones > 1, "az_count": zones}}}

    @step
    def vpc_isolation(self):
        return {"tests": outcomes(no_peering=not self.lab.get("vpcpeerings")["items"],
                                  no_cross_routes_a=not self.pings("a", "d"),
                                  no_cross_routes_b=not self.pings("d", "a"))}

    @step
    def sg_crud(self):
        def holds(*ports):
            item["spec"]["ingress"] = [allow(port) for port in ports]
            self.lab.enforce(item, tenant="acme")
            return [rule["ports"][0] for rule in self.exists(item)["spec"]["ingress"]] == [*ports]

        item = policy("crud", "main")
        seen = outcomes(
            create_vpc=self.lab.get("vpc", "main"), create_sg=holds(22), read_sg=self.exists(item),
            update_sg_add_rule=holds(22, 80), update_sg_modify_rule=holds(22, 443),
            update_sg_remove_rule=holds(22), delete_sg=self.delete(item),
            verify_deleted=self.has_no_rules())
        self.lab.remove_additions()
        return {"tests": seen}

    @step
    def security_blocking(self):
        seen, b = {}, {"from": [f"{self.address('b')}/32"]}
        with self.rules(ingress=[]):
            seen["sg_default_deny_inbound"] = not self.pings("b", "a")
        with web_server(self.host("a"), "a") as port, self.rules(ingress=[allow(port, **b)]):
            from_b, from_c = (self.host(name).curl(self.address("a"), port, 2) for name in "bc")
            seen["sg_allows_specific_ssh"] = from_b and not from_c
            seen["sg_denies_vpc_icmp"] = not self.pings("b", "a")
        with self.rules(ingress=[{"action": "Deny", **b}, {"action": "Allow"}]):
            seen["nacl_explicit_deny"] = self.pings("c", "a") and not self.pings("b", "a")
        with self.rules(egress=[{"action": "Allow", "to": SUBNETS[:1]}]):
            seen["sg_restricted_egress"] = self.pings("a", "b") and not self.pings("a", "c")
        return {"tests": outcomes(**seen)}

    @step
    def connectivity_test(self):
        return {"instances": [{"private_ip": self.address(name)} for name in "ab"],
                "tests": outcomes(between_hosts=self.pings("a", "b"))}

    @step
    def traffic_validation(self):
        a = self.host("a")
        with web_server(self.lab.box("internet"), "outside") as port, self.rules("c", ingress=[]):
            return {"tests": outcomes(
                traffic_allowed=self.pings("a", "b"), traffic_blocked=not self.pings("a", "c"),
                internet_icmp=a.reaches(INTERNET), internet_http=a.curl(INTERNET, port))}

    @step
    def vpc_ip_config(self):
        lines = self.lab.exec("host-1", "cat", "/etc/resolv.conf").stdout.splitlines()
        (whole,) = ipaddress.collapse_addresses(map(ipaddress.ip_network, WIDE))
        return {"cidr": str(whole), "subnets": self.subnets_of("wide"), "dhcp_options": {
            "domain_name_servers": [line.split()[1] for line in lines if "nameserver" in line]}}

    @step
    def sg_workload_scoping(self):
        return self.scoping("apply_workload_rule", "workload_allowed", "other_workload_blocked",
                            fromAttachments={"matchLabels": {"tier": "web"}})

    @step
    def sg_node_scoping(self):
        return self.scoping("apply_node_rule", "target_node_allowed", "other_node_blocked",
                            fromAttachments=only("b"))

    @step
    def sg_subnet_scoping(self):
        return self.scoping("apply_subnet_rule", "subnet_allowed", "other_subnet_blocked",
                            **{"from": SUBNETS[:1]})

    @step
    def sg_service_scoping(self):
        with self.one_of_two_ports() as (stored, listed, other):
            seen = outcomes(create_sg=stored, apply_service_rule=stored["status"],
                            service_endpoint_allowed=listed, other_endpoint_blocked=not other)
        return {"tests": seen | outcomes(cleanup=self.has_no_rules())}

    @step
    def sg_port_security_policy(self):
        with self.one_of_two_ports() as (stored, listed, other):
            seen = outcomes(create_virtual_interface=self.address("a"), apply_port_policy=stored,
                            allowed_port_permitted=listed, unlisted_port_blocked=not other,
                            other_interface_unaffected=self.pings("b", "c"))
        return {"tests": seen | outcomes(cleanup=self.has_no_rules())}

    @step
    def sg_policy_propagation(self):
        item = policy("probe", "main", attachmentSelector=only("a"), ingress=[])
        added = self.seconds_until(lambda: self.lab.apply(item), lambda: not self.pings("b", "a"))
        seen = outcomes(create_probe_rule=self.exists(item), rule_observed=added)
        removed = self.seconds_until(lambda: self.delete(item), lambda: self.pings("b", "a"))
        return {"target_rule_id": "probe", "add_observed_seconds": added,
                "remove_observed_seconds": removed, "tests": seen | outcomes(
                    revoke_probe_rule=not self.exists(item), removal_observed=removed,
                    cleanup=self.has_no_rules())}

    @step
    def sdn_hardware_fault_logging(self):
        return lacks("log of the network's hardware faults, only their present state")

    @step
    def sdn_latency_perf_logging(self):
        return lacks("metric of latency")

    @step
    def sdn_filter_audit_trail(self):
        return lacks("audit log of policies; that is left to the management cluster")

    @step
    def byoip_test(self):
        own, usual = vpc("own", "7.0.0.0/16"), vpc("usual", "10.90.0.0/16")
        return {"tests": outcomes(
            custom_cidr_create=self.create(own), standard_cidr_create=self.create(usual),
            custom_cidr_verify=self.subnets_of("own")[0]["cidr"] == "7.0.0.0/16",
            custom_cidr_subnet=self.subnets_of("own"),
            no_conflict=not self.lab.status()["problems"],
            cleanup=self.delete(own) and self.delete(usual))}

    @step
    def stable_ip_test(self):
        def power(action):
            self.lab.run("nimbus", "power", "machine-2", action, *self.lab.as_tenant("acme"))
            return f"power {action}" in self.lab.acts_of("host-2")[done:]

        before, done = self.address("b"), len(self.lab.acts_of("host-2"))
        seen = outcomes(create_instance=self.pings("a", "b"), record_ip=before,
                        stop_instance=power("off"), start_instance=power("on"))
        self.host("a").await_reach(before)
        return {"tests": seen | outcomes(ip_unchanged=self.address("b") == before)}

    @step
    def stable_egress_ip_test(self):
        with web_server(self.lab.box("internet"), "outside") as port:
            seen = [self.host("a").curl(INTERNET, port) for _ in range(5)]
        tests = outcomes(create_instance=self.address("a"), egress_ip_stable=len(set(seen)) == 1)
        return {"tests": tests | {"probe_egress_ip": {"passed": all(seen), "probes": len(seen)}}}

    @step
    def floating_ip_test(self):
        def answer(port):
            return self.lab.box("internet").curl(public, port, 1)

        self.lab.enforce(policy("open", "main", ingress=[{"action": "Allow"}]))
        stored = self.create(manifest("PublicIP", "floating", {"attachment": "a"}))
        public = stored["status"]["address"]
        with web_server(self.host("a"), "a") as on_a, web_server(self.host("b"), "b") as on_b:
            seen = outcomes(allocate_eip=public, associate_to_a=stored["spec"]["attachment"] == "a",
                            verify_on_a=eventually(lambda: answer(on_a), "a to answer"))
            seconds = self.seconds_until(
                lambda: self.lab.patch("publicip", "floating", {"attachment": "b"}),
                lambda: answer(on_b).startswith("b"))
            seen |= outcomes(verify_on_b=answer(on_b),
                             verify_not_on_a=not answer(on_a).startswith("a"))
        self.lab.remove_additions()
        return {"tests": seen | {"reassociate_to_b": {"passed": True, "switch_seconds": seconds}}}

    @step
    def dns_test(self):
        return lacks("DNS zones of a tenant's own, only names under .internal")

    @step
    def peering_test(self):
        halves = peering("acme/main", "acme/other"), peering("acme/other", "acme/main")
        self.lab.enforce(*halves, tenant="acme")
        self.host("a").await_reach(self.address("d"))
        seen = outcomes(
            create_vpc_a=self.lab.get("vpc", "main"), create_vpc_b=self.lab.get("vpc", "other"),
            create_peering=self.exists(halves[0]), accept_peering=self.exists(halves[1]),
            add_routes=self.pings("a", "d"), peering_active=self.pings("d", "a"))
        self.lab.remove_additions()
        return {"tests": seen}

    @step
    def storage_l3_routing(self):
        subnets = {self.address(name).rpartition(".")[0] for name in "abc"}
        seen = outcomes(
            distinct_subnets=len(subnets) > 1, cross_subnet_routing=self.pings("a", "c"),
            all_to_all_reachable=all(self.pings(*pair)
                                     for pair in itertools.permutations("abc", 2)))
        with self.lab.stopped("edge/dataplane"):
            return {"tests": seen | outcomes(no_gateway_hop=self.pings("a", "c"))}

    @step
    def backend_switch_fabric(self):
        status = self.lab.machine(1)
        leaves = sorted({port["switch"] for port in status["fabricPorts"]})
        spines = [status["backend"]["superpod"]]
        return {"node_id": "machine-1",
                "fabric": {"leaf_switch_ids": leaves, "spine_switch_ids": spines},
                "tests": outcomes(node_resolved=status, leaf_switch_ids_present=leaves,
                                  spine_switch_ids_present=spines, core_switch_ids_present=False)}

    @step(phase="teardown")
    def teardown(self):
        self.lab.clear()
