"""A tenant's own network, behind the lab's `router`, and the DirectConnects that lead to it."""

from bird import announcements, session
from lab import manifest

OFFICE = ["172.20.0.0/24", "fd00:dc::/64"]
IN_OFFICE = ["172.20.0.1", "fd00:dc::1"]
IN_VPC = ["10.10.0.1", "fd00:10::1"]


def link(n, **spec):
    """For the router's ethN. Each edge has two of those."""
    return manifest("DirectConnect", f"dc{n}", {
        "vpc": "training", "edge": ["edge", "edge-2"][n // 2], "port": f"dc{n % 2}",
        "mac": f"02:00:00:00:fe:0{n}",
        "addresses": [
            {"address": f"172.31.{n}.1", "subnet": f"172.31.{n}.0/31", "gateway": f"172.31.{n}.0"},
            {"address": f"fd00:31:{n + 1}::1", "subnet": f"fd00:31:{n + 1}::/127",
             "gateway": f"fd00:31:{n + 1}::"}],
        "routerAsn": 64512, "importPrefixes": ["172.20.0.0/16", "fd00:dc::/48"], **spec})


def set_up_router(router, interfaces):
    """`interfaces` has their names, by the number of their link."""
    router.ip(*(f"address replace {address} dev lo" for address in IN_OFFICE),
              *(f"address replace {address} dev {name}" for n, name in interfaces.items()
                for address in [f"172.31.{n}.1/31", f"fd00:31:{n + 1}::1/127"]))


def bird_config(links, routes=OFFICE):
    return (announcements(*routes)
            + 'protocol bfd { interface "*" { interval 300 ms; multiplier 5; }; }\n'
            + "".join(session(f"v4_{n}", f"172.31.{n}.0", "bfd on;")
                      + session(f"v6_{n}", f"fd00:31:{n + 1}::", "bfd on;") for n in links))


def connect(lab, *links):
    lab.enforce(*links)
    for address in IN_OFFICE:
        lab.box("host-1").await_reach(address)


def status_of(lab, name="dc0"):
    return lab.get("directconnect", name)["status"]


def is_up(lab, name):
    status = status_of(lab, name)
    return status["bfd"] and status["routes"] == len(OFFICE)
