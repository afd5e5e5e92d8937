"""Runs one of the suites with `isvctl`, and answers its steps.

isvctl runs on the lab's Internet, which has no route out. Each of its steps is a call over a
Unix socket to a method of the same name, so the steps share their state and the tests' helpers.
"""

import json
import os
import socketserver
import threading
import traceback
from pathlib import Path
from xml.etree import ElementTree

import yaml

CHECKOUT = os.environ.get("AI_CLOUD_VALIDATION")
LONGEST = 1800


class Steps:
    """A subclass's methods that are marked with @step run in the order of their definition."""

    suite = commands = None
    flags = []
    overrides = {}

    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory


def step(method=None, phase="test"):
    if method is None:
        return lambda given: step(given, phase)
    method.phase = phase
    return method


def outcomes(**observed):
    return {name: {"passed": bool(value)} for name, value in observed.items()}


def lacks(what):
    return {"success": False, "error": f"Nimbus has no {what}"}


def config_of(steps, socket, excluded):
    calls = [{"name": name, "phase": method.phase, "command": "sh", "timeout": LONGEST,
              "args": ["-c", f'echo {name} | socat -t {LONGEST} - "UNIX:$0"', str(socket)],
              "output_schema": "generic", "continue_on_failure": True}
             for name, method in vars(type(steps)).items() if hasattr(method, "phase")]
    return {"import": [f"{CHECKOUT}/isvctl/configs/suites/{steps.suite}.yaml"], "version": "1.0",
            "commands": {steps.commands: {"phases": ["setup", "test", "teardown"], "steps": calls}},
            "tests": {"settings": {"show_skipped_tests": True, "instance_type": "lab"},
                      "validations": steps.overrides, "exclude": {"tests": sorted(excluded)}}}


def results_in(report):
    """By check: "pass", "fail" or "skip", and why. A check's subtests are left out."""
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        if "::" in (name := case.get("name")):
            continue
        found = [(outcome, detail.get("message")) for detail in case
                 for tag, outcome in [("failure", "fail"), ("error", "fail"), ("skipped", "skip")]
                 if detail.tag == tag]
        results[name] = found[0] if found else ("pass", "")
    return results


def validate(steps, excluded):
    lab, directory, crashes = steps.lab, Path(steps.directory), []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            name = self.rfile.readline().decode().strip()
            try:
                answer = getattr(steps, name)() or {}
            except Exception:
                crashes.append(traceback.format_exc())
                answer = {"success": False, "error": "the step crashed"}
            self.wfile.write(json.dumps({"success": True, "platform": "nimbus", **answer}).encode())

    socket, config, report = (directory / name for name in ["steps", "config.yaml", "report.xml"])
    config.write_text(yaml.dump(config_of(steps, socket, excluded), sort_keys=False))
    with socketserver.UnixStreamServer(str(socket), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            done = lab.box("internet").run(
                "isvctl", "test", "run", "--config", config, *steps.flags,
                "--junitxml", report, "--no-upload", "--no-user-config", check=False,
                cwd=directory,
                env=lab.environment | {"KUBECONFIG": str(directory / "public.kubeconfig"),
                                       "ISVTEST_INCLUDE_UNRELEASED": "1", "no_proxy": "*",
                                       "NO_PROXY": "*"})
        finally:
            server.shutdown()
    (directory / "isvctl.log").write_text(done.stdout + done.stderr)
    assert not crashes, "\n".join(crashes)
    assert report.exists(), done.stdout + done.stderr
    return results_in(report)
