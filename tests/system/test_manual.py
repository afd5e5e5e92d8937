"""What the README, the manual and the examples tell a user to do."""

import json
import re
import shutil

import pytest
import yaml

from manual import blocks
from support import BIN, ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("**/*.yaml"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
                              for text in headings]


def is_config(example):
    return "platform" in next(yaml.safe_load_all(example.read_text()))


@pytest.mark.parametrize("example", filter(is_config, EXAMPLES), ids=lambda path: path.name)
def test_a_config_is_valid_however_it_was_saved(example, tmp_path):
    text = example.read_text()
    for saved in [text, "\ufeff" + text.replace("\n", "\r\n"),
                  "\ufeff" + json.dumps(yaml.safe_load(text), indent="\t")]:
        (tmp_path / "config").write_text(saved, newline="")
        run(BIN / "nimbus-dataplane", "--config", tmp_path / "config", "--check")


def test_h5_kubeadm_advertises_the_address_that_nodes_and_pods_can_reach(tmp_path):
    site = ROOT / "examples" / "site"
    shutil.copy(site / "kubeadm.yaml", tmp_path)
    (tmp_path / "proc" / "net").mkdir(parents=True)
    run(ROOT / "build/tools/bin/kubeadm", "init", "phase", "control-plane", "all", "--rootfs",
        tmp_path, "--config", "/kubeadm.yaml")
    flags = "".join(path.read_text() for path in tmp_path.glob("etc/kubernetes/manifests/*"))
    *_, cluster = yaml.safe_load_all((site / "tenant.yaml").read_text())
    assert f"--advertise-address={cluster['spec']['endpoint'].split(':')[0]}\n" in flags
    assert "--enable-bootstrap-token-auth=true" in flags and "--allocate-node-cidrs" not in flags


def test_every_other_example_and_every_manifest_in_the_manual_is_accepted(lab):
    texts = [example.read_text() for example in EXAMPLES
             if not is_config(example) and example.name not in ["egress.yaml", "kubeadm.yaml"]]
    texts += [block.replace("…", "a" * 64) for page in PAGES for block in blocks(page, "yaml")
              if block.startswith("apiVersion")]
    clusters = {"mgmt": [], "acme": []}
    for document in (document for text in texts for document in yaml.safe_load_all(text)):
        for item in document.get("items", [document]):
            # A dry run makes no Namespace, and some fields of the lab's own objects cannot change.
            if item["kind"] != "Recovery":  # It has only one name.
                item["metadata"]["name"] += "-example"
            if "namespace" in item["metadata"]:
                item["metadata"]["namespace"] = "default"
            clusters["mgmt" if "nimbus.dev" in item["apiVersion"] else "acme"].append(item)
    assert len(clusters["mgmt"]) > 60
    for cluster, items in clusters.items():
        lab.apply(*items, cluster=cluster, flags=["--dry-run=server"])


def test_the_switch_and_border_examples_are_what_the_lab_runs(lab):
    site = ROOT / "examples" / "site"
    cables = [*(f"swp{n}=dpu-{n}" for n in range(1, 5)), "swp64=edge"]
    filters = lab.run("nimbus", "switch-filters", *cables).stdout
    running = lab.exec("tor-1", "cat", "/etc/frr/frr.conf").stdout
    assert running.endswith(filters)
    assert re.sub(r"(?m)^!.*\n", "", (site / "switch.conf").read_text()) == running
    assert re.sub(r"(?m)^#.*\n", "", (site / "switch.nft").read_text()) == lab.run(
        "nimbus", "switch-filters", "-o", "nftables", *cables).stdout
    running = lab.exec("edge", "cat", "/etc/nimbus/dataplane.yaml").stdout.replace("/run/disk", "")
    assert yaml.safe_load(running) == yaml.safe_load((site / "edge.yaml").read_text())


def follow(lab, script, directory):
    return lab.run("bash", "-euc", script, cwd=directory).stdout


@pytest.mark.full
def test_the_tour_and_the_readmes_commands(own_lab):
    first, commands, last = blocks(ROOT / "README.md", "sh")
    assert first == "make lab\n"
    shown = own_lab.run(ROOT / "scripts" / "tour").stdout
    assert "condition met" in shown and shown.count(": answered by the Pod on machine-") == 3
    assert "the Pod on machine-1 was answered by the Pod on machine-2" in shown
    assert "Nothing of acme is left on machine-1" in shown
    assert shown.count("answered by host-2") == 2 and shown.count("answered by host-4") == 2
    assert "the Internet saw 203.0.113.128" in shown and "port 22: no answer" in shown
    assert "denied by acme/web ingress[1]" in shown and "Verdict: firewall_denied" in shown

    shown = follow(own_lab, commands, ROOT)
    assert "3 received" in shown and "Verdict: firewall_denied" in shown and "h100" in shown
    follow(own_lab, last, ROOT)
    assert not own_lab.directory.exists()
