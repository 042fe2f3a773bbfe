"""Python backends with --device virtual. programs/backends.py has a fault for each number of rows from 11."""

import json
import re

import pytest
from conftest import place_of, shell

BACKEND = "--backend backends.py:mse --failures none"


@pytest.fixture(scope="module")
def records():
    printed = shell("python script.py")
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def record_with(records, *keys):
    (record,) = [each for each in records if all(key in re.split("[:,]", each["case"]) for key in keys)]
    return record


def kinds_of(record):
    return [finding["kind"] for finding in record.get("findings", [])]


def test_a_scripts_own_kernel_is_checked_with_tensors_of_three_types(records):
    assert [(each["op"], each["device"], each["status"]) for each in records[:2]] == [
        ("cross-entropy", "virtual", "pass")
    ] * 2


def test_a_correct_kernel_passes_each_way_of_calling_it(records):
    assert [(each["status"], kinds_of(each)) for each in records[2:7]] == [("pass", [])] * 5


def test_an_illegal_access_names_its_tensor_and_lines_and_spares_the_next_case(records):
    finding = record_with(records, "N=11")["findings"][0]
    assert (finding["kind"], finding["allocation"]) == ("out-of-bounds", "x")
    places = [f"{each['file'].rpartition('/')[2]}:{each['line']}" for each in finding["locations"]]
    assert places[:2] == [place_of("backends.py", "load"), place_of("backends.py", "launch")]
    assert record_with(records, "N=4")["status"] == "pass"


def test_an_element_that_is_never_written_is_named(records):
    finding = record_with(records, "N=12")["findings"][0]
    assert finding["kind"] == "unwritten-output" and finding["message"].startswith("loss[n=11, c=6] ")


def test_a_launch_on_the_default_stream_fails_only_where_the_caller_has_another(records):
    ordinary, late = (each for each in records if ":N=14," in each["case"])
    assert ordinary["status"] == "pass"
    assert kinds_of(late)[:2] == ["stream-order", "stream-race"]
    assert all(each["file"].endswith("backends.py") for each in late["findings"][1]["locations"])


def test_a_tensor_that_is_kept_is_a_leak(records):
    assert kinds_of(record_with(records, "N=15")) == ["memory-growth"]


def test_without_a_kernel_right_values_are_no_pass_and_wrong_ones_fail(records):
    eager = record_with(records, "N=16")
    assert eager["status"] == "undecided" and "launched no kernel" in eager["reason"]
    assert record_with(records, "N=17")["status"] == "fail"


def test_the_command_shrinks_a_failure(tmp_path):
    printed = shell(f"lockstep shrink mse:N=13,C=40,reduction=none {BACKEND} --device virtual --out '{tmp_path}'", 1)
    assert "FAIL  mse:N=13,C=1," in printed and "gradient-mismatch" in printed
    assert re.search(r"lockstep replay mse:N=13,C=1,\S+ --backend backends.py:mse --device virtual", printed)


def test_a_hunt_finds_the_configuration_that_is_wrong(tmp_path):
    printed = shell(f"lockstep hunt mse:N=18,reduction=none,seed=1 {BACKEND} --jobs 1 --runs 4 --out '{tmp_path}'", 1)
    assert "sched=2" in printed and "errors ran in autotuning configuration 2 of 2: BLOCK=64" in printed
    assert "this line fails every time" in printed


def test_a_suite_runs_the_configuration_that_none_of_its_cases_picks(tmp_path):
    (tmp_path / "suite.txt").write_text("mse:N=18,reduction=none,seed=1\nmse:N=18,reduction=none,seed=3")
    flags = f"--suite '{tmp_path}/suite.txt' --jobs 1 --shrink-time 0 --out '{tmp_path}/out'"
    printed = shell(f"lockstep run {BACKEND} {flags}", 1)
    assert "2 passed, 1 failed" in printed and "Autotuning: 2 of the 2 configurations of 1 kernel ran." in printed
    records = [json.loads(line) for line in (tmp_path / "out/results.jsonl").read_text().splitlines()]
    (failed,) = [each for each in records if each["status"] == "fail"]
    assert failed["case"].endswith("seed=1,sched=2") and failed["tuned"][0]["number"] == 2


def test_pytorch_itself_is_refused():
    printed = shell("lockstep run --backend torch --device virtual --out none", 2)
    assert "hold no PTX" in printed and "--device host" in printed


def test_a_pytorch_without_cuda_is_named_and_numpy_stays_on_the_host(tmp_path):
    (tmp_path / "plain.py").write_text("def mse(x, target):\n    return ((x - target) ** 2).mean()\n")
    command = "lockstep replay mse --device virtual --backend 'plain.py:mse; framework: {}'"
    debian = {"LOCKSTEP_PYTHON": "/usr/bin/python3"}
    assert "was built without CUDA" in shell(command.format("torch"), 3, tmp_path, **debian)
    assert "on host" in shell(command.format("numpy"), 0, tmp_path, **debian)


def test_triton_kernels_are_counted_and_mutated(tmp_path):
    (tmp_path / "cases.txt").write_text("mse:N=4,C=50,reduction=none\n")
    command = f"lockstep mutate --backend backends.py:mse --suite '{tmp_path}/cases.txt' --jobs 1 --mutants 12"
    assert "% of lines" in shell(f"{command} --out '{tmp_path}'")
    store = place_of("backends.py", "store").partition(":")[2]
    assert re.search(rf"backends.py\n(.*\n)*BRDA:{store},0,1,1\n", (tmp_path / "coverage.info").read_text())
    mutants = [json.loads(line) for line in (tmp_path / "mutants.jsonl").read_text().splitlines()]
    assert all(each["file"].endswith("backends.py") and "trouble" not in each for each in mutants)
    assert sum(each["status"] == "caught" for each in mutants) >= 6


def test_masks_are_held_to_the_bits_of_tl_rand(tmp_path):
    keys = "C=25,dropout=0.25,masks=drawn"
    lines = [f"dropout:T={steps},{keys},seed={seed}" for steps in (12, 13) for seed in range(1, 5)]
    shell(f"lockstep run {' '.join(lines)} --backend masks.py:dropout --failures none --out '{tmp_path}'", 1)
    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    found = sorted(("T=13" in each["case"], each["status"], kinds_of(each)) for each in results)
    assert found == [(False, "pass", [])] * 4 + [(True, "fail", ["mask-generator"])] * 4
