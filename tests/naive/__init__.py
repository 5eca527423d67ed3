"""The definitions in plain NumPy, as twins for the kernels. Imports nothing from covey."""
