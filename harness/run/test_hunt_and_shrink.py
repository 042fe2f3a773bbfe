"""`hunt`, `shrink`, and the user's own tensors."""

import numpy as np
import pytest

SUM = "l1-cost:N=4,C=3,mode=eval --backend ./sum.so --device virtual"


@pytest.fixture
def virtual(project):
    if not (project.folder / "sum.so").exists():
        pytest.skip("built without nvcc")
    return project


def test_shrink_finds_the_threshold(project):
    line = "mse:N=77,C=300,reduction=sum,values=large,poison=finite,seed=5"
    shown = project.shell(f"lockstep shrink {line} --backend ./mse.so", 1, slip="wide-sum")
    assert "The case passes with reduction=mean.\n  It needs C ≥ 41." in shown
    shrunk = project.records()[0]["shrunk"]
    assert shrunk["replay"] == "lockstep replay mse:N=1,C=41,reduction=sum,seed=5 --backend ./mse.so --device host"
    project.shell(shrunk["replay"], 1, slip="wide-sum")
    assert "nothing to shrink" in project.shell(f"lockstep shrink {line} --backend ./mse.so")


def test_shrink_retries_where_runs_differ(project):
    assert "mse:N=1,C=1," in project.shell("lockstep shrink mse:N=9 --backend ./mse.so", 1, slip="rare")


def test_own_tensors_go_through_replay_and_shrink(project):
    case = "mse:N=3,C=50,reduction=sum --backend ./mse.so"
    project.shell(f"lockstep replay {case} --dump dump")
    digest = project.records()[0]["digest"]
    project.shell(f"lockstep replay {case.replace('sum', 'sum,seed=2')} --inputs dump")
    assert project.records()[0]["digest"] == digest

    # Only the columns from 45 on have a gradient to lose.
    x, target = (np.load(project.folder / f"dump/inputs/{name}.npy") for name in ("x", "target"))
    x[:, :45] = target[:, :45]
    np.save(project.folder / "dump/inputs/x.npy", x)
    project.shell(f"lockstep shrink {case} --inputs dump", 1, slip="wide-sum")
    replay = project.records()[0]["shrunk"]["replay"]
    assert "mse:N=1,C=46," in replay
    assert replay.endswith("--inputs dump")


def test_a_hunt_without_a_hit_says_what_it_ruled_out(project):
    shown = project.shell("lockstep hunt mse --backend ./mse.so --runs 100")
    assert "No failure in 100 runs. That rules out a rate above 3% (1 in 33)" in shown
    project.shell("lockstep hunt lstm --backend ./mse.so", 3)


def test_a_hunt_gives_the_rate_with_its_interval(project):
    shown = project.shell("lockstep hunt mse --backend ./mse.so --jobs 1", 1, slip="rare")
    assert "10 failures in 43 runs: a hit rate of 23.3% (95% interval 13.2% to 37.7%)" in shown


def test_a_hunted_line_always_fails_and_is_hunted_again_by_later_runs(virtual):
    virtual.shell(f"lockstep replay {SUM}", slip="order")
    virtual.shell(f"lockstep hunt {SUM} --jobs 1 --out one", 1, slip="order")
    virtual.shell(f"lockstep hunt {SUM} --jobs 3 --failures past.txt", 1, slip="order")
    hit = virtual.records()[0]
    assert "sched=" in hit["case"]
    assert hit["case"] == virtual.records("one")[0]["case"]
    for _ in range(3):
        virtual.shell(hit["replay"], 1, slip="order")

    virtual.shell(hit["replay"].replace("replay", "shrink"), 1, slip="order")
    shrunk = virtual.records()[0]["shrunk"]["replay"]
    assert "l1-cost:N=3,C=1," in shrunk
    virtual.shell(shrunk, 1, slip="order")

    assert "seed=1 flaky backend=sum.so" in (virtual.folder / "past.txt").read_text()
    virtual.shell(
        "lockstep run --backend ./sum.so --device virtual --op l1-cost --cases 1 --failures past.txt", 1, slip="order"
    )
    assert virtual.records()[0]["case"] == hit["case"]


def test_changed_bits_fail_only_where_equal_ones_are_promised(virtual):
    hunt = f"lockstep hunt {SUM.replace('N=4', 'N=40')} --runs 40"
    assert "does not promise equal bits" in virtual.shell(hunt)
    assert "nondeterministic" in virtual.shell(hunt, 1, declare="deterministic: yes")
    virtual.shell(virtual.records()[0]["replay"], 1, declare="deterministic: yes")


@pytest.mark.parametrize(
    ("ending", "code", "words"),
    [
        ("echo '========= ERROR SUMMARY: 0 errors'", 0, "memcheck found nothing"),
        ("echo '========= Invalid __global__ read of size 4 bytes'; exit $6", 1, "Invalid __global__ read"),
        ("exit 0", 3, "did not end well"),
        ("kill -9 $$", 3, "did not end well"),
    ],
)
def test_a_sanitizer_counts_only_if_it_saw_the_run_to_its_end(project, ending, code, words):
    project.write("compute-sanitizer", f'#!/bin/bash -e\necho "========= COMPUTE-SANITIZER"\n"${{@:7}}"\n{ending}\n')
    hunt = "chmod +x compute-sanitizer && lockstep hunt mse --backend ./mse.so --runs 2 --sanitizer memcheck"
    assert words in project.shell(hunt, code)
