"""What each release stored opens, whole, and carries on."""

import pytest

from headrace.models.kinds import KINDS
from headrace.storage.state_format import FORMAT
from headrace.storage.tables import REVISION
from support import ROOT
from support.old_stores import check_old_store

STORES = sorted((ROOT / "tests" / "stores").glob("schema-*"))


def test_the_present_format_has_a_store():
    assert STORES[-1].name == f"schema-{REVISION}-format-{FORMAT}"


@pytest.mark.parametrize("folder", STORES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", KINDS)
def test_it_predicts_as_it_did_and_learns_only_what_is_new(learn, folder, kind):
    check_old_store(learn, folder, kind)
