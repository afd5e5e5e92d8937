"""`nimbus dashboard`, on the lab's management cluster."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from lab import allow, policy, vpc
from nodes import fault, start_job
from pools import node_pool
from support import eventually, run

BALANCER = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shop"},
            "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}
# What can only be read by scrolling sideways, or has a word of under 20 letters broken in two.
CRAMPED = """
const cramped = [document.documentElement, ...document.querySelectorAll("section")]
  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText);
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode())
  for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,19}\\b/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) cramped.push(word[0]);
  }
return cramped;
"""
MARKUP = "<img src=x onerror=document.title='ran'><b>bold</b>"


@contextlib.contextmanager
def dashboard(lab, *words):
    """Yields its port."""
    with subprocess.Popen(["nimbus", "dashboard", "--port", "0", *words], env=lab.environment,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().strip("/\n").rpartition(":")[2])
        finally:
            process.terminate()
    assert process.returncode == 0


def ask(port, path, body=None, method=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method or ("POST" if body else "GET"), path,
                           body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def test_it_answers_only_its_own_user_name_and_page_on_loopback(lab):
    with dashboard(lab) as port:
        assert run("ss", "-Hltn", f"sport = {port}").stdout.split()[3::5] == [f"127.0.0.1:{port}"]
        for name in ["127.0.0.1", "localhost"]:
            assert ask(port, "/status", Host=f"{name}:{port}")[0] == 200
        for host in [f"rebound.example:{port}", f"localhost:{port}.example", "localhost", ""]:
            assert ask(port, "/status", Host=host)[0] == 403
        assert ask(port, "/status", Origin=f"http://127.0.0.1:{port}")[0] == 200
        assert ask(port, "/trace", {"to": "x"}, Origin="http://other.example")[0] == 403
        assert ask(port, "/status", method="DELETE")[0] == 405
        assert ask(port, "/trace", {"to": "x" * 5000})[0] == 413
        fetch = ["curl", "--silent", "--noproxy", "*", f"http://127.0.0.1:{port}/status"]
        assert "machine-1" in run(*fetch).stdout
        assert "another user's" in run(*fetch, user="nobody").stdout


@pytest.fixture
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "disable-background-networking",
                 "disable-component-update", "disable-sync", "no-first-run", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "window-size=1400,1000",
                 *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument("--" + flag)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def text_of(browser, part):
    return browser.execute_script("return document.getElementById(arguments[0]).innerText", part)


def await_text(browser, part, *wanted):
    def shown():
        text = text_of(browser, part)
        return all(item in text for item in wanted) and text
    return eventually(shown, f"{wanted} in #{part}")


def trace(browser, source, to):
    from selenium.webdriver.support.select import Select

    Select(browser.find_element("name", "source")).select_by_visible_text(source)
    browser.find_element("name", "to").clear()
    browser.find_element("name", "to").send_keys(to + "\n")


def open_machine(browser, number):
    browser.execute_script("document.querySelector(arguments[0]).click()",
                           f".machine[value=machine-{number}]")


@contextlib.contextmanager
def width_of(browser, pixels):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": pixels, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    yield
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@contextlib.contextmanager
def paused(lab, process):
    lab("pause", process)
    try:
        yield
    finally:
        lab("resume", process)


@pytest.mark.slow
def test_d1_d5_the_page_follows_the_cloud_at_any_width_and_shows_names_as_text(lab, acme, browser):
    with dashboard(lab) as port:
        browser.get(f"http://127.0.0.1:{port}/")
        await_text(browser, "problems", "Nothing is wrong.")
        await_text(browser, "racks", "rack", "ready", "machine-4")

        acme.apply(node_pool(targetNodes=2))
        progress = set()

        def is_delivered():
            status = json.loads(ask(port, "/status")[1])
            faults = [item for item in status["problems"] + status["checks"]
                      if not item["inProgress"]]
            assert not faults, json.dumps(faults)
            assert text_of(browser, "problems") == "Nothing is wrong."
            progress.update(text_of(browser, "progress").split())
            return "2 of 2" in text_of(browser, "pools")

        eventually(is_delivered, "the delivery")
        assert progress >= {"InProgress", "UnderTarget"}
        first, second = acme.await_nodes(2)
        await_text(browser, "pools", "acme/acme/gpu", "2 of 2")
        await_text(browser, "racks", "production", "acme / gpu")
        await_text(browser, "fabrics", "OpenSM", "acme/kubernetes", "leaf-2-0", "0 of 2", "2 of 2")
        peer = lab.get("vpcattachment", f"node-machine-{second}")["status"]["addresses"][0]
        await_text(browser, "vpcs", "acme/kubernetes", "2 members", peer)
        trace(browser, f"acme/node-machine-{first}", peer)
        await_text(browser, "fate", "delivered", "VXLAN")
        assert not browser.get_log("browser")

        lab("stop", f"dpu-{second}/dataplane")
        try:
            await_text(browser, "problems", f"machine-{second}: NetworkConfig", "data plane")
            for pixels in [390, 780, 1540]:
                with width_of(browser, pixels):
                    assert not browser.execute_script(CRAMPED), pixels
        finally:
            lab("start", f"dpu-{second}/dataplane")

        lab.apply(vpc("marked", "10.10.0.0/24", zone="nowhere"))
        try:
            with paused(lab, "mgmt/controller"):
                ready = {"type": "Ready", "status": "False", "reason": "ByHand", "message": MARKUP,
                         "observedGeneration": 1}
                lab.kubectl("patch", "vpc", "marked", "-n", "acme", "--subresource=status",
                            "--type=merge", "-p", json.dumps({"status": {"conditions": [ready]}}))
                await_text(browser, "problems", MARKUP)
        finally:
            lab.kubectl("delete", "vpc", "marked", "-n", "acme")
        trace(browser, f"acme/node-machine-{first}", MARKUP)
        await_text(browser, "fate", MARKUP, "is not an IP address")
        assert browser.title == "Nimbus" and not browser.find_elements("tag name", "img")
    await_text(browser, "freshness", "Out of date")


@pytest.mark.slow
def test_d3_d6_d7_a_tenant_sees_its_fault_and_its_services_and_traces_its_node(lab, acme, browser):
    from selenium.webdriver.support.select import Select

    acme.apply(node_pool(targetNodes=1), BALANCER)
    lab.apply(policy("web", "kubernetes", ingress=[allow(80)]))
    try:
        [number] = acme.await_nodes(1)
        name = f"machine-{number}"
        for viewer in [lab.as_tenant("acme"), ()]:
            assert "delivered" in lab.run("nimbus", "trace", name, "--to", "198.51.100.1",
                                          *viewer).stdout
        start_job(lab, number)
        acme.await_node(number, "CWActive", "Busy")
        acme.set_condition(number, "GPUFault")
        with dashboard(lab, *lab.as_tenant("acme")) as port:
            browser.get(f"http://127.0.0.1:{port}/")
            await_text(browser, "problems", name, "cordoned for GPUFault")
            await_text(browser, "summary", "1 Machine ")
            await_text(browser, "racks", "NodeFault")
            assert "GPUFault" in lab.run("nimbus", "status", *lab.as_tenant("acme")).stdout
            await_text(browser, "balancers", "default/shop", "private", acme.await_address("shop"))
            await_text(browser, "policies", "acme/web", "kubernetes", "InForce")

            Select(browser.find_element("name", "protocol")).select_by_visible_text("TCP")
            # A page with an unload handler is loaded anew, and only its form is restored.
            browser.execute_script("addEventListener('unload', () => {})")
            browser.get(f"http://127.0.0.1:{port}/page.css")
            browser.back()
            await_text(browser, "racks", name)
            Select(browser.find_element("name", "protocol")).select_by_visible_text("TCP")
            browser.find_element("name", "port").send_keys("443")
            trace(browser, f"acme/node-{name}", "198.51.100.1")
            await_text(browser, "fate", f"TCP from acme/node-{name} to 198.51.100.1 port 443",
                       "delivered")

            acme.set_condition(number, "GPUFault", "False")
            acme.patch(targetNodes=0, lifecycle={"scaleDownStrategy": "PreferIdle"})
            assert "delivered" not in await_text(browser, "fate", f"acme/node-{name} has gone")
            assert browser.find_element("name", "source").get_attribute("value") == ""
            await_text(browser, "summary", "0 Machines")
            assert "no Machine" in ask(port, f"/machines/{name}")[1]
    finally:
        lab.remove_additions()


@pytest.mark.full
def test_d4_a_machine_that_was_replaced_opens_to_its_checks_and_history(lab, acme, browser):
    acme.apply(node_pool(targetNodes=1))
    [lost] = acme.await_nodes(1)
    name = f"machine-{lost}"
    with fault(lab, lost, "SensorFailure"):
        lab.await_state(lost, "triage")
    [replacement] = acme.await_nodes(1)
    lab.run("nimbus", "machine", "debug", name, "--reason", MARKUP)
    try:
        with dashboard(lab) as port:
            browser.get(f"http://127.0.0.1:{port}/")
            await_text(browser, "racks", "OutOfService")
            open_machine(browser, lost)
            shown = await_text(browser, "machine", "State: debug, since", "nimbus machine onboard",
                               "Left pool: acme/acme/gpu", f"Replaced by: machine-{replacement}",
                               "HardwareIntegrity", "delivery", "(pool acme/acme/gpu)")
            assert re.search(rf"Cause: on the host, .*; then debug was asked for by admin: "
                             rf"{re.escape(MARKUP)}", shown), shown
            with width_of(browser, 390):
                assert not browser.execute_script(CRAMPED)
    finally:
        lab.run("nimbus", "machine", "triage", name)
        lab.await_state(lost, "triage")


@pytest.mark.slow
def test_d2_d3_a_tenant_is_told_when_the_api_server_or_the_controller_is_away(lab, browser):
    with dashboard(lab, *lab.as_tenant("acme")) as port, width_of(browser, 390):
        browser.get(f"http://127.0.0.1:{port}/")
        await_text(browser, "problems", "Nothing is wrong.")
        with paused(lab, "mgmt/apiserver"):
            since = time.monotonic()
            warning = await_text(browser, "freshness", "Out of date", "is not answering")
            assert time.monotonic() - since < 10 and re.search(r"updated at \d+:\d\d", warning)
            assert "Nothing is wrong" not in text_of(browser, "problems")
            assert browser.execute_script("""
                scrollTo(0, document.body.scrollHeight);
                return scrollY > 0 && freshness.getBoundingClientRect().top >= 0""")
        with paused(lab, "mgmt/controller"):
            await_text(browser, "problems", "no controller is running")
        await_text(browser, "problems", "Nothing is wrong.")
        await_text(browser, "freshness", "Live")
    lab.await_health()


# Last, since its tenants stay until the end of the file.
def test_a_tenant_sees_and_traces_only_its_own(two_tenants):
    packet = {"attachment": "machine-1", "to": "10.10.0.3", "protocol": "ICMP", "namespace": "acme"}
    with dashboard(two_tenants, *two_tenants.as_tenant("acme")) as port:
        eventually(lambda: [machine["name"] for machine in json.loads(ask(port, "/status")[1])[
            "machines"]] == ["machine-1", "machine-2"], "its own Machines, and no other")
        shown = ask(port, "/status")[1]
        assert "training" in shown and "globex" not in shown
        assert json.loads(ask(port, "/trace", packet)[1])["verdict"] == "delivered"
        for change, cause in [({"namespace": "globex", "attachment": "machine-3"}, "forbidden"),
                              ({"namespace": "../nodes"}, "is not a name"),
                              ({"protocol": "TCP", "port": "0"}, "from 1 to 65535")]:
            status, text = ask(port, "/trace", packet | change)
            assert status == 400 and cause in text
