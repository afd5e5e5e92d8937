"""A tenant's own cluster, whose control plane runs in the management cluster.

    kubectl ─ proxy ─ mgmt ─ worker: etcd, API server, archive ─ internet ─ edge ─ dpu-N ═ host-N
"""

import json

import pytest

from hosted import HOSTING, Hosted, await_gone, cluster, hosting, tenant
from pools import node_pool
from support import eventually
from workloads import (await_pod, check_names_the_internet_exec_and_logs,
                       check_that_a_webhook_is_called, resource)


@pytest.fixture(scope="module")
def train(lab, tmp_path_factory):
    """initech's, with one Node. No admin does anything but make the tenant."""
    lab.give(None, None, None, None)
    with tenant(lab, "initech", "--machines", "1", "--viewer", "vic"):
        made = Hosted(lab, tmp_path_factory.mktemp("hosted"), "train", "initech")
        made.apply(node_pool(targetNodes=2))
        eventually(lambda: made.get("nodepool", "gpu")["status"]["currentNodes"], "a Node")
        yield made
    for kind in ["pods", "secrets", "persistentvolumeclaims", "services"]:
        eventually(lambda: not lab.get(kind, namespace=HOSTING)["items"], f"its {kind} to go")
    lab.await_health()


def host_of(train):
    (node,) = train.get("nodes")["items"]
    return train.lab.box(node["metadata"]["name"].replace("machine", "host"))


def connects(network, address, port):
    with network.socket() as caller:
        caller.settimeout(1)
        return caller.connect_ex((address, port)) == 0


def test_two_manifests_lead_to_a_pod(train, tmp_path):
    check_names_the_internet_exec_and_logs(train)
    check_that_a_webhook_is_called(train, tmp_path)
    assert len(train.get("nodes")["items"]) == 1, "its quota allows no more"
    assert "train" in train.kubectl("--context", "initech", "get", "vpcs").stdout


def test_secrets_are_encrypted_in_etcd(train):
    train.kubectl("create", "secret", "generic", "hidden", "--from-literal=a=in-a-secret")
    train.kubectl("create", "configmap", "plain", "--from-literal=a=in-a-config-map")

    def is_on_a_volume(text):
        return train.lab.exec("worker", "grep", "-rq", text, "/var/lib/volumes",
                              check=False).returncode == 0
    assert is_on_a_volume("in-a-config-map") and not is_on_a_volume("in-a-secret")


def test_each_door_is_shut_to_another_tenant(train):
    lab = train.lab
    for command in [["kubeconfig"], ["cluster", "audit"], ["cluster", "snapshot"]]:
        assert "forbidden" in lab.run("nimbus", *command, "train", "-n", "initech",
                                      *lab.as_tenant("globex"), check=False).stderr
    assert "forbidden" in lab.kubectl("get", "secrets", "-n", HOSTING, tenant="initech",
                                      check=False).stderr

    def token(*person):
        return train.signed_in_as(lab.kubeconfig("--tenant", *person))

    def archive(who, path, *options):
        return lab.box("mgmt").run(
            "curl", "-sk", "--noproxy", "*", "-o/dev/null", "-w%{http_code}", "--oauth2-bearer",
            who[1], *options, f"https://{train.status()['address']}:8443/{path}").stdout

    own, other, viewer = token("initech"), token("globex"), token("initech", "--user", "vic")
    assert "Forbidden" in train.kubectl(*other, "get", "pods", check=False).stderr
    master = token("globex", "--user", "eve", "--group", "system:masters")
    assert "logged in" in train.kubectl(*master, "get", "pods", check=False).stderr
    train.kubectl(*viewer, "get", "pods,nodes,nodepools")
    assert "Forbidden" in train.kubectl(*viewer, "get", "secrets", check=False).stderr

    snapshot = train.nimbus("cluster", "snapshot", "train").stdout.strip()
    assert archive(own, "audit") == "200"
    assert [archive(who, "audit") for who in [other, viewer, ["", "forged"]]] == ["403"] * 3
    assert archive(other, "snapshots", "-d", "{}") == "403"
    assert archive(own, "audit", "-d", "forged") == archive(own, f"snapshots/{snapshot}") == "403"

    assert "only Nimbus" in lab.kubectl(
        "patch", "cluster", "train", "--type=merge", "-p", '{"metadata": {"finalizers": null}}',
        tenant="initech", check=False).stderr


def test_the_audit_log_says_who_did_what(train):
    train.kubectl("create", "configmap", "audited")
    (event,) = eventually(lambda: [
        event for event in train.audit_log()
        if event.get("objectRef", {}).get("name") == "audited"], "the event to be archived")
    assert (event["verb"], event["user"]["username"]) == ("create", "admin-of-initech")


def test_a_webhooks_url_is_called_from_the_vpc_and_never_from_our_network(train):
    def refusal_of(host, port):
        train.apply(resource(
            "ValidatingWebhookConfiguration", "by-url", "admissionregistration.k8s.io/v1",
            webhooks=[{"name": "url.test.example", "admissionReviewVersions": ["v1"],
                       "sideEffects": "None", "timeoutSeconds": 2,
                       "clientConfig": {"url": f"https://{host}:{port}/"},
                       "rules": [{"operations": ["CREATE"], "apiGroups": [""],
                                  "apiVersions": ["v1"], "resources": ["resourcequotas"]}]}]))
        eventually(lambda: f"{host}:{port}" in train.kubectl(
            "create", "quota", "any", "--dry-run=server", check=False).stderr, "the call to fail")

    def callers_of(network, address, name=None):
        with network.socket() as listener:
            listener.bind((address, 0))
            listener.listen()
            refusal_of(name or address, listener.getsockname()[1])
            listener.setblocking(False)
            try:
                connection, (caller, _) = listener.accept()
            except BlockingIOError:
                return None
            connection.close()
            return caller

    lab = train.lab
    try:
        assert callers_of(lab.box("internet"), "198.51.100.1", "www.test").startswith("203.0.113.")
        assert callers_of(host_of(train), "127.0.0.1") == "127.0.0.1"
        assert not callers_of(lab.box("mgmt"), "192.168.0.1")
        assert not callers_of(lab.box("worker"), "100.127.0.255")
    finally:
        train.kubectl("delete", "validatingwebhookconfiguration", "by-url")


def test_components_are_put_back_until_they_are_turned_off(train):
    def proxy():
        return train.get("daemonset", "kube-proxy", "-n", "kube-system")["spec"]["template"]["spec"]

    def dns():
        return train.get("deployment", "coredns", "-n", "kube-system")

    train.kubectl("patch", "daemonset", "kube-proxy", "-n", "kube-system", "-p",
                  json.dumps({"spec": {"template": {"spec": {"nodeSelector": {"no": "where"}}}}}))
    eventually(lambda: "nodeSelector" not in proxy(), "kube-proxy to be put back")
    train.kubectl("delete", "clusterrolebinding", "nimbus:admins")
    eventually(dns, "its admins to have their rights again")

    train.change(components={"coreDNS": False})
    eventually(lambda: not dns(), "CoreDNS to go")
    train.kubectl("create", "deployment", "coredns", "-n", "kube-system", "--image=own",
                  "--replicas=0")
    train.kubectl("delete", "daemonset", "kube-proxy", "-n", "kube-system")
    eventually(lambda: train.get("daemonset", "kube-proxy", "-n", "kube-system"), "a repair")
    assert dns()["spec"]["replicas"] == 0
    train.change(components=None)
    eventually(lambda: (dns() or {})["spec"]["replicas"] == 2, "CoreDNS to return")


def test_what_cannot_be_hosted_says_why(train):
    lab = train.lab
    wishes = {"nowhere": ({"zone": "NOWHERE"}, "ZoneNotFound"),
              "future": ({"kubernetesVersion": "1.99"}, "VersionNotOffered"),
              "netless": ({"vpc": "absent", "podCidrName": "a", "serviceCidrName": "b",
                           "internalLbCidrNames": ["c"]}, "VpcNotFound")}
    lab.apply(*(cluster(name, "initech", **spec) for name, (spec, _) in wishes.items()),
              tenant="initech")
    for name, (_, reason) in wishes.items():
        lab.await_reason("cluster", name, reason, "initech")
    assert "exceeded quota" in lab.apply(cluster("fifth", "initech"), tenant="initech",
                                         check=False).stderr
    lab.kubectl("delete", "clusters", *wishes, tenant="initech")
    assert "next minor version" in train.change(kubernetesVersion="1.36", check=False).stderr
    assert "next minor version" in train.change(kubernetesVersion="1.33", check=False).stderr


@pytest.mark.full
def test_another_tenants_cluster_shares_nothing_and_is_public_only_if_asked(train, tmp_path):
    lab = train.lab
    other = Hosted(lab, tmp_path, "train", "globex")
    try:
        ours, theirs = train.status(), other.status()
        assert ours["authority"] != theirs["authority"] and "publicAddress" not in theirs
        assert connects(host_of(train), ours["address"], 6443)
        for port in [6443, 8132, 8443]:
            assert not connects(host_of(train), theirs["address"], port)
        account = train.kubectl("create", "token", "default").stdout.strip()
        assert "logged in" in other.kubectl("--token", account, "get", "pods", check=False).stderr

        other.change(public={"sources": ["198.51.100.53/32"]})
        other.await_reason("Reachable")
        public = other.status()["publicAddress"]
        (tmp_path / "authority").write_text(theirs["authority"])

        def answers(source):
            return lab.box("internet").run(
                "curl", "-s", "--noproxy", "*", "--max-time", "2", "--interface", source,
                "--cacert", tmp_path / "authority", f"https://{public}:6443/readyz",
                check=False).stdout == "ok"
        eventually(lambda: answers("198.51.100.53"), "its public address to answer")
        assert not answers("198.51.100.1") and not connects(host_of(train), public, 6443)
        other.change(public=None)
        eventually(lambda: not answers("198.51.100.53"), "its public address to close")
    finally:
        lab.kubectl("delete", "cluster", "train", tenant="globex")
    await_gone(lab, "vpc", "train", "globex")


@pytest.mark.full
def test_a_restore_brings_back_the_cluster_and_its_nodes(train):
    def pod(name):
        return resource("Pod", name, spec={"terminationGracePeriodSeconds": 1,
                                           "containers": [{"name": "a", "image": "busybox:lab"}]})

    def boots():
        return [node["status"]["nodeInfo"]["bootID"] for node in train.get("nodes")["items"]]

    train.apply(pod("before"))
    await_pod(train, "before")
    booted = boots()
    snapshot = train.nimbus("cluster", "snapshot", "train").stdout.strip()
    train.kubectl("delete", "pod", "before")
    train.kubectl("create", "configmap", "after")

    train.change(restoreFrom="20000101T000000Z")
    assert "no snapshot" in train.await_reason("RestoreFailed")
    assert train.get("configmap", "after")
    train.change(restoreFrom=snapshot)
    train.await_reason("Reachable")
    assert not train.get("configmap", "after")
    train.apply(pod("later"))
    for name in ["before", "later"]:
        eventually(lambda: train.kubectl("exec", name, "--", "true", check=False).returncode == 0,
                   f"Pod {name} to run")
    assert boots() == booted
    eventually(lambda: len(train.objects("pvc", "etcd")) == 1, "the old volume to go")
    assert any(event.get("objectRef", {}).get("name") == "after" for event in train.audit_log())


@pytest.mark.full
def test_the_platform_team_signs_in_by_a_certificate(train, tmp_path):
    lab, config = train.lab, tmp_path / "config"
    config.write_text(lab.run("nimbus", "kubeconfig", "train", "-n", "initech").stdout)
    assert "nimbus:platform:admin" in lab.kubectl("--kubeconfig", config, "auth", "whoami").stdout
    assert lab.run("nimbus", "cluster", "audit", "train", "-n", "initech").stdout


@pytest.mark.full
def test_a_detector_is_installed_with_its_rules_if_the_zone_has_one(train):
    lab = train.lab

    def detector():
        return train.get("daemonset", "node-problem-detector", "-n", "kube-system")

    lab.patch("zone", "lab-01a", {"hosting": {"images": {"problemDetector": "busybox:lab"}}})
    try:
        eventually(detector, "the detector to be installed")
        assert train.get("configmap", "nimbus-problem-rules", "-n", "kube-system")
    finally:
        lab.patch("zone", "lab-01a", {"hosting": {"images": {"problemDetector": None}}})
    eventually(lambda: not detector(), "the detector to go")


@pytest.mark.full
def test_certificates_are_renewed_and_snapshots_taken_in_time(train):
    def serial():
        with train.lab.box("mgmt").entered():
            return train.lab.run("openssl", "s_client", "-connect", f"{address}:6443", input="",
                                 check=False).stdout.partition("-----END")[0].partition("BEGIN")[2]

    address = train.status()["address"]
    seen = {serial()}
    with hosting(train.lab, certificateSeconds=60, snapshotSeconds=2, snapshotsKept=2):
        for count in [2, 3]:  # The first is for the new lifetime, and the second for its age.
            eventually(lambda: seen.add(serial()) or len(seen - {""}) == count, "a new certificate")
        before = set(train.status()["snapshots"])
        assert len(before) == 2
        eventually(lambda: not before & set(train.status()["snapshots"]), "newer snapshots")
    eventually(lambda: train.status()["reason"] == "Running" and train.get("nodes"), "it to settle")
