"""A tenant that writes the most and the largest that it can. acme does, and globex is served."""

import contextlib
import http.server
import json
import ssl
import threading

import pytest
import yaml

from lab import manifest, policy, vpc
from support import RELEASE, eventually, run

PUBLIC_IPS = "count/publicips.nimbus.dev"
ETCD_LIMIT = 1536 << 10


def padded(item, size):
    """With about so many bytes of labels."""
    labels = {f"{n:063}": "v" * 63 for n in range(size // 132)}
    return {**item, "metadata": {**item["metadata"], "labels": labels}}


def create(lab, *items, **options):
    return lab.kubectl("create", "--validate=false", "-f", "-", tenant="acme",
                       input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
                       **options)


def is_served(lab):
    lab.enforce(manifest("PublicIP", "theirs", {"attachment": "machine-3"}, "globex"))
    return lab.get("publicip", "theirs", "globex")["status"]["address"]


@contextlib.contextmanager
def quota_raised(lab, name, amount):
    def set_to(value):
        lab.patch("resourcequota", "nimbus", {"hard": {name: value}})
        eventually(lambda: lab.get("resourcequota", "nimbus")["status"]["hard"][name] == value,
                   "the quota to be in force")

    usual = lab.get("resourcequota", "nimbus")["spec"]["hard"][name]
    set_to(str(amount))
    try:
        yield
    finally:
        set_to(usual)


@contextlib.contextmanager
def any_size(lab):
    """As with objects that were stored before there was a limit."""
    lab.kubectl("annotate", "namespace", "acme", "nimbus.dev/max-object-kib=4096")
    try:
        yield
    finally:
        lab.kubectl("annotate", "namespace", "acme", "nimbus.dev/max-object-kib-")


def test_t5_a_tenant_gets_a_quarter_of_the_addresses_and_an_admin_can_give_it_more(tenants):
    lab = tenants
    refusal = create(lab, *(manifest("PublicIP", f"ip-{n}", {}) for n in range(33)), check=False)
    assert f"limited: {PUBLIC_IPS}=31" in refusal.stderr
    assert len(lab.get("publicips")["items"]) == 31
    assert is_served(lab)
    assert "Forbidden" in lab.kubectl("delete", "resourcequota", "nimbus", tenant="acme",
                                      check=False).stderr
    with quota_raised(lab, PUBLIC_IPS, 32):
        lab.enforce(manifest("PublicIP", "more", {"attachment": "machine-1"}), tenant="acme")


@pytest.mark.parametrize("item, kib", [
    (manifest("PublicIP", "large", {}), 16), (vpc("large"), 64), (policy("large"), 1024),
    (manifest("VPCAttachment", "large", {"vpc": "a", "machine": "a"}), 256),
    (manifest("Trace", "large", {"attachment": "a", "to": "10.0.0.1"}), 16)],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "")
def test_t1_an_object_past_its_size_is_refused_by_that_limit(lab, item, kib):
    refusal = create(lab, padded(item, kib << 10), check=False).stderr
    assert f"the limit for a {item['kind']} is {kib} KiB" in refusal


def test_t2_an_object_with_no_room_for_a_finalizer_fails_alone_and_says_so(tenants):
    lab = tenants
    item = manifest("PublicIP", "full", {})

    def fits(size):
        """The API server drops managedFields when only they are too much."""
        filler = {**padded(item, ETCD_LIMIT - 100_000)["metadata"],
                  "annotations": {"a": "a" * size}}
        return create(lab, {**item, "metadata": filler}, check=False).returncode == 0

    with any_size(lab), lab.stopped("mgmt/controller"):
        low, high = 90_000, 102_000
        while high - low > 16:
            middle = (low + high) // 2
            if fits(middle):
                low = middle
                lab.kubectl("delete", "publicip", "full", "-n", "acme", "--wait=false")
            else:
                high = middle
        assert fits(low)
    assert "too large" in lab.await_problem("PublicIP", "acme/full", "WriteFailed")
    assert is_served(lab)
    assert 'kind="PublicIP",name="acme/full",reason="WriteFailed"' in lab.metrics()
    assert "WriteFailed" in lab.kubectl("get", "events", tenant="acme").stdout
    assert "starting again" not in lab("logs", "mgmt/controller").stdout.rpartition("leading")[2]


@pytest.mark.full
def test_t1_objects_that_add_up_to_more_than_a_reply_may_hold_stop_no_one(own_lab):
    lab = own_lab  # It leaves the whole public pool in quarantine.
    lab("up")
    lab.start_two_tenants()
    large = {"annotations": {"a": "a" * (250 << 10)}}
    has_quota = not RELEASE or lab.get("resourcequotas")["items"]
    room = quota_raised(lab, PUBLIC_IPS, 270) if has_quota else contextlib.nullcontext()
    with any_size(lab), room:
        with lab.stopped("mgmt/controller"):
            for first in range(0, 270, 30):
                create(lab, *({**item, "metadata": {**item["metadata"], **large}}
                              for n in range(first, first + 30)
                              for item in [manifest("PublicIP", f"ip-{n}", {})]))
        lab.enforce(vpc("theirs", "10.77.0.0/24", namespace="globex"))
        assert len(lab.status()["publicIPs"]) == 270
        lab.kubectl("delete", "vpc", "theirs", "-n", "globex")
        # The API server gives a request a minute, which may not be enough to delete them all.
        for first in range(0, 270, 30):
            lab.kubectl("delete", "publicips", "-n", "acme", "--wait=false",
                        *(f"ip-{n}" for n in range(first, first + 30)))
        eventually(lambda: not lab.status()["publicIPs"], "them to go")


@contextlib.contextmanager
def endless_api_server(lab, directory):
    """Yields a kubeconfig. Its list of Namespaces always has another page."""
    pem = directory / "server.pem"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=endless",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", directory / "ca.pem")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            page = {"metadata": {"resourceVersion": "1"}, "items": []}
            if "/namespaces" in self.path and "limit=1&" not in self.path:
                page["metadata"]["continue"] = "more"
                page["items"] = [{"metadata": {"name": "a", "resourceVersion": "1",
                                               "labels": {"a": "a" * 1_000_000}}}]
            self.send_response(200)
            self.end_headers()
            if "watch=" not in self.path:
                self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with lab.box("mgmt").entered():
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "ca.pem", pem)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield yaml.dump({
            "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a",
                                                                           "user": "a"}}],
            "users": [{"name": "a", "user": {"token": "a"}}],
            "clusters": [{"name": "a", "cluster": {
                "server": f"https://127.0.0.1:{server.server_port}",
                "certificate-authority-data": run("base64", "-w0", directory / "ca.pem").stdout}}]})
    finally:
        server.shutdown()
        server.server_close()


def test_t8_a_cluster_whose_list_has_no_end_is_cut_off_at_a_limit(tenants, tmp_path):
    lab = tenants
    spec = {**lab.get("cluster", "acme")["spec"], "kubeconfigSecret": "endless"}
    secret = {"apiVersion": "v1", "kind": "Secret",
              "metadata": {"name": "endless", "namespace": "nimbus-system"}}
    with endless_api_server(lab, tmp_path) as kubeconfig:
        lab.apply({**secret, "stringData": {"kubeconfig": kubeconfig}},
                  manifest("Cluster", "endless", spec))
        try:
            assert "namespaces take more than the limit of 32 MiB" in lab.await_reason(
                "cluster", "endless", "Unreachable")
            assert is_served(lab)
        finally:
            lab.kubectl("delete", "cluster", "endless", "-n", "acme")
            lab.kubectl("delete", "secret", "endless", "-n", "nimbus-system")
