"""Who installs what, on EasyBuild's own easyconfigs."""

import pytest

from ecgen.easyconfig.robot import RobotIndex
from ecgen.target import Toolchain
from ecgen.workspace.suppliers import Missing, Sort, Suppliers
from tests.support import EASYCONFIGS


@pytest.fixture(scope="module")
def suppliers():
    return Suppliers(RobotIndex(Toolchain("foss", "2023a"), [EASYCONFIGS]))


@pytest.mark.parametrize(
    ("sort", "name", "software"),
    [
        (Sort.PROGRAM, "yacc", "Bison"),
        (Sort.PROGRAM, "cmake", "CMake"),  # only its easyblock has a sanity check
        (Sort.PROGRAM, "pkg-config", "pkgconf"),
        (Sort.PROGRAM, "python3", "Python"),
        (Sort.PROGRAM, "java", "Java"),  # of the system toolchain
        (Sort.PROGRAM, "samtools", "SAMtools"),
        (Sort.PROGRAM, "convert", None),  # Embree has a namesake
        (Sort.HEADER, "png.h", "libpng"),
        (Sort.HEADER, "boost/config.hpp", "Boost"),
        (Sort.HEADER, "config.h", None),
        (Sort.HEADER, "git.h", None),
        (Sort.HEADER, "GL/gl.h", None),  # many have that folder
        (Sort.LIBRARY, "z", "zlib"),
        (Sort.LIBRARY, "libhts.so.3", "HTSlib"),
        (Sort.LIBRARY, "-ljpeg", "libjpeg-turbo"),
        (Sort.LIBRARY, "bz2", None),  # only a program with its own copy names it
        (Sort.LIBRARY, "lapack", None),  # the toolchain's business
        (Sort.PACKAGE, "Eigen3", "Eigen"),
        (Sort.PACKAGE, "PkgConfig", "pkgconf"),
        (Sort.PACKAGE, "glib-2.0", "GLib"),
        (Sort.PACKAGE, "MPI", None),
        (Sort.PYTHON_MODULE, "numpy", "SciPy-bundle"),
        (Sort.PYTHON_MODULE, "sklearn", "scikit-learn"),
        (Sort.PYTHON_MODULE, "torch", "PyTorch"),
        (Sort.PYTHON_MODULE, "google.protobuf", "protobuf-python"),
        (Sort.PYTHON_MODULE, "cPickle", None),
        (Sort.PYTHON_PACKAGE, "tqdm", "tqdm"),
        (Sort.PYTHON_PACKAGE, "tifffile", None),  # nobody depends on scikit-image for its copy
        (Sort.R_PACKAGE, "png", "R-bundle-CRAN"),
        (Sort.PERL_MODULE, "XML/Parser.pm", "XML-Parser"),
    ],
)
def test_who_installs_it(suppliers, sort, name, software):
    ranked = suppliers.rank(suppliers.find(Missing(sort, name)))
    assert next((easyconfig.name for easyconfig in ranked), None) == software


def test_the_list_that_upstream_has_a_dependency_in(suppliers):
    lists = [suppliers.usual_list(name) for name in ("hatchling", "zlib", "Kit")]
    assert lists == ["builddependencies", "dependencies", None]
