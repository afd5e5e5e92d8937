"""The client of NVIDIA UFM, against a mock. For a while, that replaces the lab's OpenSM."""

import pytest

from infiniband import RAILS, guid, key_of
from nodes import await_check
from support import eventually
from ufm import PASSWORD, TOKEN, Ufm, serving

pytestmark = pytest.mark.slow


def sign_in(lab, directory, **words):
    lab.apply({"apiVersion": "v1", "kind": "Secret",
               "metadata": {"name": "ufm", "namespace": "nimbus-system"},
               "stringData": {"pinned.crt": (directory / "pinned.crt").read_text(), **words}})


@pytest.fixture
def ufm(lab, tmp_path):
    lab.give("acme/acme", None, "globex/globex", None)
    before = lab.get("fabric", "lab")["spec"]["manager"]
    mock = Ufm()
    with serving(mock, lab.box("mgmt"), tmp_path) as url:
        sign_in(lab, tmp_path, username="admin", password=PASSWORD)
        lab.patch("fabric", "lab", {"manager": {"type": "UFM", "url": url, "secret": "ufm",
                                                "switchesEnforce": True}})
        try:
            eventually(lambda: is_only_in(mock, 1, key_of(lab, "acme")), "UFM to be told")
            lab.await_health()
            yield mock
        finally:
            lab.patch("fabric", "lab", {"manager": {**before, "switchesEnforce": None}})
            lab.await_reason("fabric", "lab")
            lab.kubectl("delete", "secret", "ufm", "-n", "nimbus-system")
    lab.await_health()


def is_only_in(ufm, number, key):
    return ufm.keys_of(number) == [{key: ("full", True)}] * len(RAILS)


def add(ufm, key, port_guid):
    ufm.edit("/resources/pkeys", {"pkey": hex(key), "guids": [port_guid[2:]]})


def test_a_delivery_waits_for_ufm_drift_is_undone_and_others_partitions_stay(lab, ufm):
    ours, theirs = key_of(lab, "acme"), key_of(lab, "globex")
    add(ufm, 0x100, "0x0002c90300a1b2c3")
    ufm.refuses_changes = True
    lab.assign(2, "acme/acme")
    assert "may only monitor" in lab.await_reason("fabric", "lab", "ChangeRefused")
    assert lab.machine(2)["state"] == "delivery"
    ufm.refuses_changes = False
    lab.await_state(2, "production")
    assert is_only_in(ufm, 2, ours) and is_only_in(ufm, 3, theirs)
    place = lab.machine(2)["backend"]
    assert (place["superpod"], place["leafgroup"]) == ("spine-1", "leaf-1-0")

    add(ufm, theirs, guid(1, 4))
    eventually(lambda: is_only_in(ufm, 1, ours), "the port to be taken out")
    assert list(ufm.partitions[0x100]) == ["0002c90300a1b2c3"]

    ufm.ports["Computer"][3]["active_width"] = "2x"
    assert "port 1 of switch leaf-1-3 runs at 200 Gb/s, not 400" in await_check(
        lab, 1, "FabricLinks", "False")["message"]
    ufm.ports["Computer"][16]["guid"] = guid(1, 0)[2:]
    eventually(lambda: ("disable", "02ff000000000108_1") in ufm.actions, "it to be cut off")


@pytest.mark.full
def test_each_unsafe_setting_and_a_wrong_password_are_named(lab, ufm, tmp_path):
    def await_words(reason, words):
        eventually(lambda: words in lab.await_reason("fabric", "lab", reason), words)

    sign_in(lab, tmp_path, token="guess")
    await_words("ManagerAway", "got 401")
    sign_in(lab, tmp_path, token=TOKEN + "\n")
    lab.await_reason("fabric", "lab")

    ufm.default_membership = "full"
    ufm.config.update(m_key="0x0", sa_key="0x1", m_key_per_port=False)
    lab.patch("fabric", "lab", {"manager": {"switchesEnforce": False}})
    for words in ["default_membership = limited", "set m_key", "set sa_key", "m_key_per_port",
                  "part_enforce both"]:
        await_words("Unsafe", words)
