import os

import pytest

from lab import Lab
from pools import Acme
from rig import Rig
from support import BIN, RELEASE, TIMEOUT, eventually, longer_timeout


def pytest_configure():
    """Every test would fail, which is what is expected of some on a release."""
    if RELEASE and not (BIN / "nimbus").exists():
        raise pytest.UsageError(f"run `make build/releases/{RELEASE}/bin/nimbus` first")


def pytest_collection_modifyitems(items):
    """The shared lab takes half a core once it is up, so those that need none go first."""
    items.sort(key=lambda item: "lab" in item.fixturenames)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A lab's state goes when it does, so a failure brings that along."""
    report = (yield).get_result()
    used = next((item.funcargs[name] for name in ["own_lab", "vm_lab", "lab"]
                 if name in item.funcargs), None)
    if report.failed and call.when == "call" and used:
        report.sections.append(("The lab", used.account()))


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    started = Lab(tmp_path_factory.mktemp("lab"))
    started("up")
    yield started
    started("down")


@pytest.fixture
def own_lab(tmp_path_factory):
    """It is not up yet."""
    made = Lab(tmp_path_factory.mktemp("own"))
    yield made
    made("down")


@pytest.fixture(scope="module")
def patient():
    with longer_timeout():
        yield


@pytest.fixture(scope="module")
def two_tenants(lab):
    """examples/two-tenants.yaml, for tests that leave it as they found it."""
    lab.start_two_tenants()
    yield lab
    lab.clear()


@pytest.fixture
def empty_lab(lab):
    """No VPCs, and all four Machines held by acme as bare metal."""
    lab.give("acme", "acme", "acme", "acme")
    yield lab
    lab.clear()


@pytest.fixture
def tenants(two_tenants):
    """The same, for tests that add policies, PublicIPs, peerings and DirectConnects."""
    yield two_tenants
    two_tenants.remove_additions()


@pytest.fixture
def rig(tmp_path_factory):
    made = Rig(tmp_path_factory.mktemp("rig"))
    yield made
    try:
        if made.process:
            eventually(lambda: made.call("status")["buffersInUse"] == 0, "buffers to be freed")
            made.process.terminate()
            assert made.process.wait(TIMEOUT) == 0
    finally:
        if made.process:
            made.process.kill()
        for network in [made.host, made.dpu, made.peer]:
            os.close(network.fd)


@pytest.fixture
def acme(lab):
    """acme's own cluster, with no Nodes, and four spares in the Zone."""
    lab.give(None, None, None, None)
    cluster = Acme(lab)
    yield cluster
    cluster.clear()
