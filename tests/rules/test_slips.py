"""Mistakes that upstream's tests pass, and that cost a build."""

import pytest

from tests.helpers import patch_between, sha
from tests.packages import unpacked
from tests.rules.samples import SUM, codes, findings, kit, listing
from tests.support import EASYCONFIGS

URL = "https://example.org/downloads/releases/stable/linux/x86_64/"


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("comma-lost", "sanity_check_commands = [\n    'a -h'  # first\n    # second\n    'b -h',\n]"),
        ("comma-lost", "sanity_check_paths = {'files': ['bin/a' 'lib/b.%s' % SHLIB_EXT], 'dirs': []}"),
        ("comma-lost", "sanity_check_paths = {'files': [], 'dirs': ['include/' f'lib/{name}']}"),
        ("comma-lost", f"source_urls = [\r\n    '{URL}'\r\n    '{URL}old',\r\n]"),
        ("comma-lost", "runtest = 'pytest' + ' --ignore='.join((''\n    't/a.py', 't/b.py'))"),
        ("command-swallowed", "runtest = (\n    'pytest'\n    ' --ignore='.join(('', 'a.py', 'b.py'))\n)"),
        ("command-swallowed", "runtest = 'python -m pytest --ignore='.join(['', 'a.py'])"),
        ("variable-quoted", "preinstallopts = \"export CPATH='${CPATH}:/x' && \""),
        ("variable-quoted", "configopts = ['', \"--with-zlib='$EBROOTZLIB'\"]"),
        ("variable-quoted", "postinstallcmds = [\"cp '$EBROOTZLIB/lib/libz.a' .\"]"),
        ("variable-quoted", "exts_list = [('a', '1', {'nosource': True, 'installopts': \"CC='$MPICC -g'\"})]"),
    ],
)
def test_a_slip_is_found(ecgen, code, body):
    assert codes(ecgen, kit(body)) == [f"warning {code}"]


@pytest.mark.parametrize(
    "body",
    [
        "sanity_check_commands = ['a --long '\n    '--more', 'b &&'\n    'c']",
        f"source_urls = ['{URL}'\n    'archive/of/the/older/releases']",
        "configopts = ('-DA=1'\n    '0')",
        "runtest = 'pytest ' + ' and not '.join(['a', 'b']) + ' --ignore='.join(['', 'a'])",
        "buildopts = \"LDFLAGS='-Wl,-rpath,$ORIGIN' LIBS='-L${EBROOTZLIB}' A='$(CC)' B='$$HOME'\"",
        "prebuildopts = \"sed -i 's/-lblas/$LIBBLAS/' Makefile && N=$(awk '{print $NF}' f) && \"",
        "postinstallcmds = [\"echo '$EBROOTKIT/run' > run\", 'export A=\"\\'$HOME\\'\"']",
    ],
)
def test_what_is_meant_passes(ecgen, body):
    assert codes(ecgen, kit(body)) == []


def test_a_real_lost_comma_has_its_line(ecgen):
    path = EASYCONFIGS / "u/UnZip/UnZip-6.0-GCCcore-13.3.0.eb"
    [finding] = (finding for finding in ecgen.json("check", path)["findings"] if finding["code"] == "comma-lost")
    assert "-DLARGE_FILE_SUPPORT" in path.read_text().splitlines()[finding["line"] - 1]


MODULE = '''import os


class Tests:
    """Text
    at any indentation."""

    @staticmethod
    def test_a():
        return os.sep

    def test_b(self):
        size = 1
        return size + was_undefined
'''


def check_patched(ecgen, *states):
    names = [f"step{number}.patch" for number in range(len(states))]
    for name, before, after in zip(names, (MODULE, *states), states):
        patch_between(name, "t.py", before, after)
    path = listing(patches=names, checksums=[SUM, *map(sha, names)])
    return [message for *_, message in findings(ecgen, path, "--source", unpacked("lib", {"t.py": MODULE}))]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    @static", "    @unittest.skip('')\n    @static", "step0.patch leaves unittest undefined in t.py:8"),
        ("import os", "import re", "step0.patch leaves os undefined in t.py:10"),
        ("size = 1", "length = 1", "step0.patch leaves size undefined in t.py:14"),
        ("size = 1", "size = (", "t.py is not valid Python after the patches, so its names are not checked"),
    ],
)
def test_a_name_that_a_patch_leaves_undefined(ecgen, old, new, message):
    assert check_patched(ecgen, MODULE.replace(old, new)) == [message]


@pytest.mark.parametrize("new", ["skips=(unknown,)", "skips=(os,)"])
def test_a_name_in_one_entry_of_a_table(ecgen, new):
    table = MODULE + "\n\nop_db = [\n" + "".join(f"    OpInfo(\n        '{op}',\n    ),\n" for op in "abc") + "]\n"
    table = table.replace("import os", "import os\nfrom ops import OpInfo")
    expected = ["step1.patch leaves unknown undefined in t.py:23"] if "unknown" in new else []
    assert check_patched(ecgen, table, table.replace("'b',", f"'b', {new}")) == expected


def test_a_later_patch_may_define_the_name(ecgen):
    first = MODULE.replace("size = 1", "size = sys.maxsize")
    assert check_patched(ecgen, first, "import sys\n" + first) == []
