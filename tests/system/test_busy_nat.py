"""A host that reads object storage through NAT, with default settings and Linux at both ends.

    host-1 ═ dpu-1 ─ tor-1, tor-2 ─ edge ─ internet
"""

import multiprocessing
import resource

import pytest

from support import echoes, eventually

INTERNET = "198.51.100.1"
BLOCK = 4032


@pytest.fixture
def ends(two_tenants):
    lab = two_tenants
    lab.box("host-1").await_reach(INTERNET)
    return lab.box("host-1"), lab.box("internet")


def connect(host, listener):
    near = host.socket()
    near.connect(listener.getsockname())
    return near, listener.accept()[0]


def listen(internet):
    listener = internet.socket()
    listener.bind((INTERNET, 0))
    listener.listen()
    return listener


def extra_blocks(lab):
    return lab.get("vpcattachment", "machine-1")["status"].get("extraNat", [])


def test_n1_connections_to_one_server_never_wait_for_a_port(two_tenants, ends):
    lab, (host, internet) = two_tenants, ends
    refused = lab.drops("dpu-1", "eth0")["nat_ports_exhausted"]
    with listen(internet) as listener:
        for number in range(2 * BLOCK):
            pair = connect(host, listener)
            first, second = pair if number % 2 else reversed(pair)  # Either end may close.
            first.close()
            assert second.recv(1) == b""
            second.close()
    assert lab.drops("dpu-1", "eth0")["nat_ports_exhausted"] == refused


def hold_connections(host, internet, count, opened, upgraded):
    """To a server of its own. One process may not have descriptors for all the connections."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * count + 1000,) * 2)
    listener = listen(internet)
    pairs = [connect(host, listener) for _ in range(count)]
    opened.set()
    upgraded.wait()
    for pair in pairs:
        echoes(*pair)


@pytest.mark.full
def test_n1_fifty_thousand_connections_stay_open_through_an_upgrade(two_tenants, ends):
    lab, upgraded = two_tenants, multiprocessing.Event()
    opened = [multiprocessing.Event() for _ in range(8)]
    clients = [multiprocessing.Process(target=hold_connections, daemon=True,
                                       args=[*ends, 50_000 // len(opened), event, upgraded])
               for event in opened]
    for client in clients:
        client.start()
    try:
        eventually(lambda: all(event.is_set() for event in opened), "all to be open")
        assert extra_blocks(lab)
        lab.await_reason("vpcattachment", "machine-1")
        lab.run("nimbus", "upgrade", "dpu-1")
    finally:
        upgraded.set()
    eventually(lambda: not any(client.is_alive() for client in clients), "each to carry data")
    assert {client.exitcode for client in clients} == {0}
