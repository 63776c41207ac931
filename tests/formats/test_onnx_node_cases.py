"""Each of the onnx package's node tests passes, or is in onnx_refusals.txt with its reason."""

import onnx
import pytest
from onnx_node_cases import (
    ROUNDED,
    all_cases,
    check,
    is_the_listed_version,
    read_list,
    with_constant_parameters,
    with_unknown_dimensions,
    write_list,
)

DEFAULT = ("cpu", "reference")
# It passes with float32 between its layers, and `gles` rounds each result.
NOT_ON_GLES = {"test_attention_4d_causal_fp16_expanded": ROUNDED}


@pytest.fixture(autouse=True)
def _listed_version(rewrite):
    if not rewrite and not is_the_listed_version():
        pytest.skip(f"the list of refusals is not for onnx {onnx.__version__}")


def run_all(cases, backends, change=None):
    """The reason for each case that does not pass."""
    reasons, faults = {}, []
    for case in cases:
        try:
            if reason := check(case, backends, change):
                reasons[case.name] = reason
        except (AssertionError, RuntimeError) as error:
            faults.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
    return reasons


@pytest.mark.parametrize(
    "backends", [DEFAULT, pytest.param(("reference",), marks=pytest.mark.long)], ids="+".join
)
def test_exactly_the_listed_cases_do_not_pass(backends, rewrite):
    reasons = run_all(all_cases(), backends)
    if rewrite and backends == DEFAULT:
        write_list(reasons)
    assert reasons == read_list()
    assert len(reasons) <= len(all_cases()) / 10


@pytest.mark.gpu
def test_they_also_pass_on_gles():
    listed = read_list() | NOT_ON_GLES
    assert run_all([c for c in all_cases() if c.name not in listed], ("gles", "reference")) == {}


@pytest.mark.parametrize("change", [with_constant_parameters, with_unknown_dimensions])
def test_the_others_also_pass_in_another_form(change):
    listed = read_list()
    cases = [c for c in all_cases() if c.name not in listed and len(c.model.graph.node) == 1]
    assert run_all(cases, DEFAULT, change) == {}
