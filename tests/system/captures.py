"""What the switches see."""

import contextlib


@contextlib.contextmanager
def switch_captures(lab):
    """Yields the frames on each switch's link to dpu-1, which are there once the block ends."""
    captures = {"tor-1": [], "tor-2": []}
    with contextlib.ExitStack() as stack:
        taps = {name: stack.enter_context(lab.box(name).tap("swp1")) for name in captures}
        yield captures
        for name, tap in taps.items():
            tap.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    captures[name].append(tap.recv(65536))


def esp_in(frames):
    return [frame for frame in frames if frame[12:14] == b"\x08\0" and frame[36:38] == b"\x11\x94"]
