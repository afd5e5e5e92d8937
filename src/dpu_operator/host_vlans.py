"""Runs on a host, and keeps a VLAN interface for each attachment that its DPU lists.

A VLAN has no carrier of its own to drop, so this is also how the host learns of a new lease.
"""

import json
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

ALIAS = "nimbus:"
NETWORK = """[Match]
Name=vlan*
Type=vlan

[Link]
RequiredForOnline=no

[Network]
DHCP=yes
IPv6AcceptRA=yes

[DHCPv4]
UseMTU=yes
"""


def ip(*words: str) -> Any:
    done = subprocess.run(["ip", "-json", *words], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout or "null")


def follow(wanted: dict[str, dict[str, str]]) -> None:
    """`wanted` has the id of each attachment, by its port's MAC address and its tag."""
    links = ip("link", "show")
    present = set()
    for link in links:
        alias, tags = link.get("ifalias", ""), wanted.get(link.get("address"))
        if tags is None or not alias.startswith(ALIAS):
            continue
        if alias == ALIAS + tags.get(link["ifname"][len("vlan"):], ""):
            present.add(link["ifname"])
        else:
            ip("link", "delete", link["ifname"])
    ports = {link.get("address"): link["ifname"] for link in reversed(links)}
    for mac, tags in wanted.items():
        for tag, attachment in tags.items():
            if (name := f"vlan{tag}") not in present and mac in ports:
                ip("link", "add", name, "link", ports[mac], "type", "vlan", "id", tag)
                ip("link", "set", name, "alias", ALIAS + attachment)


def main(urls: list[str]) -> None:
    directory = Path("/run/systemd/network")
    directory.mkdir(exist_ok=True)
    (directory / "05-nimbus-vlans.network").write_text(NETWORK)
    subprocess.run(["networkctl", "reload"], check=True)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    known = None
    while True:
        try:
            with opener.open(urls[0], timeout=5) as reply:
                wanted = json.load(reply)
            if wanted != known:
                follow(known := wanted)
        except OSError:
            urls.reverse()  # The host may have only the other address family.
        time.sleep(2)


main(sys.argv[1:])
