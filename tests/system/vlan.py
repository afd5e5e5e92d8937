"""802.1Q for a network whose kernel lacks it."""

import contextlib
import fcntl
import select
import struct

from support import in_background

SOL_PACKET, PACKET_AUXDATA, PACKET_VNET_HDR = 263, 8, 15
TUNSETIFF, IFF_TAP, IFF_NO_PI, IFF_VNET_HDR = 0x400454ca, 0x2, 0x1000, 0x4000
VNET_HEADER, MACS = 10, 12


def receive_tagged(tap):
    """Returns a frame and its tag, which the kernel takes off and passes beside it."""
    frame, ((_, _, details),), *_ = tap.recvmsg(1 << 17, 64)
    return frame, struct.unpack("IIIHHHH", details)[5]


@contextlib.contextmanager
def vlan_interface(owner, port, tag, network):
    """Gives `network` a TAP device, whose frames a thread passes to and from the owner's port."""
    name = f"{port}.{tag}"
    with network.entered():
        device = open("/dev/net/tun", "r+b", buffering=0)
    with device, owner.tap(port) as wire:
        # With that header, a checksum that is unfinished stays marked as such.
        fcntl.ioctl(device, TUNSETIFF,
                    struct.pack("16sH", name.encode(), IFF_TAP | IFF_NO_PI | IFF_VNET_HDR))
        for option in [PACKET_AUXDATA, PACKET_VNET_HDR]:
            wire.setsockopt(SOL_PACKET, option, 1)
        network.ip(f"link set {name} address {owner.mac(port)} up")

        def relay(stop):
            while not stop.is_set():
                ready, _, _ = select.select([device, wire], [], [], 0.1)
                if device in ready:
                    frame, at = device.read(1 << 17), VNET_HEADER + MACS
                    wire.send(frame[:at] + struct.pack("!HH", 0x8100, tag) + frame[at:])
                if wire in ready:
                    frame, found = receive_tagged(wire)
                    if found == tag:
                        device.write(frame)
        with in_background(relay):
            yield name
