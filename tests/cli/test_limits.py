"""Past the stated limits, ecgen refuses. It does so under a memory cap that a runaway would hit."""

import gzip
import resource
import subprocess
import tarfile

import pytest

from tests.helpers import easyconfig, text_of, write

pytestmark = pytest.mark.slow


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    done = subprocess.run(["ecgen", *map(str, arguments)], preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


BOMBS = {
    "power": "patches = ['a' * 10**10]",
    "product": "patches = ['a' * 10000000000]",
    "doubling": "local_a = 'ab'\n" + "local_a += local_a\n" * 60 + "patches = [local_a]",
    "sharing": "local_a = ['ab']\n" + "local_a = [local_a, local_a]\n" * 60 + "patches = [str(local_a)]",
    "sharing, unprinted": "local_a = ['ab']\n" + "local_a = [local_a, local_a]\n" * 60 + "patches = local_a",
    "itself": "patches = []\npatches.append(patches)",
    "loops": "patches = [1 for a in range(9999) for b in range(9999) for c in range(9999) if 0]",
    "growing": "patches = ['a']\nfor local_a in patches:\n    patches.append('a')",
    "width": "patches = ['%9999999999s' % 'a', '{:9999999999}'.format(1), f'{1:9999999999}']",
    "replace": "local_a = 'a' * 900000\npatches = [local_a.replace('a', local_a)]",
    "brackets": "patches = " + "[" * 5000 + "]" * 5000,
    "chain": "patches = []" + "+[]" * 300000,
    "size": "#" * (2 << 20),
}


@pytest.mark.parametrize("body", BOMBS.values(), ids=BOMBS)
def test_an_easyconfig(body):
    assert "a.eb" in refusal("add", write("a.eb", text_of(body + "\n")), "--exclude", "test_a")


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 100000, "a" + ".a" * 100000 + " = 1", "#" * (2 << 20)], ids=["lists", "keys", "size"]
)
def test_knowledge(text):
    assert "a.toml" in refusal("kb", "query", "--knowledge", write("site/a.toml", text).parent)


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>',
        "<testsuite>" * 100000,
        "<testsuite name='" + "a" * (20 << 20),
    ],
    ids=["entities", "nesting", "tag"],
)
def test_xml(text):
    assert "a.xml" in refusal("triage", write("a.xml", text))


@pytest.mark.parametrize(
    ("kind", "size"), [(tarfile.REGTYPE, 7 << 30), (tarfile.REGTYPE, 100 << 20), (tarfile.XHDTYPE, 3 << 30)]
)
def test_a_tarball(kind, size):
    member = tarfile.TarInfo("pytorch/test/run_test.py")
    member.type, member.size = kind, size
    tarball = write("a.tar.gz", gzip.compress(member.tobuf(tarfile.USTAR_FORMAT) + bytes(10240)))
    assert "a.tar.gz" in refusal("check", easyconfig(), "--source", tarball)


@pytest.mark.parametrize(
    ("start", "item", "millions", "cause"),
    [
        ('"runs": [', "{},", 11, "missing required field"),
        ('"shared": "\\udcff", "runs": [', "{},", 11, "missing required field"),
        ('"runs": [], "unknown": [', "[[]],", 11, "holds no build"),
        ('"runs": [{"notes": [', '"ab",', 13, "limit of 12,000,000 values"),
    ],
    ids=["runs", "with a path that is no UTF-8", "unknown key", "texts"],
)
def test_a_saved_result(start, item, millions, cause):
    document = f'{{"schema": 1, {start}{item * millions * 10**6}{item[:-1]}]}}'
    assert cause in refusal("triage", write("rerun.json.gz", gzip.compress(document.encode(), 1)))
