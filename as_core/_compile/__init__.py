"""Compiled code: ``kernel`` and its disk cache, random streams, and the algebra of tables.

A *kernel* is a Python function that Numba compiles to machine code on first use. Every use of Numba and LLVM
is in this folder, so that a new release of either can break nothing else. ``tests/test_numba_internals.py``
names each private part of them that we rely on. Start at ``kernel``.

- ``kernel`` is the decorator, which gives names to the options that we need.
- ``cache`` keeps machine code on disk, under a ``fingerprint`` of all that the kernel's ``bytecode`` reads.
- ``shortcuts`` spares Numba needless work, and ``ahead`` compiles on the other cores during a first run.
- ``references`` passes named tuples of arrays by their address, and ``borrowing`` spares arrays their counts.
- ``lowering`` applies both, and can compile with less unrolling of loops.
- ``pointers`` passes plugins to the sweep as function pointers, and ``passengers`` their own arrays.
- ``intrinsics`` has the few operations that are written as LLVM instructions, and ``pairs`` one more.
- ``streams`` and ``algebra`` are kernels that the core and the plugins share.
"""
