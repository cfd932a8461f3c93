"""Checks and finds certificates (b, c, stretch), which prove a modulus irreducible. Inputs are public.

The modulus is f(x^stretch), where the base f is x^(2b+c) + x^(b+c) + x^b + x^c + 1.

Lidl and Niederreiter, *Finite Fields*, Theorem 3.35: let f be irreducible of degree m. If every prime p
of s divides 2^m − 1 and has x^((2^m − 1)/p) ≠ 1 mod f, then f(x^s) is irreducible.
"""

from bisect import bisect_left
from functools import lru_cache

from ese.errors import UsageError
from ese.gf2._table import BASES
from ese.limits import MAX_BASE_DEGREE, MAX_DEGREE, MAX_STRETCH_PRIME

Primes = tuple[int, ...]


def check(b: int, c: int, stretch: int) -> None:
    """Raise `UsageError` unless (b, c, stretch) proves its pentanomial irreducible."""
    if any(type(number) is not int for number in (b, c, stretch)) or not b > c > 0 or stretch < 1:
        raise _invalid("it needs integers with b > c > 0 and stretch > 0")
    if 2 * b + c > MAX_BASE_DEGREE:
        raise _invalid(f"its base degree is over the limit of {MAX_BASE_DEGREE}")
    if (2 * b + c) * stretch > MAX_DEGREE:
        raise _invalid(f"its degree is over the limit of {MAX_DEGREE}")
    if not _is_irreducible(b, c):
        raise _invalid(f"x^{2 * b + c} + x^{b + c} + x^{b} + x^{c} + 1 is reducible")
    for prime in _prime_factors(stretch):
        if not _stays_irreducible(b, c, prime):
            raise _invalid(f"a stretch by {prime} makes the pentanomial ({b}, {c}) reducible")


def _invalid(cause: str) -> UsageError:
    return UsageError(f"invalid field certificate: {cause}; take a field from Field.at_least")


@lru_cache(maxsize=1024)
def _is_irreducible(b: int, c: int) -> bool:
    """Rabin's test."""
    degree = 2 * b + c
    modulus = 1 << degree | 1 << (b + c) | 1 << b | 1 << c | 1
    subfield_degrees = {degree // prime for prime in _prime_factors(degree)}
    power = x = 0b10
    for squarings in range(1, degree + 1):
        power = _reduce(_square(power), b, c)
        if squarings in subfield_degrees and _gcd(modulus, power ^ x) != 1:
            return False
    return power == x


@lru_cache(maxsize=4096)
def _stays_irreducible(b: int, c: int, prime: int) -> bool:
    exponent, remainder = divmod((1 << (2 * b + c)) - 1, prime)
    if remainder:
        return False
    power = 1
    for bit in f"{exponent:b}":
        power = _reduce(_square(power) << int(bit), b, c)
    return power != 1


def _prime_factors(number: int) -> list[int]:
    primes = []
    divisor = 2
    while number > 1:
        if divisor > MAX_STRETCH_PRIME:
            raise _invalid(f"its stretch has a prime factor over the limit of {MAX_STRETCH_PRIME}")
        if number % divisor == 0:
            primes.append(divisor)
            while number % divisor == 0:
                number //= divisor
        divisor += 1
    return primes


def _square(polynomial: int) -> int:
    # Squaring over GF(2) moves bit i to bit 2i, as does reading binary digits in base 4.
    return int(f"{polynomial:b}", 4)


def _reduce(polynomial: int, b: int, c: int) -> int:
    degree = 2 * b + c
    while high := polynomial >> degree:
        polynomial ^= high << degree ^ high << (b + c) ^ high << b ^ high << c ^ high
    return polynomial


def _gcd(u: int, v: int) -> int:
    while v:
        while (shift := u.bit_length() - v.bit_length()) >= 0:
            u ^= v << shift
        u, v = v, u
    return u


@lru_cache(maxsize=1024)
def find_least(bits: int) -> tuple[int, int, int]:
    """(b, c, stretch) of the least certified degree ≥ `bits`. The earliest base wins a tie."""
    best_degree, best = 0, (0, 0, 0)
    for b, c, primes in BASES:
        base_degree = 2 * b + c
        stretch = _least_product(primes, -(-bits // base_degree))
        if stretch and (not best_degree or base_degree * stretch < best_degree):
            best_degree, best = base_degree * stretch, (b, c, stretch)
    return best


def _least_product(primes: Primes, target: int) -> int | None:
    """The least product of powers of `primes` that is ≥ `target`, if there is one."""
    if target <= 1:
        return 1
    if not primes:
        return None
    # Meet in the middle: the products of each half are few, and their pairs reach all the others.
    # A power of the least prime lies below `limit`; rounding it lets nearby sizes share the lists.
    limit = 1 << (target * primes[0]).bit_length()
    half = (len(primes) + 1) // 2
    dense, sparse = _products(primes[:half], limit), _products(primes[half:], limit)
    least = limit
    for factor in sparse:
        if factor >= least:
            break
        product = factor * dense[bisect_left(dense, -(-target // factor))]
        if product < least:
            least = product
    return least


@lru_cache(maxsize=1024)
def _products(primes: Primes, limit: int) -> list[int]:
    """All products of powers of `primes` below `limit`, in order."""
    if not primes:
        return [1]
    prime = primes[-1]
    layer = _products(primes[:-1], limit)
    products = layer.copy()
    bound = -(-limit // prime)
    while layer := [product * prime for product in layer[: bisect_left(layer, bound)]]:
        products += layer
    products.sort()
    return products
