"""NVIDIA's compilers, driver and libraries."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "gpu-architecture",
        CauseKind.SETTING,
        (
            "Unsupported gpu architecture '{name}'",
            "Unknown CUDA Architecture Name {name}",
            "Unknown CUDA arch ({name})",
            "Value '{name}' is not defined for option 'gpu-",
            "Unsupported CUDA arch ({name})",
        ),
        "This CUDA, or this version of the software, does not know the compute capability {name}",
        "Take it out of `--cuda-compute-capabilities` (or TORCH_CUDA_ARCH_LIST), or use a newer CUDA and version of "
        "the software that support that GPU",
    ),
    Message(
        "cuda-host-compiler",
        CauseKind.COMPILER,
        (
            "unsupported GNU version",
            "unsupported clang version",
            "is greater than the maximum required version by CUDA",
        ),
        "This CUDA does not support so new a host compiler",
        "Use a newer CUDA or a toolchain with an older GCC. nvcc's `-allow-unsupported-compiler` overrides the "
        "check, at your own risk",
    ),
    Message(
        "cuda-glibc",
        CauseKind.COMPILER,
        (
            "mathcalls.h...exception specification is incompatible",
            "floatn-common.h({line}): error",
            "floatn.h({line}): error",
            "math-vector.h({line}): error",
            "identifier '_Float32' is undefined",
            "identifier '__ieee128' is undefined",
        ),
        "This CUDA's nvcc cannot read the headers of so new a glibc or GCC",
        "Use a newer CUDA, or build on an older operating system or in a container of one. If CUDA's easyconfig has "
        "gained a patch for this, rebuild CUDA",
    ),
    Message(
        "ptx-version",
        CauseKind.DEPENDENCY,
        ("Unsupported .version",),
        "The PTX code is newer than the ptxas that has to read it",
        "Use a newer CUDA. For Triton, point `TRITON_PTXAS_PATH` at a ptxas that is new enough",
    ),
    Message(
        "nvrtc-architecture",
        CauseKind.DEPENDENCY,
        ("invalid value for --gpu-architecture",),
        "This CUDA is too old to compile for this GPU at run time",
        "Use an easyconfig with a newer CUDA, or test on an older GPU",
    ),
    Message(
        "ptx-target",
        CauseKind.SETTING,
        ("requires .target sm_{number} or higher",),
        "The code needs compute capability sm_{number}, and is built for an older one",
        "Take the older ones out of `--cuda-compute-capabilities`. A test that needs such a GPU wants a patch that "
        "skips it on others",
    ),
    Message(
        "cuda-stub",
        CauseKind.SETTING,
        ("CUDA driver is a stub library", "=> ...stubs/libcuda.so"),
        "CUDA's stub libcuda is loaded in place of the driver",
        "Keep the stubs folder out of the RPATH and off LD_LIBRARY_PATH, and rebuild; `ldd` on the libraries shows "
        "which libcuda they get",
    ),
    Message(
        "driver-too-old",
        CauseKind.MACHINE,
        (
            "driver version is insufficient",
            "NVIDIA driver on your system is too old",
            "API call is not supported in the installed CUDA driver",
            "forward compatibility was attempted",
            "PTX was compiled with an unsupported toolchain",
            "device kernel image is invalid",
            "PTX JIT compiler library not found",
        ),
        "The NVIDIA driver is missing, or older than this CUDA needs",
        "Build on a GPU node where `nvidia-smi` shows this CUDA version or a later one. Otherwise update the driver, "
        "or load CUDA's compatibility libraries (CUDAcompat)",
    ),
    Message(
        "driver-mismatch",
        CauseKind.MACHINE,
        (
            "Driver/library version mismatch",
            "unsupported display driver / cuda driver combination",
            "CUDA unknown error",
            "CUDA driver initialization failed",
            "system not yet initialized",
            "CUDA error: unknown error",
            "Unexpected error from cudaGetDeviceCount",
            "NVML_SUCCESS == ... INTERNAL ASSERT",
            "NVMLError_{name}",
            "MPS client failed to connect",
            "Failed to initialize NVML",
        ),
        "The node's NVIDIA driver is not in working order",
        "Check `nvidia-smi`. Reboot after a driver update, and on NVSwitch nodes start the fabric manager",
    ),
    Message(
        "no-gpu",
        CauseKind.MACHINE,
        (
            "Found no NVIDIA driver",
            "No CUDA GPUs are available",
            "no CUDA-capable device",
            "no GPUs found",
            "libcuda.so.1: cannot open",
            "libnvidia-ml.so.1: cannot open",
            "libcuda.so cannot found",
            "No HIP GPUs are available",
            "NVML Shared Library Not Found",
        ),
        "No GPU or NVIDIA driver is in reach",
        "Build on a GPU node, ask the batch system for a GPU (`--gres=gpu:1`, or `--nv` for a container), and check "
        "CUDA_VISIBLE_DEVICES. In a build without CUDA, the test needs a patch that skips it there",
    ),
    Message(
        "gpu-busy",
        CauseKind.MACHINE,
        ("busy or unavailable", "exclusive-thread device already in use", "cudaErrorDevicesUnavailable"),
        "The GPU is in exclusive mode, or another process holds it",
        "Use a node whose GPUs are free and in the default compute mode (`nvidia-smi -c DEFAULT`), since tests share "
        "a GPU between processes",
    ),
    Message(
        "gpu-profiling",
        CauseKind.MACHINE,
        ("CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", "ERR_NVGPUCTRPERM"),
        "The driver lets only administrators read the GPU's performance counters",
        "Test on a node whose driver is loaded with `NVreg_RestrictProfilingToAdminUsers=0`",
    ),
    Message(
        "gpu-hardware",
        CauseKind.MACHINE,
        ("uncorrectable ECC error", "uncorrectable NVLink error", "GPU has fallen off the bus", "GPU is lost"),
        "The GPU or its link reports a hardware fault",
        "Build on another node, and have this one checked (`nvidia-smi -q`, and Xid lines in `dmesg`)",
    ),
    Message(
        "gpu-out-of-memory",
        CauseKind.MACHINE,
        (
            "CUDA out of memory",
            "CUDA error: out of memory",
            "CUBLAS_STATUS_ALLOC_FAILED",
            "CUDNN_STATUS_ALLOC_FAILED",
            "HIP out of memory",
            "Cuda failure ...out of memory",
        ),
        "The GPU ran out of memory",
        "Check with `nvidia-smi` that nothing else uses it, and rerun the test alone. If it still fails, it needs a "
        "GPU with more memory",
    ),
    Message(
        "no-kernel-image",
        CauseKind.SETTING,
        (
            "no kernel image is available",
            "invalid device function",
            "named symbol not found",
            "is not compatible with the current PyTorch installation",
            "hipErrorNoBinaryForGpu",
        ),
        "The code was not built for this GPU's compute capability",
        "Add the value from `nvidia-smi --query-gpu=compute_cap --format=csv` to `--cuda-compute-capabilities`, and "
        "rebuild it and its CUDA dependencies, such as NCCL and magma",
    ),
    Message(
        "too-few-gpus",
        CauseKind.UNKNOWN,
        ("invalid device ordinal", "Duplicate GPU detected", "Invalid device id"),
        "The test uses more GPUs than it can see",
        "Show the build more GPUs (check CUDA_VISIBLE_DEVICES), or add a patch that skips this case when the number "
        "of GPUs is too small",
    ),
    Message(
        "gpu-ids",
        CauseKind.SETTING,
        ("invalid literal for int() with base 10: 'GPU-", "invalid literal for int() with base 10: 'MIG-"),
        "CUDA_VISIBLE_DEVICES names the GPUs by their UUID, and the code expects numbers",
        "Set it to numbers, such as `CUDA_VISIBLE_DEVICES=0,1`, and use whole GPUs and not MIG slices",
    ),
    Message(
        "gpu-too-old",
        CauseKind.TEST,
        (
            "only supported on CUDA devices with compute capability",
            "too old to be supported by the triton",
            "requires sm80",
            "only supports Ampere GPUs or newer",
            "not supported in this architecture",
            "out of resource: shared memory",
            "Device does not support bfloat16",
            "does not support bfloat16 compilation",
            "requires CUDA capability",
            "only supported on GPUs with compute capability",
        ),
        "The test assumes a newer or larger GPU than this one",
        "Add a patch that skips this case on GPUs of a lower compute capability",
    ),
    Message(
        "cudnn-version",
        CauseKind.DEPENDENCY,
        (
            "cuDNN version incompatibility",
            "cuDNN version mismatch",
            "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH",
            "CUDNN_STATUS_VERSION_MISMATCH",
        ),
        "Another cuDNN is loaded than the one that the build used",
        "Take the other cuDNN off LD_LIBRARY_PATH, or rebuild with the module that is loaded now",
    ),
    Message(
        "cuda-library-start",
        CauseKind.DEPENDENCY,
        (
            "_STATUS_NOT_INITIALIZED",
            "_STATUS_ARCH_MISMATCH",
            "_STATUS_SUBLIBRARY_LOADING_FAILED",
            "_STATUS_NOT_SUPPORTED_ARCH_MISMATCH",
            "_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE",
        ),
        "A CUDA library such as cuDNN or cuBLAS could not start",
        "Check that its version goes with this CUDA, driver and GPU, that no other copy comes first on "
        "LD_LIBRARY_PATH, and with `nvidia-smi` that the GPU has free memory",
        weight=Weight.HINT,
    ),
    Message(
        "cuda-version",
        CauseKind.DEPENDENCY,
        (
            "detected CUDA version ... mismatches",
            "FindCUDA says CUDA version is",
            "compiled with different CUDA versions",
            "Found two conflicting CUDA installs",
        ),
        "Two versions of CUDA are mixed",
        "Use one CUDA module for this and all its dependencies, and keep the system's CUDA out of PATH and CUDA_HOME",
    ),
    Message(
        "cuda-missing",
        CauseKind.DEPENDENCY,
        (
            "CUDA_HOME environment variable is not set",
            "Torch not compiled with CUDA enabled",
            "Cannot find a working triton installation",
            "not linked with support for cuda devices",
            "Cannot initialize CUDA without ATen_cuda",
            "Cannot find ptxas",
        ),
        "The code needs CUDA or Triton, and this build lacks it",
        "Use the easyconfig with CUDA, and check that CUDA and Triton are among its dependencies. In a build meant "
        "for CPUs, the test needs a patch that skips it without a GPU",
    ),
    Message(
        "gpu-fault",
        CauseKind.BUG,
        (
            "illegal memory access",
            "device-side assert triggered",
            "CUDA error: misaligned address",
            "unspecified launch failure",
            "CUDA error: an illegal instruction",
        ),
        "A GPU kernel faulted, and later tests in that process fail with it",
        "Rerun the first failed test alone with `CUDA_LAUNCH_BLOCKING=1`, and look for an upstream patch for this GPU",
    ),
    Message(
        "nvcc-fatal",
        CauseKind.COMPILER,
        ("^nvcc fatal", "^ptxas fatal", "^nvlink fatal", "^nvlink error", "^fatbinary fatal"),
        "CUDA's compiler rejects its options or the code",
        "Check that this CUDA supports the software, the host compiler and all of `--cuda-compute-capabilities`, and "
        "that no flag meant for GCC reaches nvcc. Then look for an upstream patch",
        weight=Weight.GENERAL,
    ),
    Message(
        "cuda-library",
        CauseKind.UNKNOWN,
        (
            "unable to find an engine to execute",
            "CUDNN_STATUS_{status}",
            "CUBLAS_STATUS_{status}",
            "CUSOLVER_STATUS_{status}",
            "CUFFT_INTERNAL_ERROR",
        ),
        "A CUDA library could not do the computation",
        "Look above it for a library that could not be loaded. Check that cuDNN, CUDA and the driver support this "
        "GPU, and that its memory is free",
        weight=Weight.GENERAL,
    ),
)
