"""NVIDIA's ai-cloud-validation suite. docs/validation.md says how to install it."""

import collections
import shutil

import pytest

from provider.bare_metal import BareMetal
from provider.harness import CHECKOUT, validate
from provider.kubernetes import Kubernetes
from provider.network import Network
from support import ROOT

pytestmark = [pytest.mark.full, pytest.mark.skipif(
    not (CHECKOUT and shutil.which("isvctl")),
    reason="needs isvctl, and its checkout in AI_CLOUD_VALIDATION")]

# These do not apply, since the lab has no GPU and no NVLink.
NEED_A_GPU = """
NvlinkDomainCheck BmGpusPresentCheck BmPciBusCheck BmHostSoftwareCheck BmGpuStressCheck BmNcclCheck
BmTrainingCheck BmNvlinkCheck BmGpuDriverCheck BmContainerRuntimeCheck BmGpusPresentAfterStartCheck
BmGpusPresentAfterRebootCheck BmGpusPresentAfterPowerCycleCheck BmGpusPresentAfterReinstallCheck
BmNimInferenceReadyCheck BmNimDeploymentDeletedCheck BmGpuMemorySanitizationCheck
NvSwitchFirmwareCheck K8sGpuNodePoolCreatedCheck K8sNvidiaSmiCheck K8sDriverVersionCheck
K8sGpuPodAccessCheck K8sGpuCapacityCheck K8sGpuOperatorNamespaceCheck K8sGpuOperatorPodsCheck
K8sGpuLabelsCheck K8sMigConfigCheck K8sNcclWorkload K8sNcclMultiNodeWorkload K8sGpuStressWorkload
K8sNimInferenceWorkload K8sNimHelmWorkload-1b K8sNimHelmWorkload-3b GpuResetCheck
""".split()
NEED_SSH = """
DhcpIpManagementCheck BmCloudInitCheck BmHostReadyCheck BmVcpuPinningCheck BmHostStatusLogCheck
BmInfiniBandCheck BmEthernetCheck BmCpuInfoCheck BmHostStartedCheck BmHostReadyAfterStartCheck
BmHostRebootedCheck BmHostReadyAfterRebootCheck BmHostPowerCycledCheck
BmHostReadyAfterPowerCycleCheck BmHostReadyAfterReinstallCheck
""".split()
NEED_A_REGISTRY = ["K8sNetworkPolicyCheck", "K8sCrdWebhookCheck", "K8sCncfConformanceCheck"]


@pytest.mark.parametrize("title, steps", [("Network", Network), ("Bare metal", BareMetal),
                                          ("Kubernetes", Kubernetes)])
def test_the_manual_has_the_suites_results(lab, patient, tmp_path, title, steps):
    results = validate(steps(lab, tmp_path), NEED_A_GPU + NEED_SSH + NEED_A_REGISTRY)
    manual = (ROOT / "docs" / "validation.md").read_text()
    unexplained = {name: why for name, (outcome, why) in results.items()
                   if outcome == "fail" and f"`{name}`" not in manual}
    assert not unexplained
    counts = collections.Counter("no GPU" if name in NEED_A_GPU else outcome
                                 for name, (outcome, _) in results.items())
    row = [title, *(str(counts[kind]) for kind in ["pass", "fail", "no GPU", "skip"])]
    assert f"| {' | '.join(row)} |" in manual, results
