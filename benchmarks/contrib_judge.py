"""Runs upstream's own tests on one pull request after another, in the checkout that is the working folder.

Each line of input lists the changed files, and each line of output the tests that fail. A whole run of those tests
takes most of an hour, so they are shown only the changed files and, for versions, a digest of their generations.
"""

from __future__ import annotations

import json
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from easybuild.framework.easyconfig import easyconfig as eb
from easybuild.framework.easyconfig.parser import EasyConfigParser
from easybuild.framework.easyconfig.style import check_easyconfigs_style
from easybuild.framework.easyconfig.templates import template_constant_dict
from easybuild.tools.build_log import EasyBuildError

TREE = Path("easybuild/easyconfigs").absolute()
TESTS = "test/easyconfigs/easyconfigs.py"
OF_GENERATIONS = ("test_dep_versions_per_toolchain", "test_dep_versions_per_toolchain_generation")
# They test the tests, draw a picture, or need the network.
LEFT_OUT = ("test_check_dep_vars", "test_dep_graph", "test_pr_https")


@cache
def load_tests(blob):
    tests = runpy.run_path(TESTS)["template_easyconfig_test"].__globals__
    tests["get_paths_for"] = lambda *_: [str(TREE)]
    if load_tests.cache_info().currsize == 0:
        tests["EasyConfigTest"].setUpClass()
    return tests


@cache
def find_hierarchy(name, version):
    with suppress(EasyBuildError):
        levels = eb.get_toolchain_hierarchy({"name": name, "version": version})
        return [(level["name"], level["version"]) for level in levels]
    return [(name, version)]


@cache
def read_digest(path, blob):
    """Return the lowest toolchain of an easyconfig, and each dependency with the files that it may be."""
    try:
        values = EasyConfigParser(path).get_config_dict(validate=False)
        hierarchy = find_hierarchy(values["toolchain"]["name"], values["toolchain"]["version"])
        both = [*values.get("builddependencies", []), *values.get("dependencies", [])]
        templates = template_constant_dict({"versionsuffix": "", "versionprefix": "", **values, "dependencies": both})
        entries = eb.resolve_template(values.get("dependencies", []), templates, expect_resolved=False)
    except Exception:  # the test of that file reports it
        return None, []
    dependencies = []
    for entry in entries:
        name, version, suffix, toolchain = [*entry, *("", None)[len(entry) - 2 :]]
        if toolchain is True or isinstance(toolchain, dict):
            toolchain = ("system", "")
        levels = ["" if level[0] == "system" else "-{}-{}".format(*level) for level in [toolchain] * bool(toolchain)]
        levels = levels or ["" if level[0] == "system" else "-{}-{}".format(*level) for level in hierarchy[::-1]]
        dependencies.append(((name, str(version), suffix), [f"{name}-{version}{level}{suffix}.eb" for level in levels]))
    return hierarchy[0], dependencies


def digest_generations(blobs, changed):
    """Return the generations of the changed files, with only those dependencies that have several versions."""
    digests = {os.path.basename(path): read_digest(path, blob) for path, blob in blobs.items() if is_easyconfig(path)}

    @cache
    def find_loaded(file):
        loaded = set()
        for variant, files in digests[file][1]:
            below = next((name for name in files if name in digests and name != file), None)
            loaded |= {variant, *(find_loaded(below) if below else ())}
        return loaded

    files = [os.path.basename(path) for path in changed]
    compilers = {digests[file][0] for file in files} - {("system", "system")}
    members = [file for file, (compiler, _) in digests.items() if compiler in compilers]
    ours = set().union(*map(find_loaded, files))
    contested = {variant[0] for variant in set().union(*map(find_loaded, members)) - ours}
    contested |= {one[0] for one in ours for other in ours if one[0] == other[0] and one != other}
    contested &= {variant[0] for variant in ours}
    specs = [{"spec": "", "full_mod_name": "", "ec": {"dependencies": []}}]
    for file in members:
        variants = (variant for variant in find_loaded(file) if variant[0] in contested)
        entries = [dict(zip(("name", "version", "versionsuffix"), variant), full_mod_name="") for variant in variants]
        specs.append({"spec": file, "full_mod_name": file, "ec": {"dependencies": entries}})
    return specs


def is_easyconfig(path):
    return path.endswith(".eb") and "__archive__" not in path


def judge(added, modified, blobs):
    tests = load_tests(blobs[TESTS])
    case = tests["EasyConfigTest"]
    changed = [os.path.abspath(path) for path in added + modified if is_easyconfig(path)]
    tests["get_files_from_diff"] = lambda diff_filter, ext: [
        os.path.abspath(path) for path in (added if diff_filter == "A" else modified) if path.endswith(ext)
    ]
    case._parsed_easyconfigs, case._parsed_all_easyconfigs = [], True
    case._changed_ecs = case._changed_patches = None
    failures = {}

    def run(name, test, *arguments):
        tests["single_tests_ok"] = True
        try:
            test(*arguments)
        except Exception as error:
            failures[name] = str(error).replace(str(TREE), "")[:600]

    run("style", lambda: case().assertEqual(check_easyconfigs_style(changed), 0))
    for path in changed:
        run(os.path.basename(path), tests["template_easyconfig_test"], case(), path)
    case._ordered_specs = case._parsed_easyconfigs
    for name in dir(case):
        if name.startswith("test_") and name not in OF_GENERATIONS + LEFT_OUT:
            run(name, getattr(case(), name))
    case._ordered_specs = case._parsed_easyconfigs = digest_generations(blobs, changed)
    for name in OF_GENERATIONS:
        run(name, getattr(case(), name))
    return failures


def main():
    os.environ |= {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_BASE_REF": "develop"}
    answers, sys.stdout = sys.stdout, sys.stderr
    earlier = {}
    for line in sys.stdin:
        added, modified = json.loads(line)
        index = subprocess.check_output(["git", "ls-files", "--stage"], text=True)
        blobs = {row.partition("\t")[2]: row.split()[1] for row in index.splitlines()}
        # eb keeps what it has parsed, and its tests change that.
        stale = {os.path.abspath(path) for path, _ in earlier.items() - blobs.items()}
        stale |= set(map(os.path.abspath, added + modified))
        for key in [key for key in eb._easyconfigs_cache if key[0] in stale]:
            del eb._easyconfigs_cache[key]
        eb._easyconfig_files_cache.clear()
        earlier = blobs
        print(json.dumps(judge(added, modified, blobs)), file=answers, flush=True)


if __name__ == "__main__":
    main()
