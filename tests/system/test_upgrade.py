"""One data plane takes over from another, under traffic."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess

import pytest

from support import BIN, TIMEOUT, echoes, eventually, in_background, run, tcp_connection

# It plays a new data plane up to its turn to forward.
IMPOSTOR = """#!/usr/bin/python3
import signal, socket
old = socket.socket(fileno=3)
old.recv(4096)
{}
old.send(b'{{"step": "ready"}}')
old.recv(4096)
"""

# A port that is given as a device is closed by one process before the other opens it.
EITHER_KIND_OF_PORT = pytest.mark.parametrize("installed", ["shared", "device"], indirect=True)


@pytest.fixture
def installed(rig, request):
    """A host that gets only replies, so its connections last no longer than their records."""
    rig.program = shutil.copy(BIN / "nimbus-dataplane", rig.directory)
    rig.config["platform"].update(stateDirectory=str(rig.directory / "state"),
                                  flowFile=str(rig.directory / "flows"), flows=4096)
    rig.config["network"]["policies"] = [{"name": "closed", "ingress": []}]
    rig.vpc["interfaces"][0]["policies"] = ["closed"]
    if getattr(request, "param", "") == "device":
        rig.config["platform"]["uplinks"][0].update(
            interface="p0", device="net_af_packet,iface=p0,qpairs=2")
    rig.start()
    rig.address_host()
    return rig


def upgrade(rig):
    return run(BIN / "nimbus", "dataplane", "upgrade", "--socket", rig.directory / "control",
               check=False)


def install(rig, content):
    os.unlink(rig.program)
    with open(rig.program, "wb", opener=lambda path, flags: os.open(path, flags, 0o755)) as file:
        file.write(content)


@contextlib.contextmanager
def numbered_stream(rig):
    """Datagrams that flow throughout. None may come twice, and the last must come."""
    arrived = []
    with rig.host.udp_socket() as sender, rig.peer.udp_socket() as receiver:
        receiver.bind(("10.10.0.3", 9))

        def send(stop):
            number = 0
            while not stop.wait(0.002):
                sender.sendto(b"%d" % (number := number + 1), ("10.10.0.3", 9))
            sender.sendto(b"end", ("10.10.0.3", 9))

        def receive(_):
            while b"end" not in arrived[-1:]:
                arrived.append(receiver.recv(16))

        with in_background(receive), in_background(send):
            eventually(lambda: arrived, "the stream")
            yield
    assert arrived[-1] == b"end" and len(set(arrived)) == len(arrived)


@EITHER_KIND_OF_PORT
def test_connections_outlive_upgrades_and_signals_reach_the_last_process(installed):
    processes = {installed.call("status")["process"]}
    with tcp_connection(installed.host, installed.peer, "10.10.0.3") as ends:
        with numbered_stream(installed):
            for _ in range(3):
                install(installed, (BIN / "nimbus-dataplane").read_bytes())
                assert "upgraded, with a pause of" in upgrade(installed).stdout, installed.log()
                processes.add(installed.call("status")["process"])
                echoes(*reversed(ends))
    assert len(processes) == 4
    installed.config["network"]["version"] = "reloaded"
    installed.write_config()
    installed.process.send_signal(signal.SIGHUP)
    eventually(lambda: installed.call("status")["version"] == "reloaded", "the reload")


def test_a_crash_of_either_process_ends_the_other_and_keeps_the_connections(installed):
    def is_served():
        with socket.socket(socket.AF_UNIX) as control:
            return control.connect_ex(str(installed.directory / "control")) == 0

    with tcp_connection(installed.host, installed.peer, "10.10.0.3") as ends:
        for kills_stand_in in [True, False]:
            assert upgrade(installed).returncode == 0
            os.kill(installed.process.pid if kills_stand_in
                    else installed.call("status")["process"], signal.SIGKILL)
            assert installed.process.wait(TIMEOUT) in (-signal.SIGKILL, 128 + signal.SIGKILL)
            eventually(lambda: not is_served(), "both to end")
            installed.start()
            echoes(*reversed(ends))


@EITHER_KIND_OF_PORT
def test_the_old_one_carries_on_if_the_new_one_fails(installed):
    go = installed.directory / "go"
    waits = f"import os, time\nwhile not os.path.exists('{go}'): time.sleep(0.01)"
    sends_nothing = """old.send(b'{"received": 99, "sent": 0}')\nsignal.pause()"""
    process = installed.call("status")["process"]
    with tcp_connection(installed.host, installed.peer, "10.10.0.3") as ends:
        for program, cause in [("not a program", "Exec format error"),
                               ("#!/bin/sh\nexit 1", "it has exited"),
                               (IMPOSTOR.format(""), "it has exited"),
                               (IMPOSTOR.format("") + "signal.pause()", "have not run for 2 s")]:
            install(installed, program.encode())
            refusal = upgrade(installed)
            assert refusal.returncode == 1 and cause in refusal.stderr
            echoes(*reversed(ends))

        install(installed, (IMPOSTOR.format(waits) + sends_nothing).encode())
        assert installed.call("upgrade", id="last")["upgrade"]["state"] == "Running"
        assert "under way" in installed.call("upgrade", id="another")["error"]
        echoes(*ends)
        go.touch()
        eventually(lambda: "took 99 packets and sent none"
                   in installed.call("status")["upgrade"].get("problem", ""), "the verdict")
        echoes(*reversed(ends))
    assert installed.call("status")["process"] == process


def test_state_in_an_unknown_format_is_refused_and_left_alone(installed):
    keys = installed.directory / "state" / "keys.json"
    before = keys.read_bytes()
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.send(json.dumps({"format": 2}).encode())
        ended = subprocess.run(["sh", "-c", 'exec "$@" 3<&0', "-", installed.program, "--config",
                                installed.directory / "config.yaml", "--take-over"], stdin=theirs)
        assert ended.returncode == 1
        assert "in format 2, and this release reads 1" in json.loads(ours.recv(4096))["problem"]
    assert keys.read_bytes() == before


def test_a_data_plane_that_saves_nothing_says_what_to_set(rig):
    rig.start()
    assert "platform.flowFile and platform.stateDirectory" in upgrade(rig).stderr


def test_r3_flows_outlast_a_change_of_workers_and_a_loss_is_reported(installed):
    def restart():
        installed.process.terminate()
        installed.process.wait(TIMEOUT)
        installed.start()

    def losses():
        return installed.call("status")["lostState"]

    with tcp_connection(installed.host, installed.peer, "10.10.0.3") as ends:
        for change in [{"workers": 1}, {"workers": 2, "flows": 4096}]:
            installed.config["platform"].update(change)
            restart()
            echoes(*reversed(ends))
            assert losses() == []

    saved = installed.directory / "state" / "network.json"
    network = installed.config.pop("network")
    restart()
    installed.call("apply", network=network)
    document = json.loads(saved.read_text())
    document["network"]["novelty"] = True
    saved.write_text(json.dumps(document))
    restart()
    (loss,) = losses()
    assert "network.json" in loss and "novelty" in loss
