"""What all system tests share: running programs, waiting, and working inside a network."""

import contextlib
import ctypes
import http.server
import json
import os
import socket
import socketserver
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
RELEASE = os.environ.get("NIMBUS_RELEASE")  # Its programs are tested in place of this checkout's.
BUILD = ROOT / "build" / "releases" / RELEASE if RELEASE else ROOT / "build"
BIN = BUILD / "bin"
DEPLOY = BUILD / "share" / "nimbus" / "deploy"
GATEWAY_MAC = "02:6e:00:00:00:01"
SO_RCVBUFFORCE = 33
TIMEOUT = 90


def run(*command, check=True, **options):
    done = subprocess.run([str(word) for word in command], text=True, capture_output=True,
                          timeout=max(300, TIMEOUT), **options)
    assert not check or done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done


def eventually(condition, what):
    """Returns the first true value of condition(). Asking costs CPU, so it asks ever less often."""
    start = time.monotonic()
    while True:
        try:
            if value := condition():
                return value
            lack = ""
        except KeyError as field:  # A new object has no status yet.
            lack = f": there is no {field}"
        waited = time.monotonic() - start
        assert waited < TIMEOUT, f"gave up waiting for {what}{lack}"
        time.sleep(min(0.05 + waited / 8, TIMEOUT / 180))


@contextlib.contextmanager
def longer_timeout(seconds=1800):
    """For what takes minutes by its nature: a build, or a boot on an emulated CPU."""
    with mock.patch.dict(globals(), TIMEOUT=seconds):
        yield


@contextlib.contextmanager
def in_background(action):
    """Runs action(stop) beside the block, whose end sets that Event. Its failure is the test's."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(action, stop)
        try:
            yield
        finally:
            stop.set()
    outcome.result()


def _setns(fd):
    assert ctypes.CDLL(None).setns(fd, 0) == 0


class Network:
    """A network namespace. Sockets and programs made in it stay in it."""

    def __init__(self, fd):
        self.fd = fd

    @classmethod
    def new(cls):
        with cls(None).entered():
            assert ctypes.CDLL(None).unshare(0x40000000) == 0
            run("ip", "link", "set", "lo", "up")
            return cls(os.open("/proc/thread-self/ns/net", os.O_RDONLY))

    @contextlib.contextmanager
    def entered(self):
        with open("/proc/thread-self/ns/net") as before:
            if self.fd is not None:
                _setns(self.fd)
            try:
                yield
            finally:
                _setns(before.fileno())

    @property
    def path(self):
        return f"/proc/{os.getpid()}/fd/{self.fd}"

    def run(self, *command, **options):
        with self.entered():
            return run(*command, **options)

    def ip(self, *commands):
        return self.run("ip", "-batch", "-", input="\n".join(commands) + "\n").stdout

    def mac(self, interface):
        return json.loads(self.run("ip", "-j", "link", "show", interface).stdout)[0]["address"]

    def socket(self, *arguments):
        with self.entered():
            made = socket.socket(*arguments)
        made.settimeout(TIMEOUT)
        return made

    def udp_socket(self):
        return self.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def tap(self, interface):
        """A raw socket that sees every frame on the interface, and can send any."""
        tap = self.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
        tap.bind((interface, 3))  # ETH_P_ALL
        return tap

    def send(self, interface, *frames):
        with self.tap(interface) as tap:
            for frame in frames:
                tap.send(bytes(frame))

    def ping(self, address, *options):
        return self.run("ping", "-c", "1", "-W", "1", *options, address, check=False)

    def reaches(self, address, *options):
        return self.ping(address, *options).returncode == 0

    def curl(self, address, port, timeout=TIMEOUT, path=""):
        """What the web server there says; nothing if it does not answer."""
        host = f"[{address}]" if ":" in address else address
        return self.run("curl", "--silent", "--noproxy", "*", "--max-time", timeout,
                        f"http://{host}:{port}/{path}", check=False).stdout

    def await_reach(self, address, *options):
        eventually(lambda: self.reaches(address, *options), f"a reply from {address}")


def frames_until(tap, marker):
    """The frames that came before the first one that holds `marker`."""
    frames, deadline = [], time.monotonic() + TIMEOUT
    while marker not in (frame := tap.recv(65536)):
        assert time.monotonic() < deadline, f"gave up waiting for {marker}"
        frames.append(frame)
    return frames


@contextlib.contextmanager
def tcp_connection(client, server, address, client_port=0):
    """Yields both ends, which shows that it was this server that answered at the address."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with server.socket(family) as listener, client.socket(family) as near:
        listener.bind((address, 0))
        listener.listen()
        near.bind(("", client_port))
        near.connect((address, listener.getsockname()[1]))
        with listener.accept()[0] as far:
            far.settimeout(TIMEOUT)
            yield near, far


@contextlib.contextmanager
def web_server(network, name):
    """Yields its port. It answers with its name and the address that the request came from."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{name} {self.client_address[0].removeprefix('::ffff:')}".encode())

    class Server(socketserver.TCPServer):
        address_family = socket.AF_INET6

    with network.entered():
        server = Server(("::", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()


def echoes(near, far, data=b"still here"):
    for sender, receiver in [(near, far), (far, near)]:
        sender.sendall(data)
        assert receiver.makefile("rb").read(len(data)) == data


def drops(status, port):
    return next(item["drops"] for item in status["ports"] if item["name"] == port)
