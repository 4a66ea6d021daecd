"""The int8 back end for the CPU: a thin binding over the C++ in csrc/."""
