"""Finding, downloading, verifying and unpacking sources."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "patch-not-found",
        CauseKind.FILE,
        (
            "Couldn't find file {file}.patch anywhere",
            "No file found for patch {file}.patch",
            "Can't find patch {file}.patch",
        ),
        "{file}.patch is neither beside the easyconfig nor on the robot path",
        "Put the patch beside the easyconfig or on `--robot-paths`, and add it to the pull request. If it comes from "
        "a newer release or the develop branch, update EasyBuild",
        step=Step.FETCH,
    ),
    Message(
        "source-not-found",
        CauseKind.FILE,
        (
            "Couldn't find file {file} anywhere",
            "No file found for source {file}",
            "Unable to retrieve source {file}",
            "Source for extension {file} not found",
        ),
        "{file} is not in the source path, and could not be downloaded",
        "Check source_urls and this node's network or proxy. Or download it elsewhere (`eb --fetch`, or by hand if "
        "it needs a login) and put it in `--sourcepath`",
        step=Step.FETCH,
    ),
    Message(
        "checksum-missing",
        CauseKind.FILE,
        ("Missing checksum for {file}", "Checksums missing for one or more {file}"),
        "The list of checksums is out of step with the sources and patches, at {file}",
        "Give each source and patch its checksum, in the same order: `ecgen check --fix`, or `eb --inject-checksums "
        "--force`",
        step=Step.CHECKSUM,
    ),
    Message(
        "checksum-wrong",
        CauseKind.FILE,
        (
            "Checksum verification for extension source {file} failed",
            "Checksum verification for extension patch {file} failed",
            "Checksum verification for {file} using",
        ),
        "{file} is not the file that the checksum was made from",
        "See why it differs: delete a broken or stale copy and download it again (`--force-download`). If the change "
        "is meant, update the checksum with `eb --inject-checksums --force`; an archive made from git differs "
        "between EasyBuild versions",
        step=Step.CHECKSUM,
    ),
    Message(
        "checksum-invalid",
        CauseKind.FILE,
        ("Invalid checksum spec", "Length of checksum", "Unknown checksum type", "Invalid type for checksums"),
        "A checksum in the easyconfig is malformed",
        "Write the checksums anew with `eb --inject-checksums --force`",
        step=Step.CHECKSUM,
    ),
    Message(
        "archive-broken",
        CauseKind.FILE,
        (
            "not in gzip format",
            "Unexpected EOF in archive",
            "does not look like a tar archive",
            "stdin: unexpected end of file",
            "End-of-central-directory signature not found",
            "is not a bzip2 file",
            "xz: ...File format not recognized",
            "invalid compressed data",
            "Unpacking source ... failed",
            "Can't extract file",
        ),
        "The source archive is cut short, or is no archive but an error page",
        "Delete it from the source path and download it again (`--force-download`), and check its link in source_urls",
    ),
    Message(
        "submodule-missing",
        CauseKind.FILE,
        (
            "Did you run 'git submodule update",
            "Could not find any of CMakeLists.txt",
            "does not contain a CMakeLists.txt",
            "Please run:...git submodule update",
        ),
        "The source lacks a folder that the build needs, most likely a git submodule",
        "Use the release tarball, which has the submodules, or a git_config with recursive set to True, and delete "
        "the old archive from the source path. Check start_dir too",
    ),
    Message(
        "git-ref-missing",
        CauseKind.FILE,
        (
            "Remote branch {ref} not found",
            "couldn't find remote ref {ref}",
            "reference is not a tree: {ref}",
            "not our ref {ref}",
        ),
        "The git repository has no {ref}",
        "Correct the tag or commit in git_config, or use the release tarball",
    ),
    Message(
        "clone-broken",
        CauseKind.MACHINE,
        (
            "error: RPC failed",
            "remote end hung up unexpectedly",
            "fatal: early EOF",
            "into submodule path ... failed",
            "fatal: unable to connect to",
        ),
        "The connection broke while git cloned the source",
        "Try again, and check this node's network and proxy. Or fetch the source elsewhere (`eb --fetch`) and copy "
        "it to `--sourcepath`; a release tarball needs no cloning",
    ),
    Message(
        "certificate",
        CauseKind.MACHINE,
        ("CERTIFICATE_VERIFY_FAILED", "SSL certificate problem", "server certificate verification failed"),
        "The server's certificate could not be verified",
        "Update the machine's CA certificates, or point `SSL_CERT_FILE` at the site's bundle. Or download the file "
        "elsewhere and put it in place",
        weight=Weight.HINT,
    ),
    Message(
        "rate-limit",
        CauseKind.SETTING,
        (
            "rate limit exceeded",
            "HTTP Error 429",
            "Failed to get data for PR",
            "Failed to obtain required GitHub token",
        ),
        "GitHub or another server refused the request, most often for its rate limit",
        "Install a token (`eb --install-github-token --github-user=NAME`), or use `--from-commit`, or try again later",
        weight=Weight.HINT,
    ),
    Message(
        "pull-request",
        CauseKind.FILE,
        ("Failed to download diff for", "Couldn't find path to patched file", "Failed to download tarball for"),
        "eb could not get the files of the pull request",
        "Check the network and your GitHub token, or use `--from-commit`. If the pull request conflicts with "
        "develop, merge develop into it",
        step=Step.RESOLVE,
    ),
    Message(
        "link-dead",
        CauseKind.FILE,
        ("HTTP Error 404", "HTTP Error 403", "returned error: 404", "fatal: repository ... not found"),
        "The server does not have the file, or refuses it",
        "Find its new link and correct the easyconfig, or download it by hand and put it in place",
        weight=Weight.HINT,
    ),
    Message(
        "no-network",
        CauseKind.MACHINE,
        (
            "Temporary failure in name resolution",
            "Could not resolve host",
            "Couldn't resolve host",
            "Network is unreachable",
            "urlopen error",
            "Failed to establish a new connection",
            "fatal: unable to access",
            "Tunnel connection failed",
            "Each download failed",
            "Max retries exceeded with url",
            "Cannot connect to proxy",
        ),
        "Something is downloaded, and this node has no network access",
        "Set `https_proxy`, or use a node with internet access. Sources can be fetched ahead with `eb --fetch`; a "
        "build or test that downloads by itself needs the file supplied, or a patch",
        weight=Weight.HINT,
    ),
)
