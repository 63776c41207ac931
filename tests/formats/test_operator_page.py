import onnx
import pytest
from onnx_node_cases import is_the_listed_version
from operator_page import PAGE, make_page


@pytest.mark.long
def test_the_page_of_operators_is_up_to_date(rewrite):
    if not is_the_listed_version():
        pytest.skip(f"the page is not made with onnx {onnx.__version__}")
    page = make_page()
    if rewrite:
        PAGE.write_text(page)
    assert PAGE.read_text() == page, "run this test with -m long --rewrite"
