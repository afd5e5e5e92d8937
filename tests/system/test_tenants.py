"""Making, taking over and deleting tenants, and the Clusters that they may write."""

import json

import pytest

from hosted import await_gone, cluster, tenant
from lab import manifest, vpc
from support import eventually

DRY_RUN = ["--dry-run=server"]


def quota_of(lab, name):
    return lab.get("resourcequota", "nimbus", name)["spec"]["hard"]


def test_one_command_gives_admins_a_namespace_and_viewers_a_view_of_it(lab):
    def may(user, *words):
        kubeconfig = lab.kubeconfig("--tenant", "umbrella", "--user", *user)
        return lab.kubectl("--kubeconfig", kubeconfig, "auth", "can-i", *words,
                           check=False).returncode == 0

    admin, viewer, stranger = ["ann"], ["bob", "--group", "auditors"], ["bob"]
    with tenant(lab, "umbrella", "--admin", "ann", "--viewer-group", "auditors", "--vpcs", "1"):
        lab.apply(vpc("first", namespace="umbrella"), tenant="umbrella")
        assert "exceeded quota" in lab.apply(vpc("second", namespace="umbrella"),
                                             tenant="umbrella", check=False).stderr
        assert quota_of(lab, "umbrella")["nimbus.dev/machines"] == "4"
        assert may(viewer, "list", "vpcs") and not may(viewer, "delete", "vpcs")
        assert not may(stranger, "list", "vpcs")
        assert may(admin, "delete", "vpcs") and not may(admin, "list", "vpcs", "-n", "acme")
        assert not may(admin, "patch", "tenants") and not may(admin, "patch", "resourcequotas")

        lab.kubectl("patch", "rolebinding", "nimbus:tenant", "-n", "umbrella", "--type=merge", "-p",
                    json.dumps({"subjects": [{"kind": "User", "name": "bob"}]}))
        eventually(lambda: may(admin, "list", "vpcs") and not may(stranger, "list", "vpcs"),
                   "its admins to be put back")
        lab.patch("tenant", "umbrella", {"admins": [], "quota": {"vpcs": None}})
        lab.await_reason("tenant", "umbrella")
        assert not may(admin, "list", "vpcs")
        assert quota_of(lab, "umbrella")["count/vpcs.nimbus.dev"] == "64"

        handed = json.loads(lab.run("nimbus", "tenant", "kubeconfig", "umbrella").stdout)
        assert list(handed["users"][0]["user"]) == ["exec"]
        assert handed["contexts"][0]["context"]["namespace"] == "umbrella"
    assert not lab.get("namespace", "umbrella", check=False)


def test_a_namespace_is_taken_over_whole_and_its_machines_go_only_on_purpose(lab):
    lab.kubectl("create", "namespace", "hooli")
    lab.kubectl("create", "rolebinding", "old", "-n", "hooli", "--clusterrole=nimbus:tenant",
                "--user=old-hand")
    eventually(lambda: lab.get("resourcequota", "nimbus", "hooli", check=False), "its quota")
    lab.kubectl("patch", "quota", "nimbus", "-n", "hooli", "--type=merge", "-p",
                json.dumps({"spec": {"hard": {"count/vpcs.nimbus.dev": "99"}}}))
    eventually(lambda: lab.apply(vpc("kept", namespace="hooli"), check=False).returncode == 0,
               "its quota to be counted")
    old_hand = ["--kubeconfig", lab.kubeconfig("--tenant", "hooli", "--user", "old-hand")]
    assert "has no Tenant" in lab.apply(cluster("early", "hooli"), flags=[*old_hand, *DRY_RUN],
                                        check=False).stderr
    before = lab.get("namespace", "hooli")["metadata"]["uid"]
    lab.give(None, None, None, "hooli")

    with tenant(lab, "hooli"):
        assert lab.get("namespace", "hooli")["metadata"]["uid"] == before
        assert "kept" in lab.kubectl(*old_hand, "get", "vpcs").stdout
        assert quota_of(lab, "hooli")["count/vpcs.nimbus.dev"] == "99"
        assert lab.machine(4)["holder"]["tenant"] == "hooli"
        for command in [["kubectl", "delete", "tenant"], ["nimbus", "tenant", "delete"]]:
            assert "still holds 1 Machines" in lab.run(*command, "hooli", check=False).stderr
    await_gone(lab, "namespace", "hooli")
    assert lab.await_state(4, "ready")["holder"]["cluster"] == "onboarding"


@pytest.mark.parametrize("words, refusal", [
    (["kube-system"], "reserved"), (["nimbus-hosting"], "reserved"), (["a.b"], "Namespace's name"),
    (["acme"], "already exists"), (["x", "--admin-group", "system:authenticated"], "everyone")])
def test_a_bad_tenant_is_refused(lab, words, refusal):
    assert refusal in lab.run("nimbus", "tenant", "create", *words, check=False).stderr


BROUGHT = {"kubeconfigSecret": "cluster-globex", "endpoint": "100.127.0.7:6443", "vpc": "v",
           "podCidrName": "pods", "serviceCidrName": "services", "internalLbCidrNames": ["lb"]}


@pytest.mark.parametrize("written, refusal", [
    (cluster("c", "globex"), "forbidden"),
    (manifest("Cluster", "c", BROUGHT), "only the platform team"),
    (cluster("c", "acme", quota=[{"instanceType": "any", "nodes": 1000}]), "only the platform"),
    (cluster("c", "acme", reservation=[{"instanceType": "any", "nodes": 1}]), "only the platform"),
    (cluster("c", "acme", maxCordonedPercent=100), "only the platform team"),
    (cluster("c", "acme", endpoint="100.127.0.7:6443"), "spec.endpoint"),
    (cluster("c", "acme", kubernetesVersion="latest"), "spec.kubernetesVersion"),
    (cluster("c", "acme", vpc="kubernetes"), "spec.vpc"),
    (cluster("c", "acme", public={}), "needs sources"),
    (cluster("c", "acme", restoreFrom="../keys"), "spec.restoreFrom"),
    (cluster("c" * 31, "acme"), "metadata.name")])
def test_a_tenant_writes_only_a_hosted_cluster_of_its_own(lab, written, refusal):
    assert refusal in lab.apply(written, tenant="acme", flags=DRY_RUN, check=False).stderr


def test_a_tenant_cannot_touch_the_cluster_that_an_admin_brought(lab):
    lab.apply(cluster("c", "acme"), tenant="acme", flags=DRY_RUN)
    for words in [["delete"], ["label", "a=b"]]:
        assert "only the platform team" in lab.kubectl(
            words[0], "cluster", "acme", *words[1:], *DRY_RUN, tenant="acme", check=False).stderr
