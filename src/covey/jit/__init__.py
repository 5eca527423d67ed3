"""Compiling kernels, and running them on all cores."""
