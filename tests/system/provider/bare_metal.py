"""The bare-metal suite's steps. An instance is a MachineOrder of the tenant soylent."""

import json

from hosted import await_gone
from lab import manifest, vpc
from nodes import fault
from pools import GPU_TYPE
from provider.harness import Steps, lacks, step
from quotes import is_quote_good
from support import eventually

TENANT = "soylent"
TAGS = {"Name": "probe", "CreatedBy": "validation"}


def name_of(item):
    return item["metadata"]["name"]


def conditions_of(item):
    return {found["type"]: found["status"] == "True" for found in item["status"]["conditions"]}


def health_of(item):
    return "healthy" if conditions_of(item)["Ready"] else "unhealthy"


def holder_of(machine):
    tenant = machine["status"].get("holder", {}).get("tenant")
    return None if tenant == "nimbus-system" else tenant


def parts_of(machine, kind):
    parts = machine["status"]["certifiedParts"]
    return [identity for name, identity in parts.items() if kind in name.lower()]


def gpus_of(machine):
    return sum(name.startswith("GPU") for name in machine["status"]["host"]["parts"])


class BareMetal(Steps):
    suite = commands = "bare_metal"
    overrides = {"ingestion_check": {"checks": {"HardwareIngestionCheck": {
        "expected_status": ["ready", "production"]}}}}

    def order(self):
        return self.lab.get("machineorder", "probe", TENANT)

    def machines(self):
        return self.lab.get("machines")["items"]

    def nimbus(self, *words):
        return self.lab.run("nimbus", *words, *self.lab.as_tenant(TENANT)).stdout

    def instance(self):
        """Nimbus does not report a host's power, so its BMC is asked."""
        box = f"host-{self.number}"
        (system,) = json.loads(self.lab.redfish(box, "Systems"))["Members"]
        path = system["@odata.id"].removeprefix("/redfish/v1/")
        is_on = json.loads(self.lab.redfish(box, path))["PowerState"] == "On"
        order = self.order()
        return {"instance_id": order["metadata"]["uid"], "vpc_id": order["spec"]["vpc"],
                "state": "running" if is_on else "stopped"}

    def power(self, action):
        self.nimbus("power", f"machine-{self.number}", action)
        if action != "off":
            self.lab.await_health()
        return self.instance()

    def spare(self):
        return self.number % 4 + 1

    def bring_back_spare(self):
        self.lab.run("nimbus", "machine", "onboard", f"machine-{self.spare()}")
        self.lab.await_state(self.spare(), "ready")

    @step(phase="setup")
    def launch_instance(self):
        self.lab.give(None, None, None, None)
        self.lab.run("nimbus", "tenant", "create", TENANT)
        order = manifest("MachineOrder", "probe", {"instanceType": GPU_TYPE, "vpc": "metal"},
                         TENANT)
        order["metadata"]["labels"] = TAGS
        self.lab.apply(vpc("metal", "10.10.0.0/24", namespace=TENANT), order, tenant=TENANT)
        self.lab.await_reason("machineorder", "probe", "Delivered", TENANT)
        self.number = int(self.order()["status"]["machine"].removeprefix("machine-"))
        eventually(lambda: self.instance()["state"] == "running", "it to be on")
        return self.instance()

    @step
    def list_instances(self):
        uids = self.lab.kubectl("get", "machineorders", "-o=jsonpath={..metadata.uid}",
                                tenant=TENANT).stdout.split()
        own = self.instance()
        return {"instances": [own | {"instance_id": uid} for uid in uids], "count": len(uids),
                "target_instance": own["instance_id"], "found_target": own["instance_id"] in uids}

    @step
    def verify_tags(self):
        tags = self.order()["metadata"]["labels"]
        return self.instance() | {"tags": tags, "tag_count": len(tags)}

    @step
    def topology_placement(self):
        return self.instance() | lacks("placement of MachineOrders by topology, only of Node Pools")

    @step
    def serial_console(self):
        log = eventually(lambda: self.nimbus("console", f"machine-{self.number}", "--log"), "a log")
        # A log is kept by its size, and for no stated time.
        return self.instance() | {"console_available": bool(log), "output_length": len(log),
                                  "console_log_queryable": bool(log),
                                  "retention_days_configured": 0}

    @step
    def verify_image(self):
        image = self.lab.get("nodeimage", self.lab.machine(self.number)["boot"]["image"])
        own = self.instance()
        return own | {"image_id": image["metadata"]["uid"], "image_name": name_of(image),
                      "instance_state": own["state"]}

    @step
    def stop_instance(self):
        return self.power("off") | {"stop_initiated": True}

    @step
    def start_instance(self):
        return self.power("on")

    @step
    def reboot_instance(self):
        return self.power("cycle")

    @step
    def power_cycle_instance(self):
        self.power("off")
        return self.power("on")

    @step
    def describe_instance(self):
        return self.instance()

    @step
    def reinstall_instance(self):
        """A host boots its image afresh from the network each time."""
        return self.power("cycle")

    @step
    def verify_ingestion(self):
        found = [{"machine_id": name_of(machine), "status": machine["status"]["state"],
                  "health": health_of(machine)} for machine in self.machines()]
        expected = {f"machine-{number}" for number in range(1, 5)}
        names = {machine["machine_id"] for machine in found}
        return {"expected_count": len(expected), "ingested_count": len(found), "machines": found,
                "matched_count": len(expected & names),
                "missing": [{"machine_id": name} for name in expected - names]}

    @step
    def check_dpu_health(self):
        return {"machines": [
            {"machine_id": name_of(machine), "dpu_count": len(machine["spec"]["dpus"]),
             "health_summary": health_of(machine), "dpu_agent_heartbeat": all(
                 health_of(self.lab.get("dpu", dpu["name"])) == "healthy"
                 for dpu in machine["spec"]["dpus"])} for machine in self.machines()]}

    @step
    def check_dpu_network(self):
        found = self.lab.get("vpcattachment", "order-probe", TENANT)
        return {"bgp_enabled": self.lab.dataplane(f"dpu-{self.number}")["evpn"]["routes"] > 0,
                "interfaces": [{"name": found["status"]["interface"], "type": "ethernet",
                                "status": "Ready" if conditions_of(found)["Ready"] else "Error"}]}

    @step
    def query_governance_metrics(self):
        machines = self.machines()
        held = list(filter(holder_of, machines))
        kinds = {"delivered": machines, "reserved": held,
                 "healthy": [item for item in machines if health_of(item) == "healthy"],
                 "active": [item for item in held if item["status"]["state"] == "production"]}
        return {"metrics": {kind: {"nodes": len(found), "gpus": sum(map(gpus_of, found))}
                            for kind, found in kinds.items()}}

    @step
    def query_fleet_inventory(self):
        def record(machine):
            meta, spec, holder = machine["metadata"], machine["spec"], machine["status"]["holder"]
            order = spec.get("order", {})
            return {"node_id": meta["uid"], "created_at": meta["creationTimestamp"],
                    "health_state": health_of(machine), "hardware_type": spec["instanceType"],
                    "gpu_count": gpus_of(machine), "region": spec["zone"],
                    "in_use": bool(holder_of(machine)), "instance_id": order.get("uid", ""),
                    "account_id": holder["tenant"], "project_id": holder["tenant"]}

        return {"nodes": [record(machine) for machine in self.machines()]}

    @step
    def query_resource_discovery(self):
        first, last = ({item["metadata"]["uid"]: item for item in self.machines()} for _ in "12")
        return {"polls": 2, "unstable_identifiers": sorted(first.keys() - last.keys()),
                "resources": [{"resource_id": uid, "discovered": "certifiedParts" in item["status"],
                               "delivery_reason": item["status"]["cause"]}
                              for uid, item in last.items()]}

    @step
    def query_host_health(self):
        return {"hosts": [
            {"host_id": name_of(machine), "health_present": bool(conditions_of(machine)),
             "probe_ids": list(conditions_of(machine)),
             "alerts": [] if conditions_of(machine)["Ready"] else [{"id": "Ready"}]}
            for machine in self.machines()]}

    @step
    def query_health_aggregation(self):
        def summary(rack):
            found = [item for item in machines if item["spec"]["topology"]["rack"] == rack]
            bad = [name_of(item) for item in found if health_of(item) != "healthy"]
            return {"group_id": rack, "name": rack, "total": len(found), "unhealthy": len(bad),
                    "healthy": len(found) - len(bad), "unhealthy_hosts": bad,
                    "status": "Degraded" if bad else "Healthy"}

        machines = self.machines()
        return {"aggregation_level": "rack", "groups": [summary(rack) for rack in "12"]}

    @step
    def query_ib_tenant_isolation(self):
        return {"partitions": [
            {"name": found["vpc"]["name"], "tenant_id": found["vpc"]["namespace"],
             "partition_key": found["pkey"]}
            for found in self.lab.get("fabric", "lab")["status"]["partitions"]]}

    @step
    def query_ib_keys(self):
        partitions = self.lab.get("fabric", "lab")["status"]["partitions"]
        config = self.lab.exec("ib", "cat", "/etc/opensm/opensm.conf").stdout.splitlines()
        keys = [int(line.split()[1], 0) for line in config if line.startswith("m_key ")]
        return {"partitions_with_pkey": len(partitions),
                "keys": {"p_key": {"configured": bool(partitions)},
                         "management_key": {"configured": any(keys)}}}

    @step
    def query_sanitization(self):
        """A spare is lent to a tenant and taken back, so that there is a change of hands."""
        number = self.spare()
        before = self.lab.machine(number)["host"]
        self.lab.assign(number, TENANT)
        self.lab.await_state(number, "production")
        self.lab.assign(number, None)
        after = self.lab.await_state(number, "ready")["host"]
        machine = self.lab.get("machine", f"machine-{number}")
        return {"machines": [{
            "machine_id": name_of(machine), "served_tenant": True, "available": True,
            "sanitized": all(after[done] > before[done] for done in ["erased", "attested"]),
            "stale_tenant_binding": bool(holder_of(machine))}]}

    @step
    def query_topology(self):
        return {"hosts": [{"host_id": name_of(machine),
                           "failure_domain": machine["spec"]["topology"]["rack"]}
                          for machine in self.machines()]}

    @step
    def query_stable_ips(self):
        status = self.order()["status"]
        return {"hosts": [{"host_id": status["machine"],
                           "primary_ip_addresses": status["addresses"]}]}

    @step
    def query_oob_health(self):
        """Its BMC is made to report a failed sensor, which must reach the Machine's status."""
        name = f"machine-{self.spare()}"
        with fault(self.lab, self.spare(), "SensorFailure"):
            seen = "SensorFailure" in self.lab.await_state(self.spare(), "triage")["cause"]
        self.bring_back_spare()
        return {"hosts": [{"host_id": name, "oob_health_present": seen,
                           "bmc_probe_ids": ["BmcSensor"],
                           "failure_categories": {"device": {"observable": seen}}}]}

    @step
    def query_attestation(self):
        def report(machine):
            found = self.lab.get("attestation", name_of(machine), "nimbus-system")["spec"]
            is_good = is_quote_good(found, self.directory)
            return {"machine_id": name_of(machine), "attestation_supported": bool(found),
                    "nonce_verified": is_good, "attestation_signature_valid": is_good,
                    "secure_boot_enabled": zone["lifecycle"]["secureBoot"],
                    "boot_measurements_attested": found["baseline"] and "mismatch" not in found}

        zone = self.lab.get("zone", "lab-01a")["spec"]
        return {"machines": [report(machine) for machine in self.machines()]}

    @step
    def query_key_access(self):
        return lacks("access to consoles by SSH key, only by a tenant's sign-in")

    @step
    def query_serial_numbers(self):
        return {"machines": [{"machine_id": name_of(machine), "components": {
            kind: {"present": True, "identifiers": parts_of(machine, kind)}
            for kind in ["chassis", "baseboard", "cpu", "gpu", "nic"]}}
            for machine in self.machines()]}

    @step
    def query_bmc_kernel_logs(self):
        return lacks("access to a BMC's kernel log")

    @step
    def query_retirement_notices(self):
        return lacks("retirement notices")

    @step
    def query_repair_history(self):
        return lacks("lasting history of repairs, only Events")

    @step
    def return_node_maintenance(self):
        name = f"machine-{self.spare()}"
        self.lab.run("nimbus", "machine", "triage", name)
        state = self.lab.await_state(self.spare(), "triage")["state"]
        self.bring_back_spare()
        return {"operation": {"requested": True, "accepted": state == "triage", "machine_id": name,
                              "maintenance_mode": state}}

    @step
    def return_rack_maintenance(self):
        rack = "2" if self.number <= 2 else "1"
        self.lab.apply(manifest("Maintenance", "probe", {"zone": "LAB-01A", "rack": rack}))
        message = self.lab.await_reason("maintenance", "probe", "OutOfService")
        return {"operation": {"requested": True, "accepted": bool(message), "rack_id": rack}}

    @step
    def query_maintenance_events(self):
        return {"events_queryable": True, "events": [
            {"machine_id": name_of(machine), "status": machine["status"]["state"],
             "message": machine["status"]["cause"]}
            for machine in self.machines() if "Maintenance" in machine["status"]["cause"]]}

    @step
    def request_host_replacement(self):
        return lacks("replacement of bare metal that fails, only of a pool's Nodes")

    @step
    def query_node_health_agents(self):
        return lacks("agent on a tenant's bare metal")

    @step
    def query_planned_notifications(self):
        return lacks("channel that notifies a tenant")

    @step
    def query_failure_notifications(self):
        return lacks("channel that notifies a tenant")

    @step(phase="teardown")
    def teardown(self):
        self.lab.kubectl("delete", "maintenances", "--all", "--timeout=120s")
        self.lab.kubectl("delete", "machineorder", "probe", tenant=TENANT)

    @step(phase="teardown")
    def verify_teardown(self):
        self.lab.await_state(self.number, "ready")
        self.lab.run("nimbus", "tenant", "delete", TENANT)
        await_gone(self.lab, "tenant", TENANT)
