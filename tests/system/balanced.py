"""A server for the Pods behind a load balancer, and its clients."""

import asyncio
import contextlib
import dataclasses
import time

from support import TIMEOUT, eventually, in_background

# It answers a line with its Pod, its Node and its peer, except "large" and "exit". After SIGTERM it
# serves on for as many seconds as its argument says, and then tells each client that it is ending.
# "exit" cuts that time short. It waits for SIGTERM, as until then its kubelet would restart it.
SERVER = """
import asyncio, os, signal, socket, sys

writers = set()
deleted = asyncio.Event()

async def serve(reader, writer):
    writers.add(writer)
    peer = writer.get_extra_info("peername")[0]
    answer = f"{socket.gethostname()} {os.environ['NODE']} {peer}\\n".encode()
    try:
        while line := await reader.readline():
            if line == b"exit\\n":
                await deleted.wait()
                os._exit(0)
            writer.write(b"x" * 100_000 + b"\\n" if line == b"large\\n" else answer)
    except OSError:
        pass
    writers.remove(writer)
    writer.close()

async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, deleted.set)
    await asyncio.start_server(serve, "0.0.0.0", 8080, backlog=2048)
    await deleted.wait()
    await asyncio.sleep(int(sys.argv[1]))
    for writer in writers:
        writer.write(b"ending\\n")
    await asyncio.sleep(1)
    os._exit(0)

asyncio.run(main())
"""


def server_spec(lingers=0, **spec):
    """Of a Pod, which borrows its host's Python."""
    borrowed = ["usr", "lib", "lib64"]
    container = {"name": "server", "image": "busybox:lab",
                 "command": ["/usr/bin/python3", "-c", SERVER, str(lingers)],
                 "env": [{"name": "NODE",
                          "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
                 "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1,
                                    "timeoutSeconds": 10},
                 "volumeMounts": [{"name": name, "mountPath": f"/{name}", "readOnly": True}
                                  for name in borrowed]}
    return {"terminationGracePeriodSeconds": lingers + 10, "containers": [container],
            "volumes": [{"name": name, "hostPath": {"path": f"/{name}"}} for name in borrowed],
            **spec}


@dataclasses.dataclass
class Answer:
    pod: str
    node: int
    peer: str

    @classmethod
    def parse(cls, line):
        if not line:
            raise ConnectionAbortedError("it was closed")
        pod, node, peer = line.decode().split()
        return cls(pod, int(node.removeprefix("machine-")), peer)


def connect(network, address, source="", timeout=TIMEOUT, port=80):
    connection = network.socket()
    connection.settimeout(timeout)
    try:
        connection.bind((source, 0))
        connection.connect((address, port))
    except OSError:
        connection.close()
        raise
    return connection


def ask(connection):
    connection.sendall(b"who\n")
    return Answer.parse(connection.makefile("rb").readline())


def call(network, address, timeout=10, **options):
    """On a connection of its own. Nothing if it fails."""
    with contextlib.suppress(OSError), connect(network, address, timeout=timeout,
                                               **options) as connection:
        return ask(connection)


class Load:
    """Keeps connections open and in use, and beside them makes requests at a steady rate."""

    TIMEOUT = 15

    def __init__(self, network, address, connections, requests_per_second):
        self.network, self.address = network, address
        self.connections, self.rate = connections, requests_per_second
        self.open = {}  # The first answer on each.
        self.answered = 0
        self.failures = []  # Of requests, and of attempts to connect.
        self.breaks = []  # When, the first answer, and the error.
        self.ended = 0  # With their Pods.

    @contextlib.contextmanager
    def running(self):
        def run(stop):
            with self.network.entered():
                asyncio.run(self._run(stop))

        with in_background(run):
            self.await_connections()
            yield self

    def await_connections(self):
        eventually(lambda: len(self.open) == self.connections, "all connections to be open")

    async def _run(self, stop):
        async with asyncio.TaskGroup() as tasks:
            for number in range(self.connections):
                tasks.create_task(self._keep(number, stop))
            due = time.monotonic()
            while not stop.is_set():
                tasks.create_task(self._request())
                due += 1 / self.rate
                await asyncio.sleep(due - time.monotonic())

    async def _open(self):
        try:
            async with asyncio.timeout(self.TIMEOUT):
                reader, writer = await asyncio.open_connection(self.address, 80)
                writer.write(b"who\n")
                return reader, writer, Answer.parse(await reader.readline())
        except (OSError, ValueError) as error:
            self.failures.append((time.time(), repr(error)))

    async def _request(self):
        if opened := await self._open():
            opened[1].close()
            self.answered += 1

    async def _keep(self, number, stop):
        await asyncio.sleep(number / self.rate)
        while not stop.is_set():
            if not (opened := await self._open()):
                await asyncio.sleep(1)
                continue
            reader, writer, self.open[number] = opened
            try:
                await self._use(reader, writer, stop)
            except OSError as error:
                self.breaks.append((time.time(), self.open[number], repr(error)))
            del self.open[number]
            writer.close()

    async def _use(self, reader, writer, stop):
        while not stop.is_set():
            try:
                line = await asyncio.wait_for(reader.readline(), 2)
            except TimeoutError:
                writer.write(b"who\n")
                line = await asyncio.wait_for(reader.readline(), self.TIMEOUT)
            if line == b"ending\n":
                self.ended += 1
                return
            Answer.parse(line)
