"""Frozen files must open for ever. If one does not, mend the code, not the fixture."""

import hashlib
import json
import shutil
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from fractions import Fraction
from itertools import product

import pytest

import ese
import plain_container as plain
from ese.estimators.profiles import read_ratios
from ese.link.formats import read_manifest, read_receipt
from ese.pool import keys_of
from places import FIXTURES, SUPPORT
from plain_packers import DICOM
from samples import DerivedKeys, fastq

INDEX = json.loads((FIXTURES / "index.json").read_bytes())


@pytest.fixture
def copy(tmp_path):
    """Opening a pool may write to it."""
    return shutil.copytree(FIXTURES, tmp_path / "fixtures")


def plain_arguments(folder, name):
    keys = plain.key_file((folder / f"{INDEX[name]['pool']}.key").read_bytes())
    return (folder / name).read_bytes(), keys, (folder / "public.bin").read_bytes()


def opens(folder, name, pool):
    data = ese.decrypt((folder / name).read_bytes(), pool=pool, public=folder / "public.bin")
    return hashlib.sha256(data).hexdigest() == INDEX[name]["sha256"]


@pytest.mark.parametrize("name", INDEX)
def test_a_frozen_file_opens_with_its_pool_and_from_the_page_alone(copy, name):
    with ese.KeyPool.open(copy / INDEX[name]["pool"]) as pool:
        assert opens(copy, name, pool)
    assert hashlib.sha256(plain.decrypt(*plain_arguments(copy, name))).hexdigest() == INDEX[name]["sha256"]


def test_the_plain_decryptor_needs_no_ese(copy):
    program = (
        "import runpy, sys; sys.modules['ese'] = None; runpy.run_module('plain_container', None, '__main__')"
    )
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(SUPPORT)!r}); {program}"]
    data = subprocess.check_output([*command, copy / "fed.ese", copy / "sender.key"])
    assert hashlib.sha256(data).hexdigest() == INDEX["fed.ese"]["sha256"]


def test_they_cover_every_pad_with_every_packer_and_every_image_transform(copy):
    pairs, images = set(), []
    for name in INDEX:
        header, _ = plain.parse((copy / name).read_bytes())
        for frame in plain.open_frames(*plain_arguments(copy, name)):
            pairs.add((header.scheme + (header.flags & 2) if frame.stretch else 0, frame.packer))
            images += [struct.unpack_from(DICOM, frame.body)] if frame.packer == 3 else []
            assert frame.packer == {"fastq": 2, "dicom": 3}.get(name[:5], frame.packer), name
    assert pairs == set(product(range(4), range(4)))
    features = [
        (colours == 3, run > 1, width == 2, *flags, levels > 256, rows > strip_rows)
        for _, rows, _, colours, run, width, *flags, levels, strip_rows in images
    ]
    assert [set(used) for used in zip(*features, strict=True)] == [{0, 1}] * 9


def test_frozen_key_files_import(copy, pool):
    for keys in copy.glob("*.key"):
        pool.import_key(keys)
    assert all(opens(copy, name, pool) for name in INDEX)


def test_a_frozen_local_pool_still_encrypts_and_knows_its_history(copy):
    with ese.KeyPool.open(copy / "local") as pool:
        repeat, fresh = (ese.encrypt(fastq(60, seed), pool=pool) for seed in (9, 10))
        assert ese.decrypt(fresh, pool=pool) == fastq(60, 10)
    assert [bool(plain.parse(blob)[1][0].stretch) for blob in (repeat, fresh)] == [False, True]


def test_frozen_fed_pools_decrypt_and_a_copy_does_not_send(way, copy):
    for site in ("sender", "receiver"):
        with ese.KeyPool.open(copy / site) as pool:
            assert pool.fed and opens(copy, "fed.ese", pool)
            with pytest.raises(ese.PoolExhausted):
                way.encrypt(b"more", pool=pool)


def test_the_frozen_manifest_earns_the_frozen_receipt(copy, tmp_path):
    with ese.KeyPool.create(tmp_path / "new", DerivedKeys()) as pool, ese.Link(pool) as link:
        receipt = link.collect((copy / "link.manifest").read_bytes()).receipt
        assert read_receipt(receipt).answers == read_receipt((copy / "link.receipt").read_bytes()).answers
        assert opens(copy, "fed.ese", pool)


def test_the_frozen_receipt_confirms_its_blocks(copy, tmp_path):
    with ese.KeyPool.create(tmp_path / "new", DerivedKeys()) as pool, ese.Link(pool) as link:
        for offer in read_manifest((copy / "link.manifest").read_bytes()).offers:
            keys_of(pool).stock.add(
                b"".join(pool.source.keys_by_id(offer.ids()).values()), "pending", physical=True
            )
        pending = pool.stock_level().pending_bytes
        assert link.confirm((copy / "link.receipt").read_bytes()).key_bytes == pending > 0


def test_the_frozen_profile_reads(copy):
    ratio = json.loads((copy / "profile.json").read_bytes(), parse_float=Fraction)["kinds"]["fastq"]["ratio"]
    assert read_ratios(copy / "profile.json") == {"fastq": ratio}


@pytest.mark.parametrize("name", ["local", "sender"])
def test_a_newer_pool_is_named(copy, name):
    with closing(sqlite3.connect(copy / name / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 3")
    with pytest.raises(ese.PoolError, match=r"format 3.*upgrade ese"):
        ese.KeyPool.open(copy / name)
