"""A Zone with two edges loses either, in several ways.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ┬ edge ─── dc0 ─ eth0 ┬ router
                                  └ edge-2 ─ dc0 ─ eth2 ┘
"""

import contextlib
import json
import operator

import pytest

from bird import Bird
from lab import Lab
from office import IN_OFFICE, bird_config, connect, is_up, link, set_up_router
from support import echoes, eventually, tcp_connection

pytestmark = pytest.mark.full
LINKS = {"edge": 0, "edge-2": 2}
INTERNET = "198.51.100.53"


@pytest.fixture(scope="module")
def zone(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("edges"))
    try:
        lab("up", "--edges", "2")
        lab.start_two_tenants()
        set_up_router(lab.box("router"), {n: f"eth{n}" for n in LINKS.values()})
        with Bird(tmp_path_factory.mktemp("bird"), IN_OFFICE[0]).running(
                lab.box("router"), bird_config(LINKS.values())) as bird:
            connect(lab, *map(link, LINKS.values()))
            yield lab, bird
    finally:
        lab("down")


@contextlib.contextmanager
def failed(lab, edge, parts):
    """Each part is a process to stop, or a port to unplug."""
    with contextlib.ExitStack() as stack:
        for part in parts.split("+"):
            fail = lab.unplugged if part in ["p0", "p1", "dc0", "wan"] else lab.stopped
            stack.enter_context(fail(f"{edge}/{part}"))
        yield


def await_both_links(lab, bird):
    lab.await_health()
    for n in LINKS.values():
        eventually(lambda: is_up(lab, f"dc{n}") and bird.learned(f"v4_{n}")
                   and bird.learned(f"v6_{n}"), f"dc{n} to be in use")


@pytest.mark.parametrize("parts", ["dc0", "p0+p1", "dataplane", "speaker", "bgpd"])
@pytest.mark.parametrize("edge", LINKS)
def test_a_tenants_connections_to_its_office_go_on(zone, edge, parts):
    lab, bird = zone
    await_both_links(lab, bird)
    host, router = lab.box("host-1"), lab.box("router")
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(tcp_connection(host, router, address))
                       for address in IN_OFFICE * 8]
        with failed(lab, edge, parts):
            for ends in connections:
                echoes(*ends)
    await_both_links(lab, bird)


@pytest.mark.parametrize("parts", ["wan", "p0+p1"])
@pytest.mark.parametrize("edge", LINKS)
def test_connections_to_the_internet_go_on(zone, edge, parts):
    lab, bird = zone
    await_both_links(lab, bird)
    with contextlib.ExitStack() as stack:
        connections = [
            stack.enter_context(tcp_connection(lab.box("host-1"), lab.box("internet"), INTERNET))
            for _ in range(16)]
        with failed(lab, edge, parts):
            for ends in connections:
                echoes(*ends)


def test_an_edge_that_is_stopped_lowers_its_links_and_one_that_crashes_does_not(zone):
    lab, bird = zone

    def carrier_changes():
        shown = [lab.box(box).run("ip", "-j", "-s", "-s", "link", "show", "eth0").stdout
                 for box in ["internet", "router"]]
        return [json.loads(one)[0]["stats64"]["tx"]["carrier_changes"] for one in shown]

    await_both_links(lab, bird)
    before = carrier_changes()
    lab("kill", "edge/dataplane")
    lab.box("host-1").await_reach(INTERNET)
    await_both_links(lab, bird)
    assert carrier_changes() == before
    lab.exec("edge", "kill", lab.dataplane("edge")["process"])
    eventually(lambda: all(map(operator.gt, carrier_changes(), before)), "both to be lowered")
    await_both_links(lab, bird)
