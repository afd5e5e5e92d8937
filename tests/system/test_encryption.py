"""Encryption in the lab, as the switches see it."""

import contextlib
import json
import os
import struct

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scapy.layers.inet import IP, UDP
from scapy.layers.ipsec import ESP, SecurityAssociation
from scapy.layers.l2 import Ether

from captures import esp_in, switch_captures
from lab import attachment, manifest
from support import echoes, eventually, in_background, tcp_connection

MARKER = b"the quick brown secret"
REASONS = ["no_key", "unencrypted", "not_authentic", "replayed"]


def set_encryption(lab, wanted):
    lab.patch("vpc", "training", {"encryption": wanted}, tenant="acme")
    lab.await_reason("vpc", "training")


@pytest.fixture
def encrypted(tenants):
    set_encryption(tenants, "Required")
    yield tenants
    set_encryption(tenants, "None")


def send_markers(lab, client="host-1", server="host-2"):
    for address in ["10.10.0.3", "fd00:10::3"] * 16:
        with tcp_connection(lab.box(client), lab.box(server), address) as ends:
            echoes(*ends, MARKER)


def esp_drops(lab):
    return [lab.drops(dpu, port)[reason] for dpu in ["dpu-1", "dpu-2"]
            for port in ["p0", "p1", "eth0"] for reason in REASONS]


@contextlib.contextmanager
def steady_datagrams(lab):
    """Each must arrive, so unlike TCP they show any loss."""
    with lab.box("host-1").udp_socket() as near, lab.box("host-2").udp_socket() as far:
        far.bind(("10.10.0.3", 0))

        def bounce(stop):
            while not stop.wait(0.002):
                near.sendto(MARKER, far.getsockname())
                far.sendto(*far.recvfrom(99))
                near.recv(99)

        with in_background(bounce):
            yield


def public_keys(lab, dpu):
    return lab.get("dpu", dpu)["status"]["publicKeys"]


def test_a_marker_shows_on_the_switches_only_without_encryption(tenants):
    lab = tenants
    for wanted in ["None", "Required", "None"]:
        set_encryption(lab, wanted)
        with switch_captures(lab) as captures:
            send_markers(lab)
        for frames in captures.values():
            assert any(MARKER in frame for frame in frames) == (wanted == "None")
            sent = [frame for frame in esp_in(frames) if frame[26:30] == bytes([100, 64, 0, 1])]
            assert bool(sent) == (wanted == "Required"), "both uplinks carry it"


def test_turning_it_on_and_off_loses_nothing_and_the_mtu_follows(tenants):
    lab, host = tenants, tenants.box("host-1")
    before = esp_drops(lab)
    with tcp_connection(host, lab.box("host-2"), "10.10.0.3") as ends, steady_datagrams(lab):
        for wanted in ["Required", "None", "Required"]:
            set_encryption(lab, wanted)
            echoes(*ends, b"x" * 60_000)
    assert esp_drops(lab) == before
    assert "mtu 8952" in host.ip("route get 10.10.0.3")
    with switch_captures(lab) as captures:
        host.await_reach("10.10.0.3", "-M", "do", "-s", 8952 - 28)
    assert 9000 < max(len(frame) - 14 for frames in captures.values() for frame in frames) <= 9050
    set_encryption(lab, "None")
    for name in ["host-1", "host-2"]:
        lab.box(name).ip("route flush cache")


def test_encrypted_and_translated_connections_outlive_an_upgrade_of_both_ends(encrypted):
    lab, host = encrypted, encrypted.box("host-1")
    with tcp_connection(host, lab.box("host-2"), "10.10.0.3") as inside, \
            tcp_connection(host, lab.box("internet"), "198.51.100.1") as outside:
        lab.run("nimbus", "upgrade", "dpu-1", "dpu-2")
        with switch_captures(lab) as captures:
            echoes(*inside, MARKER)
        echoes(*reversed(outside))
    frames = [frame for frames in captures.values() for frame in frames]
    assert esp_in(frames) and not any(MARKER in frame for frame in frames)
    assert not any(esp_drops(lab))


def test_a_vpc_is_not_ready_until_every_dpu_refuses_clear_traffic(tenants):
    lab = tenants
    lab("stop", "dpu-2/operator")
    try:
        lab.patch("vpc", "training", {"encryption": "Required"})
        eventually(lambda: "machine-2" in lab.await_reason("vpc", "training", "Updating"), "dpu-1")
        assert lab.get("vpc", "training")["status"]["encryption"] == "Accept"
        send_markers(lab)
    finally:
        lab("start", "dpu-2/operator")
    lab.await_reason("vpc", "training")
    for dpu in ["dpu-1", "dpu-2"]:
        assert [vpc["mode"] for vpc in lab.dataplane(dpu)["encryption"]["vpcs"]] == ["Required"]
    set_encryption(lab, "None")


def test_a_switch_can_neither_replay_nor_speak_in_clear(encrypted):
    lab = encrypted
    with switch_captures(lab) as captures:
        send_markers(lab)
    genuine = next(frame for frame in esp_in(captures["tor-1"]) if frame[33] == 1)
    vni = lab.get("vpc", "training")["status"]["vni"]
    inner = Ether(dst="02:6e:64:40:00:01", src="02:6e:64:40:00:02") / IP(
        src="10.10.0.3", dst="10.10.0.1") / UDP()
    clear = genuine[:14] + bytes(IP(src="100.64.0.2", dst="100.64.0.1") / UDP(dport=4789) / (
        struct.pack("!II", 8 << 24, vni << 8) + bytes(inner)))
    before = lab.drops("dpu-1", "p0")
    lab.box("tor-1").send("swp1", genuine, clear)
    eventually(lambda: all(lab.drops("dpu-1", "p0")[reason] == before[reason] + 1
                           for reason in ["replayed", "unencrypted"]), "both to be counted")


@pytest.mark.full
def test_s4_a_call_to_a_public_ip_that_has_lost_its_host_does_not_leave_in_clear(encrypted):
    lab, host, pattern = encrypted, encrypted.box("host-1"), MARKER[:16]
    lab.enforce(manifest("PublicIP", "web", {"attachment": "machine-2"}))
    address = lab.get("publicip", "web")["status"]["address"]
    host.await_reach(address)
    with switch_captures(lab) as captures:
        assert host.reaches(address, "-p", pattern.hex())
        lab.patch("publicip", "web", {"attachment": "gone"})
        lab.await_reason("publicip", "web", "AttachmentNotReady")
        eventually(lambda: "Unreachable" in host.ping(address, "-p", pattern.hex()).stdout,
                   "a refusal")
    frames = captures["tor-1"] + captures["tor-2"]
    assert esp_in(frames)
    assert not [frame for frame in frames if pattern in frame]


@pytest.mark.parametrize("mishap", [
    "nimbus dataplane upgrade", "true", "rm /run/nimbus/flows*"],
    ids=["an upgrade", "a crash", "a reboot"])
def test_s5_what_was_recorded_is_refused_after(encrypted, mishap):
    lab = encrypted
    with switch_captures(lab) as captures:
        send_markers(lab)
    recorded = next(frame for frame in esp_in(captures["tor-1"]) if frame[33] == 1)
    lab.exec("dpu-1", "sh", "-c", mishap)
    if "upgrade" not in mishap:
        lab("kill", "dpu-1/dataplane")
    lab.box("host-2").await_reach("10.10.0.1")
    before = lab.drops("dpu-1", "p0")["replayed"]
    lab.box("tor-1").send("swp1", recorded)
    eventually(lambda: lab.drops("dpu-1", "p0")["replayed"] > before, "it to be dropped")


@pytest.mark.full
def test_s6_traffic_resumes_after_an_older_key_file_is_restored(encrypted):
    lab, keys = encrypted, "/run/disk/var/lib/nimbus/keys.json"
    send_markers(lab)
    lab.exec("dpu-1", "cp", keys, "/run/keys.json")
    for _ in range(3):
        lab("kill", "dpu-1/dataplane")
        lab.box("host-1").await_reach("10.10.0.3")
        send_markers(lab)
    with lab.stopped("dpu-1/dataplane"):
        lab.exec("dpu-1", "mv", "/run/keys.json", keys)
    lab.box("host-1").await_reach("10.10.0.3")
    send_markers(lab)


def test_the_documented_key_schedule_is_the_real_one_and_no_secret_leaves_the_dpu(encrypted):
    lab = encrypted
    with switch_captures(lab) as captures:
        send_markers(lab)
    saved = json.loads(lab.exec("dpu-1", "cat", "/run/disk/var/lib/nimbus/keys.json").stdout)
    private = saved["pairs"][0]["privateKey"]
    own, peer = (bytes.fromhex(public_keys(lab, dpu)[0]) for dpu in ["dpu-1", "dpu-2"])
    shared = X25519PrivateKey.from_private_bytes(bytes.fromhex(private)).exchange(
        X25519PublicKey.from_public_bytes(peer))
    uid = lab.get("vpc", "training")["metadata"]["uid"].encode()
    secrets, texts = [private, shared.hex()], b""
    for frame in esp_in(captures["tor-1"] + captures["tor-2"]):
        if frame[29] != 1:
            continue
        context = (b"Nimbus ESP 1" + bytes([len(uid)]) + uid + frame[26:30] + own + frame[30:34]
                   + peer + frame[42:46])
        key = HKDF(SHA256(), 36, None, context).derive(shared)
        packet = IP(bytes(IP(src="100.64.0.1", dst="100.64.0.2") / ESP(frame[42:])))
        texts += bytes(SecurityAssociation(ESP, packet[ESP].spi, crypt_algo="AES-GCM",
                                           crypt_key=key).decrypt(packet))
        secrets.append(key[:32].hex())
    assert MARKER in texts

    trace = lab.trace("acme", "machine-1", "--to", "10.10.0.3")
    assert [step["at"] for step in trace["steps"] if step.get("encrypted")] == [
        "machine-1", "machine-2"] and trace["verdict"] == "delivered"
    assert {item["name"]: item["encryption"] for item in lab.status("-n", "acme")["vpcs"]} == {
        "kubernetes": "None", "training": "Required"}
    shown = [json.dumps([trace, lab.dataplane("dpu-1")]),
             lab.kubectl("get", "nimbus", "--all-namespaces", "-o", "json").stdout,
             lab.box("dpu-1").curl("127.0.0.1", 9461, path="metrics"),
             *(lab("logs", f"dpu-1/{name}").stdout for name in ["dataplane", "operator"])]
    assert not any(secret in text for secret in set(secrets) for text in shown)


def test_field_case_e1_key_pairs_rotate_with_no_loss_past_a_slow_dpu(encrypted):
    lab = encrypted
    old = {dpu: public_keys(lab, dpu) for dpu in ["dpu-1", "dpu-2"]}
    before = esp_drops(lab)
    with switch_captures(lab) as captures, steady_datagrams(lab):
        lab("stop", "dpu-2/operator")
        try:
            lab.run("nimbus", "rotate-keys", "dpu-1", "dpu-2")
            eventually(lambda: len(public_keys(lab, "dpu-1")) == 2, "a second key")
            send_markers(lab)
            assert lab.get("dpu", "dpu-1")["spec"].get("settledKey") != public_keys(lab, "dpu-1")[1]
        finally:
            lab("start", "dpu-2/operator")
        for dpu, keys in old.items():
            eventually(lambda: keys[0] not in public_keys(lab, dpu), "the old key to go")
        send_markers(lab)
    assert esp_drops(lab) == before
    assert not any(MARKER in frame for frames in captures.values() for frame in frames)


def test_no_nonce_repeats_across_crashes_or_a_wiped_disk(encrypted):
    lab = encrypted
    with switch_captures(lab) as captures, \
            tcp_connection(lab.box("host-1"), lab.box("host-2"), "10.10.0.3") as ends:
        lab("stop", "mgmt/apiserver")
        try:
            for _ in range(2):
                echoes(*ends, os.urandom(60_000))
                ends[0].sendall(MARKER)
                lab("kill", "dpu-1/dataplane")
                assert ends[1].makefile("rb").read(len(MARKER)) == MARKER
                echoes(*ends)
        finally:
            lab("start", "mgmt/apiserver")
        lab("stop", "dpu-1/dataplane")
        lab.exec("dpu-1", "rm", "/run/disk/var/lib/nimbus/keys.json")
        lab("start", "dpu-1/dataplane")
        echoes(*ends, os.urandom(60_000))
    lab.await_health()
    frames = [frame for frames in captures.values() for frame in frames]
    nonces = [(frame[42:46], frame[50:58]) for frame in esp_in(frames)]
    assert len(set(nonces)) == len(nonces) and not any(MARKER in frame for frame in frames)
    assert len({frame[42:46] for frame in esp_in(frames) if frame[29] == 1}) >= 4


def test_a_dpu_that_has_left_cannot_send_even_if_it_does_not_listen(encrypted):
    lab = encrypted
    lab("stop", "dpu-2/operator")
    try:
        lab.kubectl("delete", "vpcattachment", "machine-2", "--wait=false", tenant="acme")
        before = sum(lab.drops("dpu-1", port)["no_key"] for port in ["p0", "p1"])

        def is_refused():
            lab.box("host-2").ping("10.10.0.1")
            return sum(lab.drops("dpu-1", port)["no_key"] for port in ["p0", "p1"]) > before
        eventually(is_refused, "its key to be refused")
    finally:
        lab("start", "dpu-2/operator")
        lab.kubectl("delete", "vpcattachment", "machine-2", "--ignore-not-found", tenant="acme")
        lab.apply(attachment("machine-2", "training", "machine-2"))
    lab.await_health()
    lab.box("host-2").await_reach("10.10.0.1")
