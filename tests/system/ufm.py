"""A mock of NVIDIA UFM, written from its REST API Guide (6.20). No real UFM has been run.

It has the lab's ports and leaf switches, and keeps partitions, but programs nothing.
"""

import base64
import contextlib
import http.server
import json
import re
import socketserver
import ssl
import threading
from itertools import product

from infiniband import MACHINES, RAILS, guid
from support import run

PASSWORD = "pass:wörd"
TOKEN = "aToken"
SIGN_INS = {"ufmRest": base64.b64encode(f"admin:{PASSWORD}".encode()).decode(), "ufmRestV3": TOKEN}
SPINE = "02ff000000000001"


class RefusalError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def port(system, name, number, port_guid, peer):
    return {"name": f"{system}_{number}", "systemID": system, "system_name": name, "number": number,
            "dname": str(number), "guid": port_guid, "lid": 1, "peer": peer, "active_width": "4x",
            "active_speed": "NDR", "physical_state": "Link Up", "logical_state": "Active"}


class Ufm:
    def __init__(self):
        self.partitions = {}  # By key, and then by GUID.
        self.default_membership = "limited"
        self.config = {"subnet_prefix": "0xfe80000000000000", "m_key": "0x10", "sm_key": "0x20",
                       "sa_key": "0x30", "m_key_per_port": True}
        self.refuses_changes = False
        self.actions = []
        self.ports = {"Computer": [], "Switch": []}
        for number, rail in product(MACHINES, RAILS):
            group, place = divmod(number - 1, 2)
            leaf, name = f"02ff0000000001{group * 8 + rail:02x}", f"leaf-{group + 1}-{rail}"
            own = guid(number, rail)[2:]
            self.ports["Computer"].append(
                port(own, f"host-{number}", 1, own, f"{leaf}_{place + 1}"))
            self.ports["Switch"].append(port(leaf, name, place + 1, leaf, f"{own}_1"))
            if place == 0:
                uplink = group * 8 + rail + 1
                self.ports["Switch"] += [port(leaf, name, 5, leaf, f"{SPINE}_{uplink}"),
                                         port(SPINE, "spine-1", uplink, SPINE, f"{leaf}_5")]

    def keys_of(self, number):
        """For each of its ports, {key: (membership, index0)}."""
        return [{key: (members[own]["membership"], members[own]["index0"])
                 for key, members in list(self.partitions.items()) if own in members}
                for own in (guid(number, rail)[2:] for rail in RAILS)]

    def answer(self, method, path, body):
        if method == "GET":
            return self.read(path)
        if self.refuses_changes:
            raise RefusalError(403, "this user may only monitor")
        if (method, path) == ("POST", "/actions"):
            self.actions.append((body["action"], body["params"]["port_id"]))
        elif method == "DELETE":
            if self.partitions.pop(int(path.removeprefix("/resources/pkeys/"), 16), None) is None:
                raise RefusalError(404, "no such pkey")
        else:
            self.edit(path, body)
        return {}

    def read(self, path):
        if path == "/app/smconf":
            return self.config
        if kind := re.fullmatch(r"/resources/ports\?sys_type=(\w+)", path):
            return self.ports[kind[1]]
        default = {"partition": "management", "ip_over_ib": True, "guids": []}
        if path == "/resources/pkeys/0x7fff?guids_data=true":
            return {**default, "membership": self.default_membership}
        if path == "/resources/pkeys?guids_data=true":
            return {"0x7fff": default, **{
                hex(key): {"partition": f"api_pkey_{key:#x}", "ip_over_ib": True,
                           "guids": list(members.values())}
                for key, members in list(self.partitions.items())}}
        raise RefusalError(404, "not found")

    def edit(self, path, body):
        key, guids = int(body["pkey"], 16), body["guids"]
        if not 0 < key < 0x7fff or not guids or not all(16 <= len(one) <= 20 for one in guids):
            raise RefusalError(400, "bad or missing parameters")
        if path == "/actions/remove_guids_from_pkey":
            for one in guids:
                self.partitions[key].pop(one, None)
        elif path == "/resources/pkeys":
            for one in guids:
                self.partitions.setdefault(key, {})[one] = {
                    "guid": one, "membership": body.get("membership", "full"),
                    "index0": body.get("index0", False)}
        else:
            raise RefusalError(404, "not found")


@contextlib.contextmanager
def serving(ufm, network, directory):
    """Yields its URL in that network. Its certificate is `directory`/pinned.crt."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            _, root, path = self.path.split("/", 2)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                if self.headers["Authorization"] != f"Basic {SIGN_INS[root]}":
                    raise RefusalError(401, "Unauthorized")
                status, reply = 200, ufm.answer(self.command, "/" + path, body and json.loads(body))
            except RefusalError as refusal:
                status, reply = refusal.status, {"error": str(refusal)}
            self.send_response(status)
            self.send_header("Content-Length", str(len(text := json.dumps(reply).encode())))
            self.end_headers()
            self.wfile.write(text)

        do_POST = do_DELETE = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=ufm", "-keyout",
        directory / "key", "-out", directory / "pinned.crt")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "pinned.crt", directory / "key")
    with network.entered():
        server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield f"https://127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()
