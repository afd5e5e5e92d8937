"""Reads the lab's InfiniBand network with smpquery, and does to it what admins and hosts can."""

import contextlib
import re
import sys
from itertools import combinations, product

from support import eventually

FULL = 0x8000
DEFAULT = 0x7fff
MACHINES = range(1, 5)
RAILS = range(8)
PARTITIONS = "/etc/opensm/partitions.conf"
OPTIONS = "/etc/opensm/opensm.conf"
# No program of infiniband-diags writes a P_Key table, so this calls its library.
SET_TABLE = """
import ctypes, struct, sys
mad = ctypes.CDLL("libibmad.so.5")
mad.madrpc_init(None, 0, (ctypes.c_int * 2)(0x01, 0x81), 2)
lid, port, *keys = map(int, sys.argv[1:])
block = ctypes.create_string_buffer(struct.pack(f">{len(keys)}H", *keys), 64)
target = ctypes.create_string_buffer(struct.pack("i", lid), 256)
assert mad.smp_set(block, target, 0x16, port << 16, 0)
"""


def guid(number, rail):
    return f"0x0200000000{number:02x}00{2 * rail + 1:02x}"


def place(number, rail):
    """The directed route to a port's leaf switch, and its port there."""
    group, port = divmod(number - 1, 2)
    return f"0,1,{group * len(RAILS) + rail + 1}", port + 1


def tables(lab, machines=MACHINES):
    """By Machine, the 16 P_Key tables of its ports and of their switch ports. Empty entries are
    left out, but for index 0. It goes by directed routes, so it needs no subnet manager."""
    commands = [f"smpquery --Direct pkeys {query}" for number, rail in product(machines, RAILS)
                for route, port in [place(number, rail)]
                for query in [f"{route},{port}", f"{route} {port}"]]
    output = lab.exec("ib", "sh", "-ec", "\n".join(commands)).stdout
    found = [[int(key, 16) for key in re.findall(r"0x\w{4}", one)]
             for one in output.split("pkeys capacity")[:-1]]
    assert len(found) == len(commands)
    found = iter([first, *(key for key in rest if key & ~FULL)] for first, *rest in found)
    return {number: [next(found) for _ in range(2 * len(RAILS))] for number in machines}


def keys_in(some_tables):
    return {key for table in some_tables for key in table if key}


def full_keys(lab, number):
    return {key & ~FULL for key in keys_in(tables(lab, [number])[number]) if key & FULL}


def key_of(lab, tenant, vpc="kubernetes"):
    return int(eventually(lambda: lab.get("vpc", vpc, tenant)["status"]["partitionKeys"]["lab"],
                          f"a key for {tenant}/{vpc}"), 16)


def is_only_in(some_tables, key):
    """As a full member, and where NCCL looks for it."""
    return all(table == [FULL | key, DEFAULT] for table in some_tables)


def leaks(found, owners):
    """Where different owners' Machines share a key of which either is a full member."""
    return [(one, other, hex(key)) for one, other in combinations(owners, 2)
            if owners[one] != owners[other]
            for key, others in product(keys_in(found[one]), keys_in(found[other]))
            if key | FULL == others | FULL and (key | others) & FULL]


def set_switch_table(lab, number, rail, *keys):
    route, port = place(number, rail)
    info = lab.exec("ib", "smpquery", "--Direct", "portinfo", route, 0).stdout
    lab.exec("ib", sys.executable, "-c", SET_TABLE, re.search(r"(?m)^Lid:\.*(\d+)", info)[1], port,
             *keys)


def console(lab, *commands):
    """ibsim's own, which moves cables and changes GUIDs."""
    for command in commands:
        lab.exec("ib", "socat", "-t", "60", "-", "UNIX:/run/ibsim.sock", input=command + "\n")


def read(lab, path):
    return lab.exec("ib", "cat", path).stdout


def write(lab, path, text):
    lab.exec("ib", "sh", "-c", 'cat >"$0.new" && mv "$0.new" "$0"', path, input=text)


@contextlib.contextmanager
def edited(lab, path, old, new):
    """`old` is a pattern, which must be there."""
    def replace(pattern, by):
        text = read(lab, path)
        write(lab, path, re.sub(pattern, lambda _: by, text, count=1))
        return re.search(pattern, text)[0]
    before = replace(old, new)
    try:
        yield
    finally:
        replace(re.escape(new), before)
