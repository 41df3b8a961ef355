import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelgraph.runtime import cpu
from reelgraph.runtime.cpu import cgroup_quota, cpu_budget, spare_threads


@pytest.fixture
def quota_of(tmp_path):
    def measure(cgroup, mounts, files):
        (tmp_path / "cgroup").write_text(cgroup)
        (tmp_path / "mountinfo").write_text(
            "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
            + "".join(
                f"30 22 0:26 {root} {tmp_path / folder} rw,nosuid shared:4 - {kind} cgroup {options}\n"
                for root, folder, kind, options in mounts
            )
        )
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        return cgroup_quota(tmp_path)

    return measure


@pytest.mark.parametrize(
    ("pod", "job", "expected"),
    [
        ("max 100000", "250000 100000", 2.5),
        ("150000 100000", "400000 100000", 1.5),
        ("50000 100000", "max 100000", 0.5),
        ("max 100000", "max 100000", math.inf),
        ("nonsense", "", math.inf),
    ],
)
def test_v2_quota_is_the_tightest_among_nested_groups(quota_of, pod, job, expected):
    files = {"fs/pod/cpu.max": pod, "fs/pod/job/cpu.max": job, "fs/other/cpu.max": "1000 100000"}
    assert quota_of("0::/pod/job\n", [("/", "fs", "cgroup2", "rw")], files) == expected


def test_v1_quota_comes_from_the_cpu_controller_and_its_ancestors(quota_of):
    mounts = [("/", "set", "cgroup", "rw,cpuset"), ("/", "cpu", "cgroup", "rw,cpu,cpuacct")]
    files = {
        "cpu/a/cpu.cfs_quota_us": "150000",
        "cpu/a/cpu.cfs_period_us": "50000",
        "cpu/a/b/cpu.cfs_quota_us": "-1",
        "cpu/a/b/cpu.cfs_period_us": "100000",
    }
    assert quota_of("4:cpu,cpuacct:/a/b\n3:cpuset:/elsewhere\n0::/\n", mounts, files) == 3


@pytest.mark.parametrize("name", ["/docker/abc", "/"])
def test_container_that_mounts_its_own_group_finds_its_quota(quota_of, name):
    files = {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}
    assert quota_of(f"2:cpu:{name}\n", [("/docker/abc", "cpu", "cgroup", "rw,cpu")], files) == 2


def test_system_without_cgroups_has_no_quota(tmp_path):
    assert cgroup_quota(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "expected"), [(0.1, 1), (2.5, 3), (64, 8), (math.inf, 8)])
def test_budget_is_the_smaller_of_affinity_and_quota_rounded_up(monkeypatch, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cpu, "cgroup_quota", lambda _: quota)
    assert cpu_budget() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has CPU affinity")
def test_process_pinned_to_one_cpu_has_a_budget_of_one():
    script = (
        "import os; from reelgraph.runtime.cpu import cpu_budget;"
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(cpu_budget())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_a_call_takes_spare_cores_only_where_nothing_seems_to_work_beside_it(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("reelgraph.runtime.cpu.cpu_budget", lambda: 6)
    assert (spare_threads(4), spare_threads(8)) == (4, 6)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(spare_threads, 4).result() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert spare_threads(4) == 1
