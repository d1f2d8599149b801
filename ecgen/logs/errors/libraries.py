"""Numerical libraries, and others that are loaded at run time."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "blas-threads",
        CauseKind.MACHINE,
        ("tried to allocate too many memory regions", "precompiled NUM_THREADS exceeded"),
        "More threads call OpenBLAS than it was built for",
        "Set `OMP_NUM_THREADS` and `OPENBLAS_NUM_THREADS` lower, or rebuild OpenBLAS on this kind of node",
    ),
    Message(
        "blas-slow",
        CauseKind.DEPENDENCY,
        ("matrix dot product: ... msec >= ... msec",),
        "NumPy multiplies matrices too slowly: it does not use the toolchain's BLAS, or the node is busy",
        "Look in NumPy's configure output for which BLAS it found, and try again on an idle node with "
        "`OMP_NUM_THREADS` no higher than the job's cores",
    ),
    Message(
        "blas-backend",
        CauseKind.DEPENDENCY,
        (
            "Intel MKL FATAL ERROR",
            "Intel oneMKL FATAL ERROR",
            "flexiblas...Failed to load",
            "MKL_THREADING_LAYER=INTEL is incompatible",
        ),
        "The BLAS library cannot load one of its parts",
        "Check that its module is loaded and on LD_LIBRARY_PATH, and unset the FLEXIBLAS and MKL_ variables. If that "
        "does not help, rebuild it",
    ),
    Message(
        "not-found-by-name",
        CauseKind.DEPENDENCY,
        (
            "OSError: {name} library not found",
            "error: failed to open {name}.so",
            "Could not find library {name}",
            "Exception: {name}.so not found",
        ),
        "The library {name} is looked up by name at run time, and is not found",
        "Add the dependency that provides it, and put its folder on LD_LIBRARY_PATH: an RPATH does not serve ctypes "
        "or dlopen",
    ),
    Message(
        "write-failed",
        CauseKind.MACHINE,
        ("PytorchStreamWriter failed writing file", "inline_container.cc:...unexpected pos"),
        "A file could not be written, most often because the disk or quota is full",
        "Check the temporary folder with `df -h`, and point `--tmpdir` at a larger file system",
        weight=Weight.HINT,
    ),
    Message(
        "cpu-unknown",
        CauseKind.MACHINE,
        (
            "Error in cpuinfo",
            "Failed to initialize cpuinfo",
            "Could not initialize NNPACK! Reason: Unsupported hardware",
        ),
        "PyTorch cannot identify this CPU",
        "In a container, bind /sys and /proc. For a new kind of CPU, use a newer PyTorch or a patch for its cpuinfo",
        weight=Weight.HINT,
    ),
    Message(
        "extension-mismatch",
        CauseKind.DEPENDENCY,
        ("operator torchvision::{name} does not exist", "Couldn't load custom C++ ops"),
        "torchvision was built against another PyTorch than the one that is loaded",
        "Use the torchvision that goes with this PyTorch, and rebuild it",
    ),
)
