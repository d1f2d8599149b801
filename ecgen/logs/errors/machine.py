"""The machine gives out: the texts of errno, the kernel and the batch systems."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "disk-full",
        CauseKind.MACHINE,
        ("No space left on device", "not enough free disk space"),
        "A file system is full, most likely that of the build or temporary folder",
        "Free up space, or point `--buildpath` and `--tmpdir` at a larger file system. `df -h` and `df -i` show "
        "which is full; /dev/shm is only as large as the job's memory",
        weight=Weight.RUIN,
    ),
    Message(
        "disk-quota",
        CauseKind.MACHINE,
        ("Disk quota exceeded",),
        "The quota for space or for the number of files is used up",
        "Free up space or ask for a larger quota, or move `--buildpath`, `--tmpdir` and caches in the home folder "
        "(`XDG_CACHE_HOME`) to another file system",
        weight=Weight.RUIN,
    ),
    Message(
        "compiler-out-of-memory",
        CauseKind.MACHINE,
        (
            "Killed signal terminated program",
            "internal compiler error: Killed",
            "virtual memory exhausted",
            "out of memory allocating",
            "ld terminated with signal 9",
            "died due to signal 9",
            "unable to execute command: Killed",
            "LLVM ERROR: out of memory",
            "Catastrophic error: out of memory",
            "] Killed$",
        ),
        "The compiler or linker ran out of memory",
        "Build with fewer jobs at once, such as `--parallel=4`, or give the job more memory. A build folder in "
        "/dev/shm counts as memory too",
        weight=Weight.RUIN,
    ),
    Message(
        "job-out-of-memory",
        CauseKind.MACHINE,
        (
            "oom-kill event",
            "oom_kill event",
            "oom_kill events",
            "Out of memory: Killed process",
            "Exceeded job memory limit",
            "job killed: mem",
            "job killed: vmem",
            "TERM_MEMLIMIT",
            "srun: error: ...Out Of Memory",
        ),
        "The job went over its memory limit and was killed",
        "Give the job more memory (Slurm's `--mem`), or lower `--parallel`. A build folder in /dev/shm counts as "
        "memory too",
        weight=Weight.RUIN,
    ),
    Message(
        "job-time-limit",
        CauseKind.MACHINE,
        ("DUE TO TIME LIMIT", "job killed: walltime", "TERM_RUNLIMIT"),
        "The batch system ended the job at its time limit",
        "Submit it again with a longer time limit (Slurm's `--time`, or `--job-max-walltime`). If one test ran for "
        "hours, it hangs: look at that first",
        weight=Weight.RUIN,
    ),
    Message(
        "job-cancelled",
        CauseKind.MACHINE,
        ("DUE TO PREEMPTION", "DUE TO NODE FAILURE", "*** JOB ... CANCELLED AT"),
        "The job was cancelled from outside",
        "Submit it again. `sacct -j JOB` says what ended it",
        weight=Weight.RUIN,
    ),
    Message(
        "shared-memory",
        CauseKind.MACHINE,
        (
            "insufficient shared memory",
            "out of shared memory",
            "unable to write to file </torch_",
            "Error while creating shared memory segment",
            "unable to open shared memory object ...No such file",
        ),
        "Shared memory (/dev/shm) is too small, or was cleared during the run",
        "Make /dev/shm larger (a container's `--shm-size`), give the job more memory, and keep `--buildpath` out of "
        "/dev/shm",
    ),
    Message(
        "open-files",
        CauseKind.MACHINE,
        ("Too many open files", "received 0 items of ancdata"),
        "The limit of open files is too low",
        "Raise it before you start eb, as with `ulimit -n 65536`. If the hard limit is lower, raise nofile in "
        "limits.conf or in the batch system",
    ),
    Message(
        "process-limit",
        CauseKind.MACHINE,
        (
            "can't start new thread",
            "pthread_create failed",
            "Thread creation failed",
            "fork: retry",
            "fork: Resource temporarily unavailable",
            "vfork: Resource temporarily unavailable",
            "RLIMIT_NPROC",
            "OMP: Error #34",
        ),
        "The limit of processes and threads is reached",
        "Raise `ulimit -u` and the job's limit of tasks, or use fewer threads: lower `--parallel` and set "
        "`OMP_NUM_THREADS`",
    ),
    Message(
        "resource-unavailable",
        CauseKind.MACHINE,
        ("Resource temporarily unavailable",),
        "The system refused a resource, most often one more process or thread",
        "Raise `ulimit -u`, or use fewer threads: lower `--parallel` and set `OMP_NUM_THREADS`",
        weight=Weight.HINT,
    ),
    Message(
        "locked-memory",
        CauseKind.MACHINE,
        ("ibv_reg_mr ...failed", "ibv_create_cq ...failed", "RLIMIT_MEMLOCK", "ibv.h:...Cannot allocate memory"),
        "InfiniBand cannot lock enough memory",
        "Raise the limit with `ulimit -l unlimited`, also in the batch system",
        weight=Weight.HINT,
    ),
    Message(
        "out-of-memory",
        CauseKind.MACHINE,
        (
            "Cannot allocate memory",
            "can't allocate memory",
            "std::bad_alloc",
            "MemoryError",
            "DefaultCPUAllocator: not enough memory",
            "Unable to allocate ... for an array",
        ),
        "The process ran out of memory",
        "Give the job more memory or lower `--parallel`, and check that `ulimit -v` is unlimited",
        weight=Weight.HINT,
    ),
    Message(
        "read-only",
        CauseKind.MACHINE,
        ("Read-only file system",),
        "The build writes to a file system that is mounted read-only",
        "Point `--installpath`, `--buildpath`, `--sourcepath` and `--tmpdir` at writable folders. If the path is in "
        "the home folder, set `HOME` or `XDG_CACHE_HOME`; in a container, bind it writable",
        weight=Weight.HINT,
    ),
    Message(
        "permission-denied",
        CauseKind.MACHINE,
        ("Permission denied: '{path}'", "'{path}': Permission denied", "{path}: Permission denied"),
        "The build's user has no permission for {path}",
        "Check its owner and mode with `namei -l {path}`, and for a program that the file system is not mounted "
        "noexec. Or point `--prefix`, `--buildpath` and `--tmpdir` at folders that you can write to",
        weight=Weight.HINT,
    ),
    Message(
        "not-permitted",
        CauseKind.MACHINE,
        ("Permission denied", "Operation not permitted"),
        "The system refused the operation",
        "Check the permissions of the folders in `eb --show-config`, their mount options (noexec), and what the "
        "container or batch job forbids",
        weight=Weight.HINT,
    ),
    Message(
        "file-system",
        CauseKind.MACHINE,
        (
            "Stale file handle",
            "Input/output error",
            "Transport endpoint is not connected",
            "No locks available",
            "Device or resource busy",
            "Text file busy",
            "Directory not empty",
            "Unknown error 524",
        ),
        "The file system failed, lagged or lacks a feature, as network file systems do",
        "Build again with `--buildpath` and `--tmpdir` on a local disk",
        weight=Weight.HINT,
    ),
    Message(
        "path-too-long",
        CauseKind.SETTING,
        ("File name too long", "AF_UNIX path too long", "Argument list too long"),
        "A path or command line is longer than the system allows",
        "Use shorter folders for `--tmpdir` and `--buildpath`, such as /tmp",
        weight=Weight.HINT,
    ),
    Message(
        "no-user",
        CauseKind.MACHINE,
        ("getpwuid(): uid not found",),
        "The build's user has no entry in the password database, as in some containers",
        "Bind /etc/passwd into the container, or set `USER` and `HOME`",
        weight=Weight.HINT,
    ),
)
