"""What a tenant has written never reaches the next.

    mgmt ─ out of band ─ a proxy that hides drives ─ host-1's BMC
"""

import contextlib
import http.client
import http.server
import json
import ssl
import threading

import pytest

from support import eventually

pytestmark = pytest.mark.full


@contextlib.contextmanager
def drives_hidden_while_off(lab, directory):
    """machine-1's BMC then behaves like those that learn of drives from the running host."""
    network, bmc = lab.box("bmc"), lab.get("machine", "machine-1")["spec"]["bmc"]

    def ask(method, path, body, headers):
        with network.entered(), contextlib.closing(
                http.client.HTTPConnection("127.0.0.1", 8151)) as connection:
            connection.request(method, path, body, dict(headers))
            reply = connection.getresponse()
            return reply, reply.read()

    class Proxy(http.server.BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply, body = ask(self.command, self.path, body, self.headers)
            if self.path.endswith("/Drives") and json.loads(ask(
                    "GET", "/redfish/v1/Systems/1", None, self.headers)[1])["PowerState"] == "Off":
                body = b'{"Members": []}'
            self.send_response(reply.status)
            for name in {"X-Auth-Token", "Location", "ETag"} & set(reply.headers):
                self.send_header(name, reply.headers[name])
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = forward

        def log_message(self, *arguments):
            pass

    (directory / "host.pem").write_text(lab.exec("bmc", "cat", "/etc/bmc/host.pem").stdout)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "host.pem")
    with network.entered():
        server = http.server.ThreadingHTTPServer((bmc["address"], 0), Proxy)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        lab.patch("machine", "machine-1", {"bmc": {"address": "%s:%d" % server.server_address}})
        yield
    finally:
        lab.patch("machine", "machine-1", {"bmc": bmc})
        server.shutdown()
        server.server_close()


def test_s1_a_release_fails_if_the_bmc_does_not_list_a_drive_on_record(lab, tmp_path):
    lab.give("acme", None, None, None)
    usual = lab.get("zone", "lab-01a")["spec"]["lifecycle"]
    lab.exec("host-1", "touch", "/run/disk/secret")
    with drives_hidden_while_off(lab, tmp_path):
        lab.patch("zone", "lab-01a", {"lifecycle": {"timers": {"flashSeconds": 10}}})
        lab.assign(1, None)
        status = eventually(
            lambda: (status := lab.machine(1))["state"] in ["fail", "ready"] and status, "its end")
        assert status["state"] == "fail" and "no longer lists the drive" in status["cause"]
    lab.patch("zone", "lab-01a", {"lifecycle": usual})
    lab.run("nimbus", "machine", "retry", "machine-1")
    lab.await_state(1, "ready")
    assert not lab.exec("host-1", "ls", "/run/disk").stdout
