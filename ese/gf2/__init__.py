"""Polynomials over GF(2) and binary fields. Bit i of byte j is the coefficient of x^(8j+i)."""

from ese._kernels import backend, multiply
from ese.gf2._field import Field

__all__ = ["Field", "backend", "multiply"]
