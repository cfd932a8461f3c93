import threading
from concurrent.futures import ThreadPoolExecutor

from ese.pool import FingerprintCheck, keys_of
from ese.pool.leases import GroupCommit


def test_a_group_shares_a_commit_but_not_a_refusal():
    groups = []

    def commit(numbers):
        groups.append(numbers)
        threading.Event().wait(0.05)
        return [ValueError() if number == 3 else -number for number in numbers]

    group = GroupCommit(commit)
    with ThreadPoolExecutor(8) as threads:
        futures = [threads.submit(group.submit, number) for number in range(8)]
    assert isinstance(futures.pop(3).exception(), ValueError)
    assert [future.result() for future in futures] == [0, -1, -2, -4, -5, -6, -7]
    assert len(groups) < 8 == sum(map(len, groups))


def test_fingerprints_keep_their_first_level_when_they_move(pool, monkeypatch):
    monkeypatch.setattr("ese.pool.fingerprints._RECENT_FINGERPRINTS", 4)
    first = {}
    for level in range(8):
        levels = dict.fromkeys([0, level + 1], level)
        keys_of(pool).lease(slots=1, check=FingerprintCheck(levels, list(levels), keys_of(pool).seen(levels)))
        first = levels | first
        assert keys_of(pool).seen(range(20)) == first
