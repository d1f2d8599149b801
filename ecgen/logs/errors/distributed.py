"""NCCL, Gloo, MPI and the sockets between the processes of a test."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "distributed-missing",
        CauseKind.SETTING,
        (
            "Distributed package doesn't have {name} built in",
            "No module named 'torch._C._distributed_{name}'",
            "AttributeError: module 'torch.distributed' has no attribute '{name}'",
            "PyTorch was build without {name} support",
        ),
        "torch.distributed lacks a part that is needed ({name}): it was turned off, or its library was not found",
        "Look in the configure output for USE_DISTRIBUTED, USE_GLOO, USE_NCCL and USE_MPI, correct that option or "
        "dependency, and rebuild. If the build is meant to be without it, upstream may have a patch for the test",
    ),
    Message(
        "port-in-use",
        CauseKind.MACHINE,
        ("Address already in use", "EADDRINUSE", "server socket has failed to listen"),
        "Another process holds the network port",
        "Run one build at a time on this node, end processes left from an earlier run, and rerun the test",
    ),
    Message(
        "host-address",
        CauseKind.MACHINE,
        (
            "Unable to find address for",
            "Unable to find interface for",
            "no socket interface found",
            "Name or service not known",
            "Cannot assign requested address",
            "Address family not supported by protocol",
            "unsupported gloo device",
            "No route to host",
        ),
        "The node's own name or network interface cannot be resolved or used",
        "See that the host name and localhost are in /etc/hosts, or name the interface: `GLOO_SOCKET_IFNAME=lo "
        "NCCL_SOCKET_IFNAME=lo`",
    ),
    Message(
        "infiniband-features",
        CauseKind.MACHINE,
        ("tensorpipe/common/ibv.h", "ibv_get_device_list: Unknown error"),
        "TensorPipe takes the network card for InfiniBand, but it lacks features that are needed, as Omni-Path and "
        "EFA do",
        "Test on a node with InfiniBand or with no such card. On this network, RPC works only with its transports "
        "set to uv",
    ),
    Message(
        "nccl-system",
        CauseKind.MACHINE,
        (
            "ncclSystemError",
            "NCCL error ...unhandled system error",
            "peer access is not supported",
            "peer mapping resources exhausted",
        ),
        "NCCL cannot set up its links between the GPUs",
        "Rerun with `NCCL_DEBUG=INFO` for the reason. Check the size of /dev/shm and `ulimit -l`, and try "
        "`NCCL_P2P_DISABLE=1` or `NCCL_IB_DISABLE=1`",
    ),
    Message(
        "gloo-links",
        CauseKind.MACHINE,
        ("Gloo connectFullMesh failed",),
        "The processes of the test cannot connect to each other",
        "If none of them failed first, name the interface with `GLOO_SOCKET_IFNAME=lo`, and check the firewall and "
        "`ulimit -n`",
        weight=Weight.GENERAL,
    ),
    Message(
        "nccl",
        CauseKind.UNKNOWN,
        ("NCCL error", "NCCL WARN ...failure", "ncclInternalError", "ncclUnhandledCudaError", "ncclInvalidUsage"),
        "NCCL failed, and does not say why",
        "Rerun with `NCCL_DEBUG=INFO`. Check that NCCL was built for this CUDA and these GPUs, and unset the site's "
        "NCCL_ variables",
        weight=Weight.GENERAL,
    ),
    Message(
        "mpi-slots",
        CauseKind.SETTING,
        ("not enough slots available", "All nodes which are allocated for this job are already filled"),
        "MPI starts more processes than the job has tasks",
        "Ask the batch system for more tasks (`--ntasks`), or set `OMPI_MCA_rmaps_base_oversubscribe=1` (Open MPI 5: "
        "`PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe`)",
    ),
    Message(
        "mpi-root",
        CauseKind.SETTING,
        ("has detected an attempt to run as root",),
        "Open MPI refuses to run as root",
        "Build as an ordinary user, or set `OMPI_ALLOW_RUN_AS_ROOT=1` and `OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1`",
    ),
    Message(
        "mpi-start",
        CauseKind.SETTING,
        (
            "An error occurred in MPI_Init",
            "Fatal error in MPI_Init",
            "Fatal error in PMPI_Init",
            "OMPI was not built with SLURM",
            "direct launched using 'srun'",
            "PMIX ERROR",
            "ORTE_ERROR_LOG",
            "UCX ERROR",
            "UCX  ERROR",
        ),
        "MPI cannot start in this job or on this network",
        "Start eb from sbatch and not under srun, or unset the SLURM_ and PMIX_ variables. On one node, "
        "`OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader` avoids the network",
    ),
    Message(
        "openmp-twice",
        CauseKind.DEPENDENCY,
        ("OMP: Error #15",),
        "Two OpenMP run-time libraries are loaded in one process",
        "Find with `ldd` which dependency brings the second, and rebuild it with this toolchain",
    ),
    Message(
        "peer-gone",
        CauseKind.UNKNOWN,
        (
            "Connection closed by peer",
            "Connection reset by peer",
            "Broken pipe",
            "Connection refused",
            "exited with error code",
            "terminated with the following error",
            "exited unexpectedly",
            "Expected zero exit code",
            "exit code to match Process 0",
        ),
        "Another process of the test failed first",
        "Its own error is further up in the output of this test, in the full log",
        weight=Weight.ECHO,
    ),
)
