"""Random histories of a fed pool. No key is used twice, and stock goes only on proof or with consent."""

import os
import random
import shutil
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from unittest.mock import patch

import pytest

import ese
from ese.pool import KeyPool, copies, keys_of
from ese.pool.fed import handover, ownership
from ese.pool.fed.state import state_path
from faulty import FAULTS, with_fault
from pools import copy_over, stock

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SEEDS = 300 if os.environ.get("ESE_FAULTS") == "all" else 10
STEPS = 40
FILL_BYTES = 1000


class World:
    """The model is `pool`, the one copy that may send, and `stock`, what it must have."""

    def __init__(self, folder, seed):
        self.folder, self.rng, self.names = folder, random.Random(seed), count()
        self.pool, self.state, self.stock = self.new_path(), state_path(), 0
        self.others, self.backups = [], []
        self.used = folder / "used"
        KeyPool.create(self.pool, fed=True).close()
        self.renew()

    def new_path(self):
        return self.folder / str(next(self.names))

    def renew(self):
        """Consent to a fresh start, which also puts the record in `state`."""
        with KeyPool.open(self.pool) as pool:
            pool.abandon()
        self.stock, self.backups = self.filling(self.pool)(), []

    def sending(self, path, size):
        def send():
            with KeyPool.open(path) as pool, self.used.open("a") as used:
                for span in keys_of(pool).lease(pad_bytes=size).pad:
                    print(span.block.hex(), span.offset, span.end, file=used)

        return send

    def filling(self, path):
        (key := self.new_path()).write_bytes(self.rng.randbytes(FILL_BYTES + 64))

        def fill():
            with KeyPool.open(path) as pool:
                return pool.fill_from(key, "send")

        return fill

    @contextmanager
    def any_home(self):
        home = self.new_path()
        with patch.dict(os.environ, {"XDG_STATE_HOME": str(home)} if self.rng.random() < 0.4 else {}):
            yield
        shutil.rmtree(home, ignore_errors=True)

    def perhaps_fail(self, function, steps):
        """Whether a fault struck. If none did, the function has run to its end."""
        if self.rng.random() < 0.5:
            return with_fault(function, self.rng.choice(FAULTS), self.rng.randrange(steps))
        function()
        return False

    def send(self):
        if size := min(self.stock, self.rng.randint(1, 200)):
            with self.any_home():
                struck = self.perhaps_fail(self.sending(self.pool, size), 20)
            if not (struck and stock(self.pool) == self.stock):  # a failed lease may be spent or not
                self.stock -= size

    def fill(self):
        fill = self.filling(self.pool)
        with self.any_home():
            if self.perhaps_fail(fill, 50):
                with suppress(ese.KeySeenBefore):
                    fill()
        self.stock += FILL_BYTES

    def move(self):
        target = self.new_path()
        to = handover.own_address() if self.rng.random() < 0.5 else None

        def move():
            with KeyPool.open(self.pool) as pool:
                copies.move(pool, target, to)

        def adopt():
            with KeyPool.open(target) as pool:
                copies.adopt(pool)

        with self.any_home():
            if self.perhaps_fail(move, 80):
                move()
            self.others += [self.pool, shutil.copytree(target, self.new_path())]
            if self.perhaps_fail(adopt, 60):
                adopt()
        self.pool, self.backups = target, []

    def copy(self):
        self.others.append(shutil.copytree(self.pool, self.new_path()))

    def misuse_another_copy(self):
        if not self.others:
            return
        other = self.rng.choice(self.others)
        with KeyPool.open(other) as pool:
            with suppress(ese.PoolError):
                copies.adopt(pool)
            with pytest.raises(ese.PoolExhausted):
                self.sending(other, 1)()
            if self.rng.random() < 0.3:
                pool.abandon()

    def lose_evidence_for_a_while(self):
        attempt = self.rng.choice([self.sending(self.pool, 1), self.filling(self.pool)])
        with self.any_home(), pytest.raises(ese.PoolExhausted):
            if self.rng.random() < 0.5:
                with patch.object(ownership, "machine_id", lambda: "another"):
                    attempt()
            away = self.state.rename(self.new_path())
            try:
                attempt()
            finally:
                away.rename(self.state)

    def back_up(self):
        saved = (shutil.copytree(folder, self.new_path()) for folder in (self.pool, self.state))
        self.backups.append((*saved, self.stock))

    def restore(self):
        """The pool, its state directory or both, and then either the way back or a fresh start."""
        if not self.backups:
            return
        pool, state, stock_then = self.rng.choice(self.backups)
        parts = self.rng.choice([{"pool"}, {"state"}, {"pool", "state"}])
        latest, away = shutil.copytree(self.pool, self.new_path()), None
        if "pool" in parts:
            copy_over(pool, self.pool)
        if "state" in parts:
            away = self.state.rename(self.new_path()) if self.rng.random() < 0.5 else None
            copy_over(state, self.state)
        if available := stock(self.pool):
            # Allowed only if nothing was spent since, which the ranges will show.
            assert available == (stock_then if "pool" in parts else self.stock)
            self.sending(self.pool, 1)()
            self.stock = available - 1
            return
        with pytest.raises(ese.PoolExhausted):
            self.sending(self.pool, 1)()
        if self.rng.random() < 0.3:
            self.renew()
            return
        copy_over(latest, self.pool)
        if away:
            shutil.rmtree(self.state)
            away.rename(self.state)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_history(tmp_path, seed):
    world = World(tmp_path, seed)
    steps = [world.send] * 4 + [world.back_up, world.restore] * 2
    steps += [world.fill, world.move, world.copy, world.misuse_another_copy, world.lose_evidence_for_a_while]
    for _ in range(STEPS):
        world.rng.choice(steps)()
        assert stock(world.pool) == world.stock
    assert not any(map(stock, world.others))
    used = sorted((block, int(start), int(end)) for block, start, end in map(str.split, world.used.open()))
    assert used and all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(used))
