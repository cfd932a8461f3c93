# How each binding holds and checks Python's buffers.

from ese.errors import UsageError

cimport cython
from cpython.buffer cimport PyBUF_FULL_RO, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t


cdef extern from "common.h" nogil:
    void ese_advise_huge_pages(void *, size_t)
    void ese_wipe(void *, size_t)


@cython.final
@cython.internal
@cython.no_gc
cdef class Bytes:
    """A contiguous buffer, held for as long as this object lives."""

    cdef Py_buffer view
    cdef object owner
    cdef uint8_t *start
    cdef size_t size
    cdef bint is_copy

    def __dealloc__(self):
        if self.is_copy:
            ese_wipe(self.start, self.size)
        PyBuffer_Release(&self.view)


cdef Bytes readable(owner, str name):
    cdef Bytes held = Bytes.__new__(Bytes)
    PyObject_GetBuffer(owner, &held.view, PyBUF_FULL_RO)
    if not PyBuffer_IsContiguous(&held.view, b"C"):
        raise UsageError(f"{name} is not contiguous in memory; pass a copy, such as bytes({name})")
    held.owner, held.start, held.size = owner, <uint8_t *>held.view.buf, held.view.len
    return held


cdef Bytes writable(owner, str name):
    cdef Bytes held = readable(owner, name)
    if held.view.readonly:
        raise UsageError(f"{name} is read-only; pass a writable buffer, such as a bytearray")
    return held


cdef inline Bytes output(out, size_t size):
    """The caller's buffer, or else new bytes to fill."""
    cdef Bytes held
    if out is None:
        held = readable(PyBytes_FromStringAndSize(NULL, size), "out")
        ese_advise_huge_pages(held.start, size)
        return held
    held = writable(out, "out")
    if held.size != size:
        raise UsageError(f"out has {held.size} bytes; pass a buffer of exactly {size}")
    return held


cdef inline Bytes unaliased(Bytes operand, Bytes out, bint may_be_out=False):
    """The operand, or a copy of it if writing the output would overwrite it."""
    if may_be_out and operand.start == out.start:
        return operand
    if operand.start < out.start + out.size and out.start < operand.start + operand.size:
        operand = writable(PyByteArray_FromStringAndSize(<char *>operand.start, operand.size), "operand")
        operand.is_copy = True
    return operand
