"""Things that go wrong in a lab of two tenants, and a watch on what their packets do meanwhile."""

import collections
import contextlib
import select
import socket
import threading

import yaml
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Dot1Q, Ether

from lab import attachment, manifest, peering, policy, vpc
from support import GATEWAY_MAC, eventually

HOSTS = {"host-1": "acme", "host-2": "acme", "host-3": "globex", "host-4": "globex"}
SWITCHES = ["tor-1", "tor-2"]
DPUS = ["dpu-1", "dpu-2", "dpu-3", "dpu-4", "edge"]
PROCESSES = [*(f"{dpu}/{name}" for dpu in DPUS
               for name in ["dataplane", "dataplane", "operator", "speaker", "bgpd", "zebra"]),
             *(f"{switch}/bgpd" for switch in SWITCHES),
             *(f"mgmt/{name}" for name in ["controller", "apiserver", "etcd"] * 3)]
# Both tenants have these, and the last two come and go.
ADDRESSES = ["::ffff:10.10.0.1", "::ffff:10.10.0.3", "fd00:10::1", "fd00:10::3",
             "::ffff:10.20.0.1", "::ffff:10.20.0.3"]
# A tenant's first host is also in its VPC `shared`, which may be peered with the other's.
SHARED = {"acme": ("host-1", "10.40.0"), "globex": ("host-3", "10.50.0")}
CROSSING, TAGGED = b"<through the peering>", b"<with a tag>"
SILENCE = """table netdev chaos {{
  chain silence {{ type filter hook ingress device {} priority 0; policy drop; }}
}}"""


def other_than(tenant):
    return "globex" if tenant == "acme" else "acme"


def encryption_of(tenant):
    return "Required" if tenant == "acme" else "None"


def fill_ports(lab):
    """Puts `shared` on eth1, and leaves no port free, so that a further VPC gets a VLAN."""
    for name, third in [("shared", 0), ("filler-1", 1), ("filler-2", 2)]:
        lab.enforce(*(item for tenant, (host, net) in SHARED.items() for item in [
            vpc(name, f"{net[:-1]}{third}.0/24", namespace=tenant,
                encryption=encryption_of(tenant)),
            attachment(name, name, host.replace("host", "machine"), tenant)]))
    lab.apply(peering("acme/training", "globex/shared"))  # The other half never comes.


def frames_of(tenant, host):
    """By interface. Of those with the tenant's mark, none may reach the other tenant."""
    own, other = (f"{SHARED[name][1]}.1" for name in [tenant, other_than(tenant)])
    mark = f"<marked by {tenant}>".encode()

    def frame(interface, source, destination, text, tag=None):
        link = Ether(src=host.mac(interface), dst=GATEWAY_MAC)
        return interface, bytes((link / Dot1Q(vlan=tag) if tag else link)
                                / IP(src=source, dst=destination) / UDP(dport=9) / text)
    return [frame("eth1", own, other, CROSSING), frame("eth1", own, "10.10.0.1", mark),
            frame("eth0", "10.10.0.1", other, mark), frame("eth1", "10.10.0.1", other, mark),
            frame("eth0", own, other, mark, 101), frame("eth0", "10.20.0.1", other, mark, 101),
            *(frame("eth0", f"10.20.0.{n}", f"10.20.0.{4 - n}", mark + TAGGED, tag)
              for n in [1, 3] for tag in [101, 102])]


class MarkedTraffic:
    """Every host sends its tenant's name to every address. Hosts and switches note what comes."""

    def __init__(self, lab):
        self.sightings = collections.Counter()  # By box and tenant.
        self.crossed = set()  # The boxes and interfaces that have had a packet from a peer.
        self.had_tagged = set()  # The boxes that have had a packet that was sent with a tag.
        self.rounds = 0
        self._frames = {box.socket(socket.AF_PACKET, socket.SOCK_RAW): frames_of(tenant, box)
                        for tenant, (host, _) in SHARED.items() for box in [lab.box(host)]}
        self._senders = {lab.box(host).socket(socket.AF_INET6, socket.SOCK_DGRAM): tenant
                         for host, tenant in HOSTS.items()}
        self._taps = {lab.box(box).socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)): box
                      for box in [*HOSTS, *SWITCHES]}
        for one in [*self._senders, *self._frames, *self._taps]:
            one.setblocking(False)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for one in [*self._senders, *self._frames, *self._taps]:
            one.close()

    def _run(self):
        while not self._stop.wait(0.02):
            for sender, tenant in self._senders.items():
                for address in ADDRESSES:
                    with contextlib.suppress(OSError):
                        sender.sendto(f"<marked by {tenant}>".encode(), (address, 9))
            for sender, frames in self._frames.items():
                for interface, frame in frames:
                    with contextlib.suppress(OSError):
                        sender.sendto(frame, (interface, 0))
            while ready := select.select(list(self._taps), [], [], 0)[0]:
                for tap in ready:
                    self._note(self._taps[tap], *tap.recvfrom(65536))
            self.rounds += 1

    def _note(self, box, frame, origin):
        if origin[0] != "lo" and origin[2] != socket.PACKET_OUTGOING:
            self.sightings.update((box, tenant) for tenant in ["acme", "globex"]
                                  if f"<marked by {tenant}>".encode() in frame)
            if CROSSING in frame:
                self.crossed.add((box, origin[0]))
            if TAGGED in frame:
                self.had_tagged.add(box)

    def await_rounds(self, count):
        goal = self.rounds + count
        eventually(lambda: self.rounds >= goal, "more traffic")

    def await_all_hosts(self):
        before = self.sightings.copy()
        eventually(lambda: all(self.sightings[key] > before[key] for key in HOSTS.items()),
                   "every host to hear from its tenant")


def extras_of(tenant):
    """What a tenant makes and deletes, by name. None of it may disturb its first VPC."""
    machines = [host.replace("host", "machine") for host in HOSTS if HOSTS[host] == tenant]
    return {
        f"{tenant}'s half": [peering(f"{tenant}/shared", f"{other_than(tenant)}/shared")],
        f"{tenant}'s second VPC": [
            *(attachment(f"extra-{machine}", "extra", machine, tenant) for machine in machines),
            vpc("extra", "10.20.0.0/24", namespace=tenant, encryption=encryption_of(tenant))],
        f"{tenant}'s policy": [policy("extra", namespace=tenant, ingress=[
            {"action": "Deny", "protocol": "TCP", "ports": [23]}, {"action": "Allow"}])],
        f"{tenant}'s PublicIP": [
            manifest("PublicIP", "extra", {"attachment": machines[1]}, tenant)]}


class Chaos:
    """Each step begins a trouble or ends one. The choices depend on `random` alone."""

    def __init__(self, lab, random):
        self.lab, self.random = lab, random
        self.troubles = {}  # How to end each, by its name.
        self.extras = {**extras_of("acme"), **extras_of("globex")}
        self.wanted = set()

    def make_all(self):
        self.wanted = set(self.extras)
        assert all(self._store(name) for name in self.extras)

    def step(self):
        if len(self.troubles) > self.random.randrange(4):
            return self._end(self.random.choice(sorted(self.troubles)))
        self.random.choice([self._kill, self._kill, self._stop, self._pull, self._silence,
                            self._upgrade, self._edit, self._edit, self._edit])()

    def end_all(self):
        for name in list(self.troubles):
            self._end(name)
        self.wanted.clear()
        for name in self.extras:
            eventually(lambda: self._store(name), f"{name} to go")

    def _begin(self, name, begin, end):
        if name not in self.troubles:
            print("begin:", name)
            self.troubles[name] = end
            begin()

    def _end(self, name):
        print("end:", name)
        self.troubles.pop(name)()

    def _kill(self):
        process = self.random.choice(PROCESSES)
        print("kill:", process)
        self.lab("kill", process)

    def _stop(self):
        process = self.random.choice(PROCESSES)
        self._begin(f"{process} is stopped", lambda: self.lab("stop", process),
                    lambda: self.lab("start", process))

    def _pull(self):
        port = f"{self.random.choice(DPUS)}/{self.random.choice(['p0', 'p1'])}"
        self._begin(f"{port} is pulled", lambda: self.lab("link", port, "down"),
                    lambda: self.lab("link", port, "up"))

    def _silence(self):
        """A partition that leaves every carrier up: from management, or in the fabric."""
        box, port = self.random.choice([
            *((dpu, "oob") for dpu in DPUS),
            *((switch, f"swp{number}") for switch in SWITCHES for number in range(1, 5))])

        def nft(commands):
            self.lab.exec(box, "/usr/sbin/nft", "--file", "-", input=commands)
        self._begin(f"{box} is deaf on a port", lambda: nft(SILENCE.format(port)),
                    lambda: nft("delete table netdev chaos"))

    def _upgrade(self):
        dpu = self.random.choice(DPUS)
        print("upgrade:", dpu)
        self.lab.exec(dpu, "nimbus", "dataplane", "upgrade", check=False)

    def _edit(self):
        name = self.random.choice(sorted(self.extras))
        self.wanted ^= {name}
        print("make:" if name in self.wanted else "delete:", name)
        self._store(name)

    def _store(self, name):
        """The API server may be down, and a VPC is refused while it has attachments."""
        delete = ["delete", "--ignore-not-found", "--wait=false"]
        verb = ["apply"] if name in self.wanted else delete
        return self.lab.kubectl(*verb, "--request-timeout=2s", "-f", "-", check=False,
                                input=yaml.dump_all(self.extras[name])).returncode == 0
