"""--device cuda:all, and telling a card's fault from a kernel's."""

import json

import pytest
from conftest import PLUGINS

RUN = "lockstep run --backend ./cards.so --op l1-cost --suite cases.txt --shrink-time 1s"
ROWS = range(1, 41)


@pytest.fixture
def cards(project):
    """Runs a command on three stand-in cards."""
    (project.folder / "cards.so").symlink_to(PLUGINS / "card_sum.so")
    for name in ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13"):
        (project.folder / name).symlink_to(PLUGINS / "stand_in_cuda.so")
    for card in range(3):
        project.write(f"card-{card}", "")
    project.write("cases.txt", "".join(f"l1-cost:N={rows},C=200,mode=eval\n" for rows in ROWS))

    def shell(command, code=0, fate="", **more):
        limits = {"LOCKSTEP_TIME_LIMIT": "1s", "LOCKSTEP_DRIVER_TIME_LIMIT": "1s"} if fate == "hangs" else {}
        return project.shell(command, code, LD_LIBRARY_PATH=".", LOCKSTEP_TEST_FATE=fate, **limits, **more)

    return shell


def manifest(project):
    return json.loads((project.folder / "lockstep-out/run.json").read_text())


def test_real_kernels_spread_over_virtual_devices(project):
    project.shell("lockstep exec --devices 3 -- lockstep run --device cuda:all --op mse --op linear --suite smoke")
    records = project.records()
    assert {record["status"] for record in records} == {"pass"}
    assert {record["device"] for record in records} == {"cuda:0", "cuda:1", "cuda:2"}
    assert all(record["replay"].endswith(f"--device {record['device']}") for record in records)


@pytest.mark.parametrize("fate", ["lost", "hangs", "miscounts", "full"])
def test_the_cases_of_a_card_that_dies_go_to_the_others(project, cards, fate):
    printed = cards(f"{RUN} --device cuda:all --jobs {1 if fate == 'full' else 5}", 0, fate)
    (dead,) = (f"cuda:{card}" for card in range(3) if (project.folder / f"card-{card}").read_text())
    assert [record["status"] for record in project.records()] == ["pass"] * len(ROWS)
    assert any(note.startswith(f"{dead} stopped working") for note in manifest(project)["notes"])
    assert f"{dead} stopped working" in printed


def test_a_card_that_is_dead_from_the_start_is_left_out(project, cards):
    project.write("card-0", "lost")
    assert "cuda:0 was left out" in cards(f"{RUN} --device cuda:all")
    assert {record["device"] for record in project.records()} <= {"cuda:1", "cuda:2"}


def test_a_case_for_two_cards_avoids_a_dead_one(project, cards):
    case = "lockstep run l1-cost:N=2,mode=eval l1-cost:N=2,mode=eval,gpu=second --backend ./cards.so --device cuda:all"
    project.write("card-1", "lost")
    cards(case)
    assert [(record["status"], record["device"]) for record in project.records()][1] == ("pass", "cuda:2")
    project.write("card-2", "lost")
    cards(case)
    assert [record["status"] for record in project.records()] == ["pass", "unsupported"]


def test_a_kernel_that_fails_every_case_on_some_cards_is_a_fault(project, cards):
    cards(f"{RUN} --device cuda:all --jobs 3", 1, slip="first-card-only")
    assert all((record["status"] == "pass") == (record["device"] == "cuda:0") for record in project.records())
    assert sum("shrunk" in record for record in project.records()) == 1
    assert not any("working" in note for note in manifest(project)["notes"])
    assert "The stored digest came again" in cards("lockstep replay lockstep-out", 1, slip="first-card-only")


def test_a_case_that_takes_two_cards_down_fails_and_spares_the_third(project, cards):
    cards(f"{RUN} --device cuda:all --jobs 6", 1, "lost", slip="wedge")
    (failed,) = (record for record in project.records() if record["status"] != "pass")
    assert (failed["sizes"]["N"], failed["findings"][0]["kind"]) == (13, "card-lost")
    assert len(project.records()) == len(ROWS)


def test_without_a_working_card_nothing_is_blamed_and_the_run_resumes(project, cards):
    assert "no working card is left" in cards(f"{RUN} --device cuda:1 --jobs 1", 3, "lost")
    assert [record["status"] for record in project.records()] == ["pass"] * 12
    assert 'errors="1"' in (project.folder / "lockstep-out/junit.xml").read_text()
    project.write("card-1", "")
    cards(f"{RUN} --device cuda:1 --jobs 1 --resume")
    assert len(project.records()) == len(ROWS)

    for card in range(3):
        project.write(f"card-{card}", "lost")
    assert "no card works" in cards(f"{RUN} --device cuda:all", 3)


def test_shards_on_all_cards_merge_as_one_subject(project, cards):
    cards(f"for i in 1 2; do {RUN} --device cuda:all --shard $i/2 --out $i; done; lockstep report 1 2")
    assert [subject["device"] for subject in manifest(project)["subjects"]] == ["cuda:all"]
    assert (project.folder / "lockstep-out/junit.xml").read_text().count("<testsuite ") == 1
