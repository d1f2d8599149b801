import hashlib
import shutil
import subprocess
from pathlib import Path

from tests.support import PYTORCH, without

DATA = Path(__file__).parent / "data"
FLAGSHIP = "PyTorch-2.0.1-foss-2022a.eb"
INDUCTOR = "PyTorch-2.0.1_ignore_unexpected_success_in_test_torchinductor_opinfo.patch"
INDUCTOR_ID = "inductor-opinfo-unexpected-success"
SOURCE_SUM = "ab" * 32
RUNTEST = "runtest = 'cd test && %(python)s run_test.py %(excluded_tests)s'\n"
BARE = ("--no-builtin-knowledge", "--robot-paths", "")


def git(*arguments, cwd=None):
    return subprocess.run(
        ["git", *map(str, arguments)], cwd=cwd, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit_all():
    if not Path(".git").exists():
        git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "start")


def committed(revision="HEAD"):
    return git("show", "--format=", "--name-only", revision).splitlines()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sha(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def shipped(name, *less):
    """A copy of one of EasyBuild's files, less some patches."""
    return (
        write(name, without((PYTORCH / name).read_bytes(), *less)) if less else Path(shutil.copy(PYTORCH / name, name))
    )


def flagship():
    return shipped(FLAGSHIP, INDUCTOR)


def text_of(body=RUNTEST, version="2.5.0", toolchain="foss/2023a", cuda=None, patches=()):
    """An easyconfig of our own, by default of a version that EasyBuild never shipped."""
    name, generation = toolchain.split("/")
    listed = "".join(f"    '{Path(patch).name}',\n" for patch in patches)
    sums = "".join(f"    {{'{Path(patch).name}':\n     '{sha(patch)}'}},\n" for patch in patches)
    return (
        f"name = 'PyTorch'\nversion = '{version}'\n"
        + ("versionsuffix = '-CUDA-%(cudaver)s'\n" if cuda else "")
        + "\nhomepage = 'https://pytorch.org/'\ndescription = 'For tests'\n\n"
        + f"toolchain = {{'name': '{name}', 'version': '{generation}'}}\n\n"
        + "sources = ['pytorch-v%(version)s.tar.gz']\n"
        + (f"patches = [\n{listed}]\n" if patches else "")
        + f"checksums = [\n    {{'pytorch-v{version}.tar.gz': '{SOURCE_SUM}'}},\n{sums}]\n\n"
        + "dependencies = [\n"
        + (f"    ('CUDA', '{cuda}', '', SYSTEM),\n" if cuda else "")
        + f"    ('Python', '3.11.3'),\n]\n\n{body}\nmoduleclass = 'ai'\n"
    )


def easyconfig(body=RUNTEST, version="2.5.0", toolchain="foss/2023a", cuda=None, patches=(), folder="."):
    name = f"PyTorch-{version}-{toolchain.replace('/', '-')}{f'-CUDA-{cuda}' if cuda else ''}.eb"
    return write(Path(folder, name), text_of(body, version, toolchain, cuda, patches))


def excluding(*suites, arch=""):
    names = "".join(f"        {suite!r},\n" for suite in suites)
    return f"excluded_tests = {{\n    {arch!r}: [\n{names}    ],\n}}\n\n{RUNTEST}"


def patch(name="fix.patch", file="test/test_a.py", old="a = 1", new="a = 2", description="Mends a.\n\n"):
    return write(name, f"{description}--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n")


def patch_between(name, file, before, after, description="Mends a test.\n\nAuthor: The tests\n\n"):
    """As git would write it."""
    old, new = write(".old/a/" + file, before), write(".old/b/" + file, after)
    command = ["git", "diff", "--no-index", "--no-prefix", old.relative_to(".old"), new.relative_to(".old")]
    diff = subprocess.run(command, cwd=".old", capture_output=True, text=True).stdout
    shutil.rmtree(".old")
    return write(name, description + diff)


def entry(when="", rest="", id="site-fix", reason="Fails at our site", folder="site"):
    return write(
        f"{folder}/{id}.toml", f'schema = 1\nid = "{id}"\nreason = "{reason}"\n[when]\n{when}\n{rest}\n'
    ).parent


def exclusion_fix(suite="test_site"):
    return f'[[fixes]]\nkind = "exclusion"\nsuite = "{suite}"\n'


def source_tree(files, version="2.5.0", folder="src"):
    """A small source, whose runner takes every test file."""
    runner = 'TESTS = discover_tests(blocklisted_patterns=["helpers"], extra_tests=["doctests"])\n'
    for path, content in {"setup.py": "", "version.txt": version, "test/run_test.py": runner, **files}.items():
        write(Path(folder, path), content)
    return Path(folder)


def apply_patches(folder, *patches, fuzz=0):
    for path in patches:
        command = ["patch", "-p1", f"--fuzz={fuzz}", "--batch", "--forward", "-i", Path(path).resolve()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def values(changes, kind=None):
    return [change["value"] for change in changes if kind in (None, change["kind"])]
