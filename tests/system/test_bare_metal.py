"""A tenant's own bare metal: ordering it, its power and its console, and what it is billed for.

    nimbus console ─ mgmt/console ─ ipmitool ─ bmc: ipmi_sim ─ host-N
"""

import contextlib
import csv
import json
import os
import select
import subprocess

import pytest

from hosted import await_gone, tenant
from lab import manifest, vpc
from nodes import unsigned_kernel
from pools import GPU_TYPE
from support import TIMEOUT, eventually

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPd0 a \"comment\": {with} #marks"


def order(name, **spec):
    return manifest("MachineOrder", name, {"instanceType": GPU_TYPE, "vpc": "metal", **spec},
                    "soylent")


class Server:
    def __init__(self, lab, name):
        lab.await_reason("machineorder", name, "Delivered", "soylent")
        self.lab = lab
        self.machine = lab.get("machineorder", name, "soylent")["status"]["machine"]
        self.number = int(self.machine.removeprefix("machine-"))
        self.host = f"host-{self.number}"
        self.await_boot()

    def await_boot(self):
        eventually(lambda: self.lab.exec(self.host, "test", "-e", "/run/started/dhcpcd",
                                         check=False).returncode == 0, "it to boot")

    def nimbus(self, *words, who="soylent", **options):
        return self.lab.run("nimbus", *words, *(self.lab.as_tenant(who) if who else []), **options)

    def log(self, **options):
        return self.nimbus("console", self.machine, "--log", **options).stdout

    @contextlib.contextmanager
    def console(self):
        with subprocess.Popen(["nimbus", "console", self.machine, *self.lab.as_tenant("soylent")],
                              env=self.lab.environment, stdin=subprocess.PIPE, bufsize=0,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as session:
            try:
                read_until(session, b"Connected")
                eventually(lambda: answers_enter(session), "a prompt")
                yield session
            finally:
                session.kill()


def answers_enter(session):
    """ipmi_sim may drop a session's first packet, as a repeat of the last session's."""
    session.stdin.write(b"\n")
    return select.select([session.stdout], [], [], 1)[0]


def read_until(session, marker):
    seen = b""
    while marker not in seen:
        assert select.select([session.stdout], [], [], TIMEOUT)[0], seen
        assert (more := os.read(session.stdout.fileno(), 4096)), seen
        seen += more


@pytest.fixture(scope="module")
def web(lab):
    lab.give(None, None, None, None)
    with tenant(lab, "soylent", "--machines", "1"):
        lab.apply(vpc("metal", "10.10.0.0/24", namespace="soylent"),
                  order("web", sshKeys=[KEY + "\n"]), tenant="soylent")
        yield Server(lab, "web")
    lab.await_health()


def test_an_order_brings_a_machine_with_its_keys_within_the_quota(web):
    lab = web.lab
    assert lab.get("machineorder", "web", "soylent")["status"]["addresses"] == ["10.10.0.1"]
    status = lab.status("-n", "soylent")
    assert [(one["name"], one["machine"]) for one in status["machineOrders"]] == [
        ("web", web.machine)]
    assert [(one["name"], one["machines"]) for one in status["tenants"]] == [("soylent", 1)]
    seed = eventually(lambda: lab.box(web.host).curl("169.254.69.80", 80, 1, "user-data"),
                      "its seed")
    assert json.loads(seed.partition("\n")[2]) == {"hostname": "web", "ssh_authorized_keys": [KEY]}
    wishes = {"more": ({}, "QuotaExceeded"), "netless": ({"vpc": "absent"}, "VpcNotFound"),
              "odd": ({"instanceType": "abacus"}, "TypeNotFound")}
    lab.apply(*(order(name, **spec) for name, (spec, _) in wishes.items()), tenant="soylent")
    for name, (_, reason) in wishes.items():
        lab.await_reason("machineorder", name, reason, "soylent")
    lab.await_problem("MachineOrder", "soylent/more", "QuotaExceeded")
    lab.kubectl("delete", "machineorders", *wishes, tenant="soylent")
    assert "not a public key" in lab.apply(order("bad", sshKeys=["-----BEGIN OPENSSH PRIVATE KEY"]),
                                           tenant="soylent", check=False).stderr


def test_power_and_console_are_shut_to_another_tenant(web):
    spare = f"machine-{web.number % 4 + 1}"
    acts = web.lab.acts_of(web.host)
    for command in [["power", "off"], ["console"], ["console", "--log"]]:
        def refusal(who, machine, *more):
            return web.nimbus(command[0], machine, *command[1:], *more, who=who, check=False).stderr
        assert "globex holds no Machine" in refusal("globex", web.machine)
        assert "soylent holds no Machine" in refusal("soylent", spare)
        for namespace in ["soylent", "nimbus-system"]:
            assert "forbidden" in refusal("globex", web.machine, "-n", namespace)
    assert web.lab.acts_of(web.host) == acts
    assert "keeps a cluster's Node on" in web.nimbus("power", spare, "off", who=None,
                                                     check=False).stderr


def test_a_tenant_switches_its_machine_off_and_on(web):
    def acts_for(action):
        before = len(web.lab.acts_of(web.host))
        web.nimbus("power", web.machine, action)
        return [act for act in web.lab.acts_of(web.host)[before:] if "power" in act]

    assert acts_for("on") == []
    assert acts_for("off") == ["power off"]
    assert acts_for("on") == ["power on"]
    web.await_boot()
    assert web.lab.machine(web.number)["state"] == "production"


def test_usage_is_counted_while_no_controller_runs(web):
    def seconds(**options):
        rows = json.loads(web.nimbus("usage", "--output=json", "--from=2020-01", **options).stdout)
        return sum(row["machineSeconds"] for row in rows if row["tenant"] == "soylent")

    before = eventually(seconds, "some use")
    with web.lab.stopped("mgmt/controller"):
        eventually(lambda: seconds() > before + 1, "more use")
        before = seconds()
        assert seconds(who=None) >= before
    web.lab.await_health()
    assert seconds() >= before and seconds(who="globex") == 0
    table = web.nimbus("usage", "--output=csv", "--from=2020-01").stdout
    (row,) = csv.DictReader(table.splitlines())
    assert list(row.values())[:4] == ["soylent", "LAB-01A", GPU_TYPE, "on-demand"]
    earlier = web.nimbus("usage", "--output=json", "--from=2020-01", "--to=2020-01-31T18")
    assert json.loads(earlier.stdout) == []
    assert "forbidden" in web.nimbus("usage", "-n", "soylent", who="globex", check=False).stderr
    assert "whole hour" in web.nimbus("usage", "--from=2020-02-30", check=False).stderr


@pytest.mark.full
def test_a_boot_that_fails_quotes_the_console(web, tmp_path):
    lab, number = web.lab, web.number % 4 + 1
    image = lab.get("nodeimage", "lab")["spec"] | {"kernel": unsigned_kernel(lab, tmp_path)}
    lab.apply(manifest("NodeImage", "unsigned", image))
    lab.patch("cluster", "acme", {"image": "unsigned"})
    try:
        lab.assign(number, "acme/acme")
        cause = lab.await_state(number, "fail")["cause"]
    finally:
        lab.patch("cluster", "acme", {"image": None})
        lab.kubectl("delete", "nodeimage", "unsigned")
        lab.assign(number, None)
    lab.run("nimbus", "machine", "onboard", f"machine-{number}")
    lab.await_state(number, "ready")
    assert "KernelRefused" in cause.partition("its console last showed: ")[2], cause


def test_an_admin_who_is_removed_loses_the_console_and_any_unused_session(web):
    lab = web.lab
    admins = lab.get("tenant", "soylent")["spec"]["admins"]
    with web.console() as session:
        lab.apply(manifest("ConsoleSession", "unused",
                           {"machine": web.machine, "secretDigest": "0" * 64}, "soylent"),
                  tenant="soylent")
        with lab.changed("tenant", "soylent", {"admins": [{"kind": "User", "name": "other"}]},
                         {"admins": admins}):
            read_until(session, b"has ended the session")
            assert not lab.get("consolesession", "unused", "soylent", check=False)
            assert "forbidden" in web.nimbus("console", web.machine, "--log", check=False).stderr
    eventually(lambda: web.log(check=False), "its rights to be back")


def test_the_console_is_the_tenants_only_while_the_machine_is(web):
    lab = web.lab
    eventually(lambda: "booting with" in web.log(), "its boot to be in its log")
    with web.console() as session:
        session.stdin.write(b"echo secret-$((6 * 7))\n")
        read_until(session, b"secret-42")
        lab.kubectl("delete", "machineorder", "web", tenant="soylent")
        read_until(session, b"has ended the session")
    assert "holds no Machine" in web.nimbus("console", web.machine, "--log", check=False).stderr
    await_gone(lab, "vpcattachment", "order-web", "soylent")

    lab.await_state(web.number, "ready")
    lab.assign(web.number, "globex")
    lab.await_state(web.number, "production")
    assert "secret-42" in web.log(who=None)
    assert "secret" not in web.log(who="globex")
    lab.assign(web.number, None)
