"""What the tests of Machines share: looking at Nodes, keeping them busy, and firmware."""

import contextlib
import hashlib
import json
import subprocess
import threading

from support import eventually, run

CORDON_REASON = "node.coreweave.cloud/cordonReason"


def node(lab, number, cluster="acme"):
    return lab.get("node", f"machine-{number}", cluster=cluster, check=False)


def boot_id(lab, number, cluster="acme"):
    return node(lab, number, cluster)["status"]["nodeInfo"]["bootID"]


def await_cordon(lab, number, reason):
    def has_it():
        found = node(lab, number)
        return (found and found["spec"].get("unschedulable", False) == bool(reason)
                and found["metadata"]["annotations"].get(CORDON_REASON) == reason)
    eventually(has_it, f"machine-{number} to have the cordon {reason}")


def check_of(lab, number, name):
    return next(item for item in lab.machine(number)["conditions"] if item["type"] == name)


def await_check(lab, number, name, status):
    return eventually(lambda: (found := check_of(lab, number, name))["status"] == status and found,
                      f"{name} of machine-{number} to be {status}")


def await_check_reason(lab, number, name, reason):
    """Returns its message."""
    return eventually(lambda: (found := check_of(lab, number, name))["reason"] == reason and found,
                      f"{name} of machine-{number} to be {reason}")["message"]


def patch_status(lab, number, status):
    lab.kubectl("patch", "machine", f"machine-{number}", "--subresource=status", "--type=merge",
                "--patch", json.dumps({"status": status}))


def transitions(lab, number):
    return [event["reason"] for event in lab.status(f"machine-{number}")["events"]
            if event["kind"] == "Machine"]


@contextlib.contextmanager
def watching(lab, on_change):
    """Calls it with each Machine as it changes."""
    command = ["kubectl", "get", "--raw",
               "/apis/nimbus.dev/v1alpha1/machines?watch=1&resourceVersion=0"]
    with subprocess.Popen(command, env=lab.environment, stdout=subprocess.PIPE) as watch:
        reader = threading.Thread(
            target=lambda: [on_change(json.loads(line)["object"]) for line in watch.stdout])
        reader.start()
        try:
            yield
        finally:
            watch.kill()
            reader.join()


def start_job(lab, number):
    """A Pod that keeps the Node busy."""
    lab.kubectl("delete", "pod", f"job-{number}", "--force", "--ignore-not-found", cluster="acme")
    lab.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"job-{number}"},
               "spec": {"nodeName": f"machine-{number}", "terminationGracePeriodSeconds": 1,
                        "containers": [{"name": "job", "image": "busybox:lab"}]}}, cluster="acme")
    lab.kubectl("wait", f"pod/job-{number}", "--for=condition=Ready", "--timeout=90s",
                cluster="acme")


def end_job(lab, number):
    """It must have been left to run until now."""
    status = lab.get("pod", f"job-{number}", "default", cluster="acme")["status"]
    assert status["phase"] == "Running" and status["containerStatuses"][0]["restartCount"] == 0
    lab.kubectl("delete", "pod", f"job-{number}", cluster="acme")


def job_was_drained(lab, number):
    """Its kubelet saw it end. A Pod that only lost its power would still show as Running."""
    pod = lab.get("pod", f"job-{number}", "default", cluster="acme", check=False)
    return pod is None or pod["status"]["phase"] == "Failed"


@contextlib.contextmanager
def fault(lab, number, reason):
    lab("fault", f"machine-{number}", reason)
    try:
        yield
    finally:
        lab("fault", f"machine-{number}", reason, "--clear")


def unsigned_kernel(lab, directory):
    """The lab's own, less its signature. Returns how a NodeImage names it."""
    path = directory / "unsigned"
    lab.exec("mgmt", "cp", "/run/files/kernel", path)
    run("sbattach", "--remove", path)
    return lab.publish(path)


def firmware_image(component, version):
    return f"Nimbus lab firmware\n{component}\n{version}\n"


def flash_by_hand(lab, box, component, version):
    """It is in force after the next restart."""
    lab.redfish(box, "UpdateService/update-multipart", "--form", "UpdateParameters={}", "--form",
                "UpdateFile=@-", input=firmware_image(component, version))
    eventually(lambda: lab.acts_of(box)[-1] == f"flash {component} {version}", "the flash")


def want_firmware(lab, component, version, digest=None, baseline="lab"):
    components = lab.get("firmwarebaseline", baseline)["spec"]["components"]
    digest = digest or hashlib.sha256(firmware_image(component, version).encode()).hexdigest()
    next(item for item in components if item["id"] == component).update(
        version=version,
        image={"url": f"http://192.168.0.1:8080/firmware/{component}/{version}", "sha256": digest})
    lab.patch("firmwarebaseline", baseline, {"components": components})
