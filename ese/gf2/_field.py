"""Binary fields whose modulus is a pentanomial with a proof of irreducibility."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ese import _kernels
from ese.errors import UsageError
from ese.gf2 import _certificate
from ese.system.wiping import wiped

if TYPE_CHECKING:
    from typing_extensions import Buffer

MAX_SEARCH_BITS = 1 << 40


@dataclass(frozen=True, slots=True)
class Field:
    """GF(2)[x] modulo f(x^stretch), where f = x^(2b+c) + x^(b+c) + x^b + x^c + 1.

    The three numbers are a certificate that the modulus is irreducible; a false one raises `UsageError`.
    """

    b: int
    c: int
    stretch: int = 1

    def __post_init__(self) -> None:
        _certificate.check(self.b, self.c, self.stretch)

    @classmethod
    def at_least(cls, bits: int) -> Field:
        """The field of the least certified degree ≥ `bits`."""
        if not isinstance(bits, int) or not 0 <= bits <= MAX_SEARCH_BITS:
            raise UsageError(f"a field's size must be a whole number of bits from 0 to {MAX_SEARCH_BITS}")
        # The tests prove the table, so its certificates skip the check.
        field = object.__new__(cls)
        for name, value in zip(("b", "c", "stretch"), _certificate.find_least(bits), strict=True):
            object.__setattr__(field, name, value)
        return field

    @property
    def degree(self) -> int:
        return (2 * self.b + self.c) * self.stretch

    @property
    def byte_length(self) -> int:
        """The bytes that hold one element."""
        return (self.degree + 7) // 8

    def reduce(self, p: Buffer) -> bytes:
        """The polynomial `p`, of any length, as an element of `byte_length` bytes."""
        return _kernels.reduce(p, self.b * self.stretch, self.c * self.stretch)

    def multiply(self, a: Buffer, b: Buffer, threads: int | None = None) -> bytes:
        """The product of two polynomials of any length, as an element of `byte_length` bytes."""
        with wiped(bytearray(byte_count(a, "a") + byte_count(b, "b"))) as product:
            return self.reduce(_kernels.multiply(a, b, threads, out=product))


def byte_count(buffer: Buffer, name: str) -> int:
    """The size in bytes of the argument `name`, whatever its item type."""
    try:
        view = memoryview(buffer)
    except TypeError:
        raise UsageError(f"{name} must be bytes or another buffer, not {type(buffer).__name__}") from None
    with view:
        return view.nbytes
