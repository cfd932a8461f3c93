# cython: language_level=3, auto_pickle=False
"""The binding of gf2.h. It checks buffers and sizes, so that no call can reach outside them."""

import os

from cpython.pystate cimport PyThreadState

include "../buffers.pxi"
include "cpu_quota.pxi"


cdef extern from "Python.h":
    PyThreadState *PyEval_SaveThread() nogil
    void PyEval_RestoreThread(PyThreadState *) nogil


cdef extern from "gf2/gf2.h" nogil:
    const size_t ESE_MAX_OPERAND_BYTES
    const int ESE_MAX_THREADS
    ctypedef struct ese_backend
    ctypedef enum ese_method:
        ESE_AUTO
    ctypedef struct ese_options:
        const ese_backend *backend
        unsigned threads
        ese_method method
    ctypedef struct ese_modulus:
        uint64_t b, c

    const ese_backend *ese_backend_at(size_t)
    const char *ese_backend_name(const ese_backend *)
    unsigned ese_core_count()
    void ese_limit_cores(unsigned)
    ese_method ese_method_for(const ese_backend *, size_t, size_t)
    int ese_multiply(const ese_options *, uint8_t *, const uint8_t *, size_t, const uint8_t *, size_t)
    int ese_reduce(const ese_options *, ese_modulus, uint8_t *, const uint8_t *, size_t)
    int ese_public_string(
        const ese_options *, ese_modulus, uint8_t *, const uint8_t *, size_t, const uint8_t *, size_t,
        const uint8_t *)
    int ese_small_bias(
        const ese_options *, ese_modulus, uint8_t *, const uint8_t *, size_t, const uint8_t *, const uint8_t *)
    void ese_xor(const ese_backend *, uint8_t *, const uint8_t *, const uint8_t *, size_t)


MAX_OPERAND_BYTES = ESE_MAX_OPERAND_BYTES
_METHODS = ("auto", "schoolbook", "karatsuba", "fft")

# Below this, handing over the GIL costs more than the work.
cdef size_t LEAST_BYTES_WITHOUT_GIL = 2048

cdef const ese_backend *chosen = NULL

ese_limit_cores(min(cpu_quota() or ESE_MAX_THREADS, ESE_MAX_THREADS))


cdef const ese_backend *current() except NULL:
    if chosen == NULL:
        use_backend(os.environ.get("ESE_BACKEND", "").strip().lower() or backends()[0])
    return chosen


cdef ese_options options_for(threads, ese_method method=ESE_AUTO) except *:
    if threads is not None and not 1 <= threads <= ESE_MAX_THREADS:
        raise UsageError(f"threads is {threads}; choose from 1 to {ESE_MAX_THREADS}")
    return ese_options(current(), 0 if threads is None else threads, method)


cdef ese_modulus modulus(b, c) except *:
    if not 0 < c < b < 1 << 56:
        raise UsageError("a modulus needs 0 < c < b; take one from Field.at_least")
    return ese_modulus(b, c)


cdef int check_operands(size_t a_size, size_t b_size) except -1:
    if min(a_size, b_size) > ESE_MAX_OPERAND_BYTES:
        raise UsageError(f"both operands are over {ESE_MAX_OPERAND_BYTES} bytes; split one of them")
    return 0


cdef inline PyThreadState *release_gil(size_t work_bytes) noexcept nogil:
    return PyEval_SaveThread() if work_bytes >= LEAST_BYTES_WITHOUT_GIL else NULL


cdef inline int finish(PyThreadState *released, int status) noexcept nogil:
    if released:
        PyEval_RestoreThread(released)
    return status


cdef result(int status, Bytes out):
    if status:
        raise MemoryError("no memory for the work space of a multiplication")
    return out.owner


cdef product(ese_options options, a, b, out):
    cdef Bytes x = readable(a, "a"), y = readable(b, "b")
    check_operands(x.size, y.size)
    cdef Bytes to = output(out, x.size + y.size)
    x, y = unaliased(x, to), unaliased(y, to)
    cdef PyThreadState *released = release_gil(to.size)
    return result(finish(released, ese_multiply(&options, to.start, x.start, x.size, y.start, y.size)), to)


def multiply(a, b, threads=None, out=None):
    """Multiply two polynomials over GF(2), giving len(a) + len(b) bytes.

    Bit i of byte j is the coefficient of x^(8j+i). `threads` is an upper limit, by default one for
    each core that the process may use. The product goes to `out` if that is given, and otherwise to new bytes.
    """
    return product(options_for(threads), a, b, out)


def multiply_by(method, a, b, threads=None, out=None):
    """As `multiply`, by the method named: for tests and benchmarks."""
    return product(options_for(threads, <ese_method><int>_METHODS.index(method)), a, b, out)


def method_for(size_t a_bytes, size_t b_bytes):
    check_operands(a_bytes, b_bytes)
    return _METHODS[ese_method_for(current(), a_bytes, b_bytes)]


def reduce(p, b, c):
    cdef ese_options options = options_for(None)
    cdef ese_modulus f = modulus(b, c)
    cdef Bytes source = readable(p, "p"), to = output(None, (2 * f.b + f.c + 7) // 8)
    cdef PyThreadState *released = release_gil(source.size)
    return result(finish(released, ese_reduce(&options, f, to.start, source.start, source.size)), to)


def public_string(data, key, public, b, c, threads, out):
    cdef ese_options options = options_for(threads)
    cdef ese_modulus f = modulus(b, c)
    cdef Bytes text = readable(data, "data"), k = readable(key, "key"), x = readable(public, "public")
    if not 8 * text.size <= 2 * f.b + f.c <= 8 * x.size:
        raise UsageError("the field must be no shorter than the data, and no longer than the public string")
    check_operands(x.size, k.size)
    cdef Bytes to = output(out, text.size)
    text, k, x = unaliased(text, to, True), unaliased(k, to), unaliased(x, to)
    cdef PyThreadState *released = release_gil(x.size + k.size)
    cdef int status = ese_public_string(&options, f, to.start, text.start, text.size, k.start, k.size, x.start)
    return result(finish(released, status), to)


def small_bias(data, x, y, b, c, threads, out, method="auto"):
    cdef ese_options options = options_for(threads, <ese_method><int>_METHODS.index(method))
    cdef ese_modulus f = modulus(b, c)
    cdef Bytes text = readable(data, "data"), base = readable(x, "x"), first = readable(y, "y")
    if not 8 <= 2 * f.b + f.c <= 8 * min(base.size, first.size):
        raise UsageError("the field must be no shorter than a byte, and no longer than x and y")
    check_operands(base.size, first.size)
    cdef Bytes to = output(out, text.size)
    text, base, first = unaliased(text, to, True), unaliased(base, to), unaliased(first, to)
    cdef PyThreadState *released = release_gil(to.size)
    cdef int status = ese_small_bias(&options, f, to.start, text.start, text.size, base.start, first.start)
    return result(finish(released, status), to)


def xor(a, b, out=None):
    cdef const ese_backend *backend = current()
    cdef Bytes x = readable(a, "a"), y = readable(b, "b")
    if x.size != y.size:
        raise UsageError(f"cannot XOR {x.size} bytes with {y.size}; pass buffers of one length")
    cdef Bytes to = output(out, x.size)
    x, y = unaliased(x, to, True), unaliased(y, to, True)
    cdef PyThreadState *released = release_gil(to.size // 64)
    ese_xor(backend, to.start, x.start, y.start, to.size)
    return result(finish(released, 0), to)


def wipe(secret):
    cdef Bytes held = writable(secret, "secret")
    cdef PyThreadState *released = release_gil(held.size // 64)
    ese_wipe(held.start, held.size)
    finish(released, 0)


def default_threads():
    return ese_core_count()


def backends():
    """The back ends that this processor runs, fastest first."""
    names = []
    while ese_backend_at(len(names)):
        names.append(ese_backend_name(ese_backend_at(len(names))).decode())
    return names


def backend():
    return ese_backend_name(current()).decode()


def use_backend(name):
    global chosen
    names = backends()
    if name not in names:
        raise UsageError(f"this processor has no back end {name!r}; set ESE_BACKEND to one of {', '.join(names)}")
    chosen = ese_backend_at(names.index(name))
