import dataclasses
import pickle
import random
from bisect import bisect_left
from functools import cache
from itertools import pairwise

import galois
import pytest

import make_field_table
import reference
from ese.errors import UsageError
from ese.gf2 import Field
from ese.gf2._table import BASES


@cache
def certified_degrees():
    """Every degree that the table certifies up to 2^34, by exhaustion."""
    degrees = set()
    for base_degree, primes in {(2 * b + c, primes) for b, c, primes in BASES}:
        reached = [base_degree]
        for prime in primes:
            for degree in reached:  # grows as it is read, which gives the prime's higher powers
                if degree * prime <= 1 << 34:
                    reached.append(degree * prime)
        degrees.update(reached)
    return sorted(degrees)


def accepted(*certificate):
    try:
        Field(*certificate)
    except UsageError:
        return False
    return True


def test_galois_proves_the_table():
    for b, c, primes in BASES:
        f = make_field_table.pentanomial(b, c)
        assert f.is_irreducible(), (b, c)
        assert make_field_table.allowed_primes(f) == primes, (b, c)


def test_the_script_makes_the_start_of_the_table():
    assert make_field_table.bases(40) == [base for base in BASES if 2 * base[0] + base[1] <= 40]


def test_the_check_accepts_the_table():
    assert all(accepted(b, c, stretch) for b, c, primes in BASES for stretch in (1, *primes))


def test_the_check_accepts_exactly_the_irreducible():
    small = [(b, c, stretch) for b in range(2, 8) for c in range(1, b) for stretch in range(1, 10)]
    unstretched = [(b, c, 1) for b in range(8, 26) for c in range(1, b)]
    for b, c, stretch in small + unstretched:
        irreducible = make_field_table.pentanomial(b * stretch, c * stretch).is_irreducible()
        assert accepted(b, c, stretch) == irreducible, (b, c, stretch)


def test_the_check_does_not_depend_on_the_table():
    assert Field(13 * 27, 4 * 27).degree == 810  # a base beyond the table
    assert Field(6, 1, 8191).degree == 13 * 8191  # a prime beyond it; 2^13 − 1 is prime


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        ((1, 1, 1), "b > c > 0"),
        ((2, 0, 1), "b > c > 0"),
        ((2, 1, 0), "stretch > 0"),
        ((2, 1, -31), "stretch > 0"),
        ((2.0, 1, 1), "integers"),
        ((2, True, 1), "integers"),
        (("2", 1, 1), "integers"),
        ((31, 2, 1), "reducible"),
        ((2, 1, 2), "stretch by 2"),
        ((2, 1, 31 * 3), "stretch by 3"),
        ((1 << 62, 1, 1), "base degree is over the limit"),
        ((2, 1, 31**5000), "degree is over the limit"),
        ((2, 1, (1 << 31) - 1), "prime factor over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_false_certificates_are_refused(certificate, cause):
    with pytest.raises(UsageError, match=cause):
        Field(*certificate)


def test_at_least_gives_the_least_certified_degree():
    degrees, rng = certified_degrees(), random.Random(0)
    sizes = [*range(1100), *(int(2 ** rng.uniform(10, 33)) for _ in range(300))]
    sizes += [degree + step for degree in rng.sample(degrees[:-1], 100) for step in (0, 1)]
    for bits in sizes:
        assert Field.at_least(bits).degree == degrees[bisect_left(degrees, bits)], bits


def test_at_least_gives_true_certificates():
    for power in range(41):
        field = Field.at_least(1 << power)
        assert field == Field(field.b, field.c, field.stretch)
        assert 1 << power <= field.degree <= 8 * field.byte_length < field.degree + 8


@pytest.mark.parametrize(("power", "gap"), [(16, 0.012), (20, 0.005), (32, 0.0007)])
def test_certified_degrees_lie_close_together(power, gap):
    near = [degree for degree in certified_degrees() if 1 << power <= degree <= 2 << power]
    assert max(above / (below + 1) - 1 for below, above in pairwise(near)) <= gap


@pytest.mark.parametrize("bits", [-1, (1 << 40) + 1, 8.0, "8"])
def test_at_least_refuses_bad_sizes(bits):
    with pytest.raises(UsageError, match="whole number of bits"):
        Field.at_least(bits)


def test_fields_are_frozen_values():
    field = Field.at_least(1000)
    assert {field, pickle.loads(pickle.dumps(field))} == {field}
    with pytest.raises(dataclasses.FrozenInstanceError):
        field.stretch = 2


@pytest.mark.parametrize("bits", [1, 64, 256, 1024, 5000])
def test_field_arithmetic_agrees_with_galois(bits):
    field, rng = Field.at_least(bits), random.Random(bits)
    modulus = make_field_table.pentanomial(field.b * field.stretch, field.c * field.stretch)
    a, b = rng.randbytes(field.byte_length), rng.randbytes(3 * field.byte_length)
    a_poly, b_poly = (galois.Poly(reference.from_bytes(p)) for p in (a, b))
    assert field.reduce(b) == int(b_poly % modulus).to_bytes(field.byte_length, "little")
    assert field.multiply(a, b) == int(a_poly * b_poly % modulus).to_bytes(field.byte_length, "little")
    assert field.multiply(a, b"") == field.reduce(b"") == bytes(field.byte_length)
