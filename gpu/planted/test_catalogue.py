"""The faults still fit the kernels. Nothing is compiled."""

from dataclasses import replace

import pytest
from catalogue import KERNELS, ROOT, load_faults, plant

FAULTS = load_faults()


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_changes_its_file_and_no_other(name):
    fault = FAULTS[name]
    changed = [path for path, text in fault.copies().items() if text != (ROOT / path).read_text(encoding="utf-8")]
    assert changed == [KERNELS / fault.file]
    assert fault.source.endswith(".cu")


@pytest.mark.parametrize(("text", "count"), [("a - b", 0), ("a + b + c", 2)])
def test_old_text_must_occur_exactly_once(text, count):
    fault = replace(FAULTS["no-tail-guard"], edits=[{"old": "+", "new": "*"}])
    with pytest.raises(ValueError, match=f"no-tail-guard .* {count} times"):
        fault.edited(text)


def test_planting_again_leaves_no_stale_header(tmp_path):
    plant(FAULTS["forget-derivative"], tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["lstm.cu", "lstm_step.cuh"]
    plant(FAULTS["no-tail-guard"], tmp_path)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["lstm.cu"]
