"""Today's schemas keep every field that a release has stored: see tests/stored/README.md."""

import json

import pytest

from support import ROOT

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
