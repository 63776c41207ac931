import pytest
from records import check_record


@pytest.fixture
def record(tmp_path):
    (tmp_path / "record.txt").write_text("old\n")
    return tmp_path / "record.txt"


@pytest.mark.parametrize("rewrite", [False, True])
@pytest.mark.parametrize("is_release", [False, True])
def test_a_promise_cannot_leave_with_its_documentation(record, rewrite, is_release):
    with pytest.raises(AssertionError, match=r"rely on \['old'\]"):
        check_record(record, {"new"}, {"new"}, rewrite=rewrite, is_release=is_release)
    assert record.read_text() == "old\n"


def test_an_addition_is_free_until_a_release_must_record_it(record):
    present = {"old", "new", "undocumented"}
    check_record(record, present, {"new"}, rewrite=True, is_release=False)
    with pytest.raises(AssertionError, match=r"record \['new'\]"):
        check_record(record, present, {"new"}, rewrite=False, is_release=True)
    check_record(record, present, {"new"}, rewrite=True, is_release=True)
    assert record.read_text() == "new\nold\n"
