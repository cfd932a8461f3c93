"""The default thread count follows the affinity mask and the cgroup's CPU quota."""

import os

import pytest

from ese import _kernels

V2 = "30 1 0:26 {root} {top}/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "31 1 0:27 {root} {top}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 1 0:28 {root} {top}/v1 rw - cgroup cgroup rw,cpu,cpuacct\n"
)


@pytest.fixture
def quota(tmp_path):
    """The quota of a process in `groups`, where `files` are mounted and show the cgroup `root`."""

    def read(groups, files, root="/"):
        top = tmp_path / "a b"
        mounts = (V1 + V2).format(root=root, top=str(top).replace(" ", r"\040"))
        for name, text in {"cgroup": groups, "mountinfo": mounts, **files}.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text + "\n")
        return _kernels.cpu_quota(bytes(top))

    return read


@pytest.mark.parametrize(
    ("limit", "cores"),
    [
        ("max 100000", None),
        ("1000 100000", 1),
        ("200000 100000", 2),
        ("200001 100000", 3),
        ("200000 50000", 4),
        ("", None),
        ("200000 0", None),
    ],
)
def test_version_2_rounds_up(quota, limit, cores):
    assert quota("0::/job", {"v2/job/cpu.max": limit}) == cores


@pytest.mark.parametrize(("limit", "cores"), [("-1", None), ("250000", 3)])
def test_version_1_follows_the_cpu_controller(quota, limit, cores):
    files = {}
    for folder, microseconds in ("v1/job", limit), ("v1/other", "1000"), ("cpuset/job", "1000"):
        files |= {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": "100000"}
    assert quota("3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/", files) == cores


@pytest.mark.parametrize("tightest", ["v2", "v2/a", "v2/a/b:c"])
def test_the_tightest_ancestor_counts(quota, tightest):
    files = {"v2/cpu.max": "8000 1000", "v2/a/cpu.max": "max 1000", "v2/a/b:c/cpu.max": "5000 1000"}
    files |= {"v2/sibling/cpu.max": "1000 1000", f"{tightest}/cpu.max": "3000 1000"}
    assert quota("0::/a/b:c", files) == 3


@pytest.mark.parametrize(
    ("root", "group", "cores"),
    [
        ("/", "/", 4),
        ("/pod", "/pod", 4),
        ("/pod", "/pod/job", 2),
        (r"/a\134x2db", r"/a\x2db/job", 2),
        ("/pod", "/pod2/job", None),
        ("/pod", "/not/job", None),
        ("/", "/../job", None),
    ],
)
def test_a_container_sees_part_of_the_hierarchy(quota, root, group, cores):
    assert quota(f"0::{group}", {"v2/cpu.max": "4000 1000", "v2/job/cpu.max": "2000 1000"}, root) == cores


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert _kernels.cpu_quota(bytes(tmp_path)) is None


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity masks")
def test_the_default_is_the_least_of_mask_and_quota():
    allowed = os.sched_getaffinity(0)
    assert _kernels.default_threads() == min(len(allowed), _kernels.cpu_quota() or len(allowed))
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert _kernels.default_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)
