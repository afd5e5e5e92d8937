import pytest

from lab import Lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    started = Lab(tmp_path_factory.mktemp("lab"))
    started("up")
    yield started
    started("down")


@pytest.fixture(scope="module")
def two_tenants(lab):
    """examples/two-tenants.yaml, for tests that leave it as they found it."""
    lab.start_two_tenants()
    yield lab
    lab.clear()


@pytest.fixture
def empty_lab(lab):
    """No VPCs, and all four Machines held by acme."""
    for number in range(1, 5):
        lab.patch("machine", f"machine-{number}", {"tenant": "acme"})
    yield lab
    lab.clear()


@pytest.fixture
def tenants(two_tenants):
    """The same, for tests that add policies and PublicIPs."""
    yield two_tenants
    two_tenants.remove_policies_and_public_ips()
