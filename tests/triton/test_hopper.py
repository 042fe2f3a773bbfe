"""Triton's kernels for sm_90. programs/hopper.py holds the comparisons."""

from conftest import place_of


def test_products_and_tensor_descriptors_are_exact_and_have_no_finding(under_exec):
    session = under_exec("hopper.py", 0, "--card sm_90")
    assert list(session.failures.values()) == [""] * 9
    assert session.runs[0]["findings"] == []
    assert session.runs[0]["launches"] == 9


def test_a_dependent_kernel_must_wait_for_an_operator(under_exec):
    session = under_exec("dependent.py", 1, "--card sm_90", LACKS_WAIT="1")
    (race,) = session.runs[0]["findings"]
    assert (race["kind"], race["count"]) == ("stream-race", 128)
    assert "aten.add_" in race["message"]
    assert place_of("dependent.py", "early") in session.printed
    assert under_exec("dependent.py", 0, "--card sm_90").runs[0]["findings"] == []
