import os


def limit_numeric_threads() -> None:
    """Limits numeric libraries to one thread, which is faster on small inputs. Call it before they are imported."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
