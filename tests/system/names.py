"""Asks for names with dig."""

RESOLVER = "198.51.100.53"


def dig(host, *words, server=RESOLVER):
    return host.run("dig", f"@{server}", "+tries=2", "+timeout=2", *words).stdout


def addresses_of(host, name, **where):
    return dig(host, "+short", name, "A", name, "AAAA", **where).split()


def name_of(host, address, **where):
    return dig(host, "+short", "-x", address, **where).strip()
