"""The data plane alone, with scapy as the other end of its ESP."""

import hashlib
import json
import platform
import struct

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.ipsec import ESP, SecurityAssociation
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN

from support import drops, eventually

TO_PEER, FROM_PEER = bytes(range(36)), bytes(range(100, 136))


def association(spi, key, high=0):
    return SecurityAssociation(ESP, spi, crypt_algo="AES-GCM", crypt_key=key, esn_en=True, esn=high)


def start(rig, last_sequence=None):
    state = rig.directory / "state"
    rig.config["platform"]["stateDirectory"] = str(state)
    rig.vpc.update(mtu=1400, encryption={"mode": "Required", "staticPeers": [{
        "vtep": "192.0.2.2", "send": {"spi": 1000, "key": TO_PEER.hex()},
        "receive": {"spi": 2000, "key": FROM_PEER.hex()}}]})
    if last_sequence:
        state.mkdir()
        reserved = {"lastSequence": last_sequence, "firstIv": 0}
        (state / "keys.json").write_text(json.dumps({
            "format": 1, "nextEpoch": 0, "rotation": "",
            "reservations": {hashlib.sha256(TO_PEER).hexdigest(): reserved}}))
    rig.start()
    rig.host.ip("address replace 10.10.0.1/31 dev eth0", "route replace default via 10.10.0.0")
    rig.host.await_reach("10.10.0.0")
    eventually(lambda: rig.call("routes")["underlay"][0]["paths"], "the underlay")


def next_esp(tap):
    while (frame := tap.recv(65536))[34:38] != struct.pack("!HH", 4500, 4500) or frame[29] != 1:
        pass
    return IP(bytes(IP(src="192.0.2.1", dst="192.0.2.2") / ESP(frame[42:])))


def sealed_ping(sequence, size=0):
    inner = (Ether(src="02:00:00:00:00:02", dst="02:6e:c0:00:02:01")
             / IP(src="10.10.0.3", dst="10.10.0.1") / ICMP(seq=sequence) / bytes(size))
    packet = IP(bytes(IP(src="192.0.2.2", dst="192.0.2.1") / UDP(sport=50000, dport=4789)
                      / VXLAN(flags=8, vni=100100) / inner))
    return bytes(association(2000, FROM_PEER).encrypt(packet, seq_num=sequence)[ESP])


def send(rig, esp):
    rig.peer.send("uplink", Ether(src=rig.peer.mac("uplink"), dst=rig.dpu.mac("p0"))
                  / IP(src="192.0.2.2", dst="192.0.2.1") / UDP(sport=4500, dport=4500) / esp)


@pytest.mark.parametrize("device", ["", "crypto_openssl", "crypto_aesni_gcm"])
def test_scapy_and_nimbus_read_each_other_and_damage_is_counted(rig, device):
    if device == "crypto_aesni_gcm" and platform.machine() != "x86_64":
        pytest.skip("that driver is for x86")
    rig.config["platform"]["cryptoDevice"] = device
    start(rig)
    with rig.peer.tap("uplink") as tap:
        for sequence, size in enumerate([0, 1, 2, 3, 1372], 1):
            send(rig, sealed_ping(sequence, size))
            reply = IP(bytes(association(1000, TO_PEER).decrypt(next_esp(tap))))
            assert reply[VXLAN].vni == 100100
            assert (reply[ICMP].type, reply[ICMP].seq, len(reply[ICMP])) == (0, sequence, 8 + size)

        good = sealed_ping(6)
        flipped = good[:40] + bytes([good[40] ^ 1]) + good[41:]
        for packet in [sealed_ping(5), good[:-1], good[:20], flipped, good]:
            send(rig, packet)
        assert IP(bytes(association(1000, TO_PEER).decrypt(next_esp(tap))))[ICMP].seq == 6
    eventually(lambda: [drops(rig.call("status"), "p0")[reason]
                        for reason in ["replayed", "not_authentic", "malformed"]] == [1, 2, 1],
               "each to be counted")


def test_field_case_e2_numbers_go_past_32_bits_and_a_crash_repeats_none(rig):
    first = 2 ** 32 - 100
    start(rig, first - 1)
    ivs = set()
    with rig.peer.tap("uplink") as tap, rig.host.udp_socket() as sender:
        for sequence in range(first, first + 1000):
            sender.sendto(b"%d" % sequence, ("10.10.0.3", 9))
            packet = next_esp(tap)
            assert packet[ESP].seq == sequence % 2 ** 32
            ivs.add(packet[ESP].data[:8])
            text = association(1000, TO_PEER, sequence >> 32).decrypt(packet)
            assert bytes(text).endswith(b"%d" % sequence)

        rig.process.kill()
        rig.process.wait()
        start(rig)
        sender.sendto(b"again", ("10.10.0.3", 9))
        packet = next_esp(tap)
        assert packet[ESP].seq > 900 and len(ivs | {packet[ESP].data[:8]}) == 1001
        assert bytes(association(1000, TO_PEER, 1).decrypt(packet)).endswith(b"again")


def test_s6_an_older_key_file_repeats_no_nonce(rig):
    def first_iv_of_a_run():
        start(rig)
        with rig.peer.tap("uplink") as tap, rig.host.udp_socket() as sender:
            sender.sendto(b"hello", ("10.10.0.3", 9))
            return next_esp(tap)[ESP].data[:8]

    def crash():
        rig.process.kill()
        rig.process.wait()

    keys = rig.directory / "state" / "keys.json"
    first = first_iv_of_a_run()
    crash()
    backup = keys.read_bytes()
    second = first_iv_of_a_run()
    crash()
    keys.write_bytes(backup)
    assert first_iv_of_a_run() not in [first, second]


def test_a_crypto_device_that_cannot_do_the_job_is_refused(rig):
    rig.config["platform"]["cryptoDevice"] = "crypto_null"
    with pytest.raises(AssertionError, match="crypto_null has no AES-256-GCM"):
        rig.start()
    rig.process = None
