"""Translates the PTX that nvcc emits into C that runs on the host.

`syntax` parses, `kernel` walks a kernel's statements, and `builder` collects the C. Each module
under `instructions` covers one family. Whatever is not understood is refused, never skipped.
"""
