"""BIRD, as a tenant runs it on a host or on its own router."""

import contextlib
import subprocess

from support import ROOT, eventually, run

PROGRAMS = ROOT / "build/tools/peers/usr/sbin"
COMMON = """
log stderr all;
protocol device {}
protocol kernel { ipv4 { export where source = RTS_BGP; }; merge paths; }
protocol kernel { ipv6 { export where source = RTS_BGP; }; merge paths; }
template bgp nimbus {
  connect delay time 1; connect retry time 1; error wait time 1, 1; local as 64512;
}
"""


def announcements(*prefixes):
    return "".join(
        f"protocol static own{version} {{ ipv{version}; " + "".join(
            f"route {prefix} unreachable; " for prefix in prefixes
            if (":" in prefix) == (version == 6)) + "}\n" for version in [4, 6])


def session(name, neighbour, options=""):
    return f"""protocol bgp {name} from nimbus {{
  neighbor {neighbour} as 65534; {options}
  ipv{6 if ":" in neighbour else 4} {{ import all; export where source = RTS_STATIC; }};
}}
"""


class Bird:
    def __init__(self, directory, router_id=None):
        """With no id, its config must be complete."""
        self._config, self._socket = directory / f"{router_id}.conf", directory / f"{router_id}.ctl"
        self._head = f"router id {router_id};{COMMON}" if router_id else ""

    @contextlib.contextmanager
    def running(self, network, config):
        self._config.write_text(self._head + config)
        with network.entered():
            process = subprocess.Popen(
                [PROGRAMS / "bird", "-f", "-c", self._config, "-s", self._socket])
        try:
            eventually(self._socket.exists, "BIRD to start")
            yield self
        finally:
            process.terminate()
            process.wait()

    def ask(self, *words):
        return run(PROGRAMS / "birdc", "-s", self._socket, *words).stdout

    def reconfigure(self, config):
        self._config.write_text(self._head + config)
        assert "Reconfigur" in self.ask("configure")

    def await_state(self, name, text="Established"):
        """Returns the session's line, which says since when it has had that state."""
        return eventually(
            lambda: text in (line := self.ask("show", "protocols", name).splitlines()[-1]) and line,
            f"session {name} to show {text}")

    def learned(self, name):
        lines = self.ask("show", "route", "protocol", name).splitlines()
        return {line.split()[0] for line in lines if "unicast" in line}
