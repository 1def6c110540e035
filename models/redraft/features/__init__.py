"""Records as arrays that compiled kernels can read."""
