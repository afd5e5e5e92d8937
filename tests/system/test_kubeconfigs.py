"""The command line as a client of a real API server: people's kubeconfigs, and overload."""

import json
import re
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from support import eventually

PLUGIN = """#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >>"$0.calls"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
       "status": {"token": "'"$1$REST"'"}}'
"""


@pytest.fixture
def proxy():
    """Yields the URL of one that takes any name for loopback."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            port = self.rfile.readline().split()[1].split(b":")[1].decode()
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", int(port))) as far:
                ends = [self.request.fileno(), far.fileno()]
                subprocess.run(["socat", *(f"FD:{end}" for end in ends)], pass_fds=ends)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_h15_a_proxy_a_server_name_and_a_plugin_work_as_for_kubectl(lab, proxy, tmp_path):
    config = json.loads(Path(lab.kubeconfig()).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    token = user.pop("token")
    user["exec"] = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login",
                    "args": [token[:5]], "env": [{"name": "REST", "value": token[5:]}],
                    "interactiveMode": "Never"}
    (tmp_path / "login").write_text(PLUGIN)
    (tmp_path / "login").chmod(0o755)
    cluster.update({"server": cluster["server"].replace("127.0.0.1", "api.invalid"),
                    "proxy-url": proxy})

    def outcomes(server_name):
        cluster["tls-server-name"] = server_name
        (tmp_path / "config").write_text(json.dumps(config))
        return ["machine-1" in lab.run(*command, "--kubeconfig", tmp_path / "config",
                                       check=False).stdout
                for command in [["kubectl", "get", "machines"], ["nimbus", "status"]]]

    assert outcomes("kubernetes.default.svc") == [True, True]
    theirs, ours = map(json.loads, (tmp_path / "login.calls").read_text().split())
    assert ours == theirs
    assert outcomes("another.name") == [False, False]


@pytest.mark.slow
def test_h16_an_overloaded_server_is_asked_again_no_sooner_than_it_says(lab):
    def flow_control(kind, spec):
        return {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind,
                "metadata": {"name": "refused"}, "spec": spec}

    def count(metric):
        metrics = lab.kubectl("get", "--raw", "/metrics").stdout
        return sum(map(int, re.findall(rf'{metric}{{.*"refused".* (\d+)', metrics)))

    lab.apply(
        flow_control("PriorityLevelConfiguration", {"type": "Limited", "limited": {
            "nominalConcurrencyShares": 0, "borrowingLimitPercent": 0,
            "limitResponse": {"type": "Reject"}}}),
        flow_control("FlowSchema", {
            "matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "refused"},
            "rules": [{"subjects": [{"kind": "User", "user": {"name": "globex"}}],
                       "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"],
                                          "namespaces": ["*"], "clusterScope": True}]}]}))
    try:
        eventually(lambda: lab.kubectl("auth", "whoami", tenant="globex")
                   and count("dispatched_requests_total"), "the schema to be in force")
        before = count("rejected_requests_total")
        # Even such a level takes one request at a time. This one's body is slow to come.
        with subprocess.Popen(["kubectl", *lab.as_tenant("globex"), "create", "-f", "-", "--raw",
                               "/apis/authentication.k8s.io/v1/selfsubjectreviews"],
                              env=lab.environment, stdin=subprocess.PIPE):
            eventually(lambda: count("current_executing_requests"), "the one seat to be taken")
            refusal = lab.run("nimbus", "trace", "a", "--to", "10.0.0.1", *lab.as_tenant("globex"),
                              check=False)
        assert "answered 429" in refusal.stderr
        # A request has ten seconds, and the server asks for at least one between two.
        assert 2 <= count("rejected_requests_total") - before <= 10
    finally:
        lab.kubectl("delete", "flowschema,prioritylevelconfiguration", "refused")
