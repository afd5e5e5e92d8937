"""What a tenant expects of any Node. The same checks run on namespace hosts and on VMs."""

import base64

from support import eventually, run

IMAGE = "registry.test/busybox"
WEBHOOK = """
import http.server, json, ssl

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": False,
                              "status": {"message": "the Pod says no"}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/webhook/certificate", "/webhook/key")
server = http.server.ThreadingHTTPServer(("", 8443), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def resource(kind, name, api="v1", **fields):
    return {"apiVersion": api, "kind": kind,
            "metadata": {"name": name, "labels": {"app": name}}, **fields}


def served(name, port, container, volumes=()):
    """A Pod, and its Service."""
    container = {"name": name, "image": IMAGE, **container}
    return [resource("Pod", name, spec={"terminationGracePeriodSeconds": 1,
                                        "containers": [container], "volumes": list(volumes)}),
            resource("Service", name, spec={"selector": {"app": name}, "ports": [{"port": port}]})]


def await_pod(cluster, name):
    eventually(lambda: cluster.kubectl("wait", f"pod/{name}", "--for=condition=Ready",
                                       check=False).returncode == 0, f"Pod {name}")


def check_names_the_internet_exec_and_logs(cluster):
    def inside(*command):
        done = cluster.kubectl("exec", "hello", "--", *command, check=False)
        return done.stdout if done.returncode == 0 else ""

    script = "echo hello from a Pod | tee /tmp/index.html; exec httpd -f -p 8080 -h /tmp"
    cluster.apply(*served("hello", 8080, {"command": ["sh", "-c", script],
                                          "ports": [{"containerPort": 8080, "hostPort": 8088}]}))
    try:
        await_pod(cluster, "hello")
        eventually(lambda: "Pod" in cluster.kubectl("logs", "hello", check=False).stdout, "its log")
        service = cluster.kubectl("get", "service", "hello", "-o=jsonpath={.spec.clusterIP}").stdout
        eventually(lambda: service in inside("nslookup", "-type=a",
                                             "hello.default.svc.cluster.local"), "a Service's name")
        assert "198.51.100.1" in inside("nslookup", "-type=a", "www.test")
        assert "1 packets received" in inside("ping", "-c", "1", "198.51.100.1")
        assert inside("wget", "-qO-", "127.0.0.1:8080") == "hello from a Pod\n"
        host = cluster.kubectl("get", "pod", "hello", "-o=jsonpath={.status.hostIP}").stdout
        assert inside("wget", "-qO-", f"{host}:8088") == "hello from a Pod\n"
    finally:
        cluster.kubectl("delete", "pod,service", "hello")


def check_that_a_webhook_is_called(cluster, directory):
    """Busybox has no TLS server, so the Pod borrows its host's Python."""
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=webhook",
        "-addext", "subjectAltName=DNS:webhook.default.svc", "-keyout", directory / "key", "-out",
        directory / "certificate")
    files = {name: (directory / name).read_text() for name in ["key", "certificate"]}
    borrowed = ["usr", "lib", "lib64"]
    container = {"command": ["/usr/bin/python3", "-c", WEBHOOK],
                 "readinessProbe": {"tcpSocket": {"port": 8443}, "periodSeconds": 1},
                 "volumeMounts": [{"name": name, "mountPath": f"/{name}", "readOnly": True}
                                  for name in [*borrowed, "webhook"]]}
    volumes = [{"name": "webhook", "secret": {"secretName": "webhook"}},
               *({"name": name, "hostPath": {"path": f"/{name}"}} for name in borrowed)]
    hook = {"name": "webhook.test.example", "admissionReviewVersions": ["v1"],
            "sideEffects": "None", "timeoutSeconds": 30,
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"],
                       "resources": ["resourcequotas"]}],
            "clientConfig": {"caBundle": base64.b64encode(files["certificate"].encode()).decode(),
                             "service": {"namespace": "default", "name": "webhook", "port": 8443}}}
    cluster.apply(resource("Secret", "webhook", stringData=files),
                  *served("webhook", 8443, container, volumes),
                  resource("ValidatingWebhookConfiguration", "webhook",
                           "admissionregistration.k8s.io/v1", webhooks=[hook]))
    try:
        await_pod(cluster, "webhook")
        eventually(lambda: "the Pod says no" in cluster.kubectl(
            "create", "quota", "any", "--dry-run=server", check=False).stderr, "its verdict")
    finally:
        cluster.kubectl("delete", "validatingwebhookconfiguration,pod,service,secret", "webhook")
