"""The Kubernetes suite's steps, on a hosted cluster that is public to one address."""

import json

from hosted import Hosted, await_gone
from lab import vpc
from pools import GPU_TYPE, node_pool
from provider.harness import Steps, step
from support import eventually
from workloads import IMAGE, await_pod, resource

TENANT = "initech"
# Two addresses of the lab's Internet. It calls control planes from the first.
ALLOWED, STRANGER = "100.127.0.254", "198.51.100.53"


def await_nodes(cluster, pool, count):
    eventually(lambda: cluster.get("nodepool", pool)["status"]["currentNodes"] == count,
               f"pool {pool} to have {count} Nodes")


class Kubernetes(Steps):
    suite = "k8s"
    commands = "kubernetes"

    def host(self, name, **spec):
        return Hosted(self.lab, self.directory, name, TENANT, vpc="shared",
                      podCidrName=f"{name}-POD", serviceCidrName=f"{name}-SERVICE",
                      internalLbCidrNames=[f"{name}-LOAD_BALANCER"], **spec)

    def pool(self, name, count):
        labels = {"pool": name}
        self.cluster.apply(node_pool(name, targetNodes=count, nodeLabels=labels))
        await_nodes(self.cluster, name, count)
        return {"label_selector": f"pool={name}", "expected_replicas": count,
                "expected_labels_json": json.dumps(labels),
                "expected_instance_types_json": json.dumps([GPU_TYPE])}

    @step(phase="setup")
    def setup(self):
        self.lab.give(None, None, None, None)
        self.lab.run("nimbus", "tenant", "create", TENANT)
        prefixes = [{"name": f"{name}-{kind}", "type": kind, "value": f"10.{first + number}.0.0/16"}
                    for number, name in enumerate(["first", "second"])
                    for kind, first in [("POD", 0), ("SERVICE", 16), ("LOAD_BALANCER", 32)]]
        self.lab.apply(vpc("shared", "10.176.0.0/24", namespace=TENANT, vpcPrefixes=prefixes),
                       tenant=TENANT)
        self.cluster = self.host("first", public={"sources": [f"{ALLOWED}/32"]})
        (self.directory / "public.kubeconfig").write_text(self.cluster.kubeconfig.read_text())
        # The steps themselves come through the lab's proxy, as the platform team would.
        status = self.cluster.status()
        for setting in [f"--server=https://{status['address']}:6443",
                        f"--proxy-url={status['proxyUrl']}"]:
            self.cluster.kubectl("config", "set-cluster", f"{TENANT}/first", setting)
        endpoint = f"https://{status['publicAddress']}:6443"
        return {"cluster_name": "first", "kubernetes": {
            "node_count": 2, "api_endpoint": endpoint,
            "unauthorized_probe_cmd": f"curl -sk -m 3 --interface {STRANGER} {endpoint}/readyz"}}

    @step
    def create_test_delete_node_pool(self):
        return self.pool("brief", 1)

    @step
    def delete_test_node_pool(self):
        self.cluster.kubectl("delete", "nodepool", "brief", "--timeout=120s")

    @step
    def create_test_node_pool(self):
        return self.pool("kept", 1)

    @step
    def update_test_node_pool(self):
        """The checks run after all the steps, so this pool is not the one above."""
        self.pool("grown", 0)
        return self.pool("grown", 1)

    @step
    def create_test_shared_vpc_cluster(self):
        second = self.host("second")
        second.apply(node_pool(targetNodes=1))
        await_nodes(second, "gpu", 1)
        return {"tenancy_id": TENANT, "network_id": "shared", "clusters": [
            {"name": cluster.name, "tenancy_id": cluster.owner,
             "network_id": self.lab.get("cluster", cluster.name, TENANT)["spec"]["vpc"],
             "status": cluster.await_reason("Reachable") and "ACTIVE",
             "ready_node_count": len(cluster.get("nodes")["items"])}
            for cluster in [self.cluster, second]]}

    @step
    def cordon_node(self):
        def start(name):
            cluster.apply(resource("Pod", name, spec={
                "nodeSelector": {"pool": "kept"}, "terminationGracePeriodSeconds": 1,
                "containers": [{"name": name, "image": IMAGE, "command": ["sleep", "1d"]}]}))

        cluster = self.cluster
        start("before")
        await_pod(cluster, "before")
        node = cluster.get("pod", "before")["spec"]["nodeName"]
        cluster.kubectl("cordon", node)
        start("after")
        (verdict, *_) = eventually(lambda: cluster.get("pod", "after")["status"]["conditions"],
                                   "the scheduler")
        seen = {"cordoned": cluster.get("node", node)["spec"]["unschedulable"],
                "new_workloads_blocked": verdict.get("reason") == "Unschedulable",
                "existing_workloads_running":
                    cluster.get("pod", "before")["status"]["phase"] == "Running"}
        cluster.kubectl("delete", "pods", "before", "after")
        cluster.kubectl("uncordon", node)
        return {"operation": seen}

    @step(phase="teardown")
    def teardown(self):
        self.lab.run("nimbus", "tenant", "delete", TENANT, "--release-machines")
        await_gone(self.lab, "tenant", TENANT)
