"""Today's schemas keep every field that a release has stored: see tests/stored/README.md."""

import json

import pytest

from support import ROOT, eventually

# Some kinds are only the controller's to write.
AS_ITS_WRITER = ["--as=system:serviceaccount:nimbus-system:nimbus-controller",
                 "--as-group=system:masters"]


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/stored/*/resources.jsonl")),
                         ids=lambda path: path.parent.name)
def test_every_stored_resource_is_still_valid(lab, file):
    clusters = {"mgmt": [], "acme": []}
    for item in map(json.loads, file.read_text().splitlines()):
        item["metadata"] = {"name": item["metadata"]["name"] + "-stored"}
        clusters["acme" if item["kind"] == "NodePool" else "mgmt"].append(item)
    for cluster, items in clusters.items():
        sent = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        lab.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", *AS_ITS_WRITER,
                    input=sent, cluster=cluster)


def test_a_machines_status_is_moved_from_its_former_names(empty_lab):
    lab, when = empty_lab, "2026-01-02T03:04:05.000006Z"
    former = [{"op": "add", "path": "/status/vacated", "value": when},
              {"op": "add", "path": "/status/duty", "value": {"sparesFaulty": True}}]
    with lab.stopped("mgmt/controller"):
        if "releasedClaim" in lab.machine(1):
            former.append({"op": "remove", "path": "/status/releasedClaim"})
        lab.kubectl("patch", "machine", "machine-1", "--subresource=status", "--type=json", "-p",
                    json.dumps(former))
        assert lab.machine(1)["duty"] == {"sparesFaulty": True}
    eventually(lambda: not lab.machine(1).keys() & {"duty", "vacated"}, "the former names to go")
    assert lab.machine(1)["releasedClaim"] == when
