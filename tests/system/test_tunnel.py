"""nimbus-tunnel by itself: who may be an agent, and what a caller is told."""

import contextlib
import os
import socket
import subprocess

import pytest

from support import BIN, TIMEOUT, Network, echoes, eventually, run


@pytest.fixture
def start(tmp_path):
    """Yields a network of its own, and a function that starts a server or an agent in it."""
    def issue(name, subject, *options):
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", subject, "-keyout",
            f"{name}.key", "-out", name, *options, cwd=tmp_path)

    issue("authority", "/CN=cluster")
    signed = ["-CA", "authority", "-CAkey", "authority.key"]
    issue("server", "/CN=api", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    issue("node", "/O=system:nodes/CN=system:node:a", *signed)
    issue("user", "/O=system:masters/CN=someone", *signed)
    issue("stranger", "/O=system:nodes/CN=system:node:b")
    network = Network.new()
    with contextlib.ExitStack() as stack:
        def start_one(identity, *words):
            log = tmp_path / f"{identity}.log"
            with network.entered(), log.open("w") as output:
                process = stack.enter_context(subprocess.Popen(
                    [BIN / "nimbus-tunnel", *words, "--authority=authority", "--certificate",
                     identity, "--key", f"{identity}.key"], cwd=tmp_path, stderr=output))
            stack.callback(process.kill)
            return log

        yield network, start_one
    os.close(network.fd)


def call(directory, port, host="127.0.0.1", server="socket"):
    caller = socket.socket(socket.AF_UNIX)
    caller.settimeout(TIMEOUT)
    caller.connect(str(directory / server))
    caller.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: any\r\n\r\n".encode())
    return caller, caller.recv(4096).decode()


def test_h9_only_a_node_of_the_cluster_carries_calls(start, tmp_path):
    network, start_one = start
    log = start_one("server", "server", "--socket=socket", "--listen=0.0.0.0:8132")
    for identity, refusal in [("user", "someone is not a Node"), ("stranger", "verify failed")]:
        start_one(identity, "agent", "--server=127.0.0.1:8132")
        eventually(lambda: refusal in log.read_text(), f"{identity} to be refused")
    misled = start_one("node", "agent", "--server=127.0.0.2:8132")
    eventually(lambda: "verify failed" in misled.read_text(), "a server of another address")

    start_one("node", "agent", "--server=127.0.0.1:8132")
    with network.socket() as callee:
        callee.bind(("127.0.0.1", 443))
        callee.listen()
        for _ in range(5):  # More than an agent keeps idle.
            caller, answer = call(tmp_path, 443)
            with caller, callee.accept()[0] as far:
                assert answer.startswith("HTTP/1.1 200")
                echoes(caller, far, os.urandom(50000))
    caller, answer = call(tmp_path, 443)
    with caller:
        assert answer.startswith("HTTP/1.1 502") and "refused" in answer


def test_an_agent_looks_names_up_and_serves_every_server_at_its_address(start, tmp_path):
    network, start_one = start
    servers = ["0", "1", "2"]
    for server in servers:
        start_one("server", "server", f"--socket={server}", f"--listen=0.0.0.0:900{server}",
                  "--servers=3")
        eventually((tmp_path / server).exists, "the server to listen")
    network.run("nft", "-f", "-", input="""table ip balance { chain out {
        type nat hook output priority 0;
        tcp dport 8132 redirect to numgen random mod 3 map { 0 : 9000, 1 : 9001, 2 : 9002 }
        }
        }""")
    start_one("node", "agent", "--server=127.0.0.1:8132")
    with network.socket() as callee:
        callee.bind(("127.0.0.1", 443))
        callee.listen()
        for server in sorted(servers * 5):
            caller, answer = call(tmp_path, 443, "localhost", server)
            with caller:
                assert answer.startswith("HTTP/1.1 200")
                callee.accept()[0].close()
    caller, answer = call(tmp_path, 443, "$(reboot)", "0")
    with caller:
        assert answer.startswith("HTTP/1.1 502 that is not a host")
