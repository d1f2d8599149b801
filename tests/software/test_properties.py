"""Properties of the readers of requirements and pins. `make fuzz` runs them on many new examples."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Unpacked
from ecgen.software import KNOWN
from tests.strategies import mutated

SAMPLES = {
    "setup.py": b"A = ['a>=1']\nA += ['b; os_name==\"posix\"']\nA.append('c')\nM = dict(install_requires=A + ['d'])\n"
    b"python_min_version = (3, 9)\nsetup(python_requires='>=3.9', **M)\n",
    "setup.cfg": b"[options]\npython_requires = >=3.9\ninstall_requires =\n  a>=1\n  b; python_version < '3.9'\n",
    "pyproject.toml": b'[build-system]\nrequires = ["a>=1"]\n[project]\nrequires-python = ">=3.9"\n'
    b'dependencies = ["b~=1.2", "c[x]==1.*; python_version > \'3\'"]\n',
    "PKG-INFO": b"Name: kit\nRequires-Python: >=3.9\nRequires-Dist: a (>=1)\n\nText\n",
    "CMakeLists.txt": b"#[[ x ]]\nif(A)\nendif()\ncmake_minimum_required(VERSION 3.18 FATAL_ERROR)\n",
    "test/run_test.py": b'def check_pip_packages():\n    packages = [\n "a",\n]\n    check_pip_packages()\n',
    ".ci/docker/ci_commit_pins/nccl-cu12.txt": b"v2.26.2-1\n",
    ".github/scripts/generate_binary_build_matrix.py": b'  "12.6": (\n    "nvidia-cudnn-cu12==9.5.1.17; x | "\n',
}


@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_any_text_gives_requirements_that_name_a_line_of_it(file, data):
    content = data.draw(mutated([SAMPLES[file]]))
    source = PatchedSource(Unpacked(Path(), KNOWN.layout, "kit", {file: content}))
    for requirement in KNOWN.requirements(source, "12.6.0"):
        assert requirement.file == file and 1 <= requirement.line <= len(content.splitlines()) + 1
        assert requirement.accepts("1.2") in (True, False, None) and requirement.holds_for("3.11.5") in (True, False)
