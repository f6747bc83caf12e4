import os

# Two pytest workers already fill two cores, and OpenMP threads that share a core spin.
# This runs before any test imports torch or NumPy.
os.environ.setdefault("OMP_NUM_THREADS", "1")
