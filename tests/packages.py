"""Small packages of our own, and easyconfigs for them."""

import tarfile
from pathlib import Path

from tests.helpers import write

OLD_SUM = "cd" * 32
TOOLCHAIN = "GCCcore-13.2.0"


def recipe(name, version, body="", easyblock="PythonPackage", toolchain=TOOLCHAIN, suffix="", folder="."):
    chain, generation = toolchain.split("-") if toolchain else ("system", "system")
    text = (
        f"easyblock = '{easyblock}'\n\nname = '{name}'\nversion = '{version}'\n"
        + (f"versionsuffix = '{suffix}'\n" if suffix else "")
        + "\nhomepage = 'https://example.org'\ndescription = 'For tests'\n\n"
        + f"toolchain = {{'name': '{chain}', 'version': '{generation}'}}\n\n{body}\nmoduleclass = 'lib'\n"
    )
    return write(Path(folder, f"{name}-{version}{'-' * bool(toolchain)}{toolchain}{suffix}.eb"), text)


def needing(*dependencies, parameter="dependencies"):
    return f"{parameter} = [\n" + "".join(f"    {entry!r},\n" for entry in dependencies) + "]\n"


def with_source(*dependencies):
    return f"sources = [SOURCE_TAR_GZ]\nchecksums = ['{OLD_SUM}']\n\n" + needing(("Python", "3.11.5"), *dependencies)


def robot(*packages):
    """A robot path with Python, which brings typing_extensions, and some packages. Returns its options."""
    python = "exts_defaultclass = 'PythonPackage'\nexts_list = [('typing_extensions', '4.8.0')]\n"
    recipe("Python", "3.11.5", python, "EB_Python", folder="robot")
    for name, version, *more in packages:
        recipe(name, version, needing(("Python", "3.11.5")) + "".join(more[:1]), *more[1:], folder="robot")
    return "--robot-paths", Path("robot").resolve()


def unpacked(name, files):
    for path, content in files.items():
        write(Path(name, path), content)
    return Path(name)


def packed(name, files, ending=".tar.gz"):
    with tarfile.open(name + ending, f"w:{ending.rpartition('.')[2]}") as archive:
        archive.add(unpacked(f".unpacked/{name}", files), name)
    return Path(name + ending)


def requiring(*requirements):
    listed = "".join(f"        {text!r},\n" for text in requirements)
    return {"setup.py": f"from setuptools import setup\nsetup(\n    install_requires=[\n{listed}    ],\n)\n"}
