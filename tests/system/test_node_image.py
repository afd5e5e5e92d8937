"""scripts/node-image's options. test_vms.py boots what it builds by default."""

import pytest
import yaml

from firmware import boot, ovmf
from lab import FILES
from support import ROOT, run

SCRIPT = ROOT / "scripts" / "node-image"
# Debian's OVMF has variables in which this well-known key is the only one.
TEST_KEY = "/usr/share/ovmf/PkKek-1-snakeoil"


@pytest.mark.parametrize("options, cause", [
    (["--name", "../up"], "--name: use up to 63"), (["--url", 'http://a"b'], "not an http"),
    (["--command-line", "a;b"], "--command-line: use"), (["--files", "absent"], "not a directory"),
    (["--key", "/dev/null"], "a key and its certificate"), (["--nonsense", "1"], "no option"),
    (["--package"], "needs a value")])
def test_a_bad_option_is_refused_at_once(options, cause):
    refusal = run(SCRIPT, *options, check=False)
    assert refusal.returncode == 1 and cause in refusal.stderr


@pytest.mark.full
def test_a_site_adds_a_package_and_files_and_boots_with_only_its_own_key(patient, empty_lab,
                                                                         tmp_path):
    run("openssl", "pkey", "-in", f"{TEST_KEY}.key", "-passin", "pass:snakeoil", "-out",
        tmp_path / "key")
    (tmp_path / "files" / "etc").mkdir(parents=True)
    (tmp_path / "files" / "etc" / "site").write_text("ours")
    image = yaml.safe_load(run(
        SCRIPT, "--name", "site", "--output", tmp_path, "--url", FILES, "--package", "nvme-cli",
        "--files", tmp_path / "files", "--gpu-driver", "580.65.06", "--key", tmp_path / "key",
        "--certificate", f"{TEST_KEY}.pem").stdout)
    root = tmp_path / "site" / "root.squashfs"
    assert run("unsquashfs", "-cat", root, "etc/site").stdout == "ours"
    assert "usr/sbin/nvme" in run("unsquashfs", "-ls", root).stdout
    assert image["spec"]["gpuDriver"] == "580.65.06"
    for file in (tmp_path / "site").iterdir():
        empty_lab.publish(file)
    empty_lab.apply(image)
    try:
        console = boot(empty_lab, "site", ovmf(".snakeoil"), until="Run /init")
        assert "secureboot: Secure boot enabled" in console
    finally:
        empty_lab.kubectl("delete", "nodeimage", "site")
    empty_lab.remove_vpcs()
    assert boot(empty_lab, "lab", ovmf(".snakeoil"), until="Access Denied")
