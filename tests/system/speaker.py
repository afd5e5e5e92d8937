"""Just enough BGP to hand a DPU's FRR any EVPN route, as a data plane that was taken over could."""

import contextlib
import socket
import struct

EVPN = struct.pack("!HB", 25, 70)
ROUTER_MAC = bytes.fromhex("0603 020000000001")


def message(kind, body=b""):
    return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body


def type_5(prefix, next_hop):
    """An UPDATE for a /24."""
    route = (struct.pack("!H4sH", 1, socket.inet_aton(next_hop), 1) + bytes(14) + b"\x18"
             + socket.inet_aton(prefix) + bytes(7))
    reach = EVPN + b"\x04" + socket.inet_aton(next_hop) + bytes([0, 5, len(route)]) + route
    attributes = b"".join(bytes([flags, kind, len(value)]) + value for flags, kind, value in [
        (0x40, 1, b"\0"), (0x40, 2, b""), (0x40, 5, bytes(4)), (0x80, 14, reach),
        (0xc0, 16, ROUTER_MAC)])
    return message(2, struct.pack("!HH", 0, len(attributes)) + attributes)


@contextlib.contextmanager
def announcing(dpu, asn, *updates):
    """On the session that FRR keeps for a data plane's successor."""
    capabilities = b"\x01\x04\x00\x19\x00\x46" + b"\x41\x04" + struct.pack("!I", asn)
    options = bytes([len(capabilities) + 2, 2, len(capabilities)]) + capabilities
    with dpu.socket() as session:
        session.bind(("127.0.0.3", 0))
        session.connect(("169.254.179.1", 179))
        session.sendall(message(1, struct.pack("!BHHI", 4, 23456, 0, 9) + options))
        heard = b""
        while message(4) not in heard:
            heard += (more := session.recv(4096))
            assert more, "FRR has ended the session"
        session.sendall(message(4) + b"".join(updates))
        yield
