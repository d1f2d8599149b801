"""Search paths, as `eb` reads them from its settings."""

import os
import pwd
import re
import subprocess
from pathlib import Path

import pytest

from ecgen.easyconfig.search_paths import Locator
from tests.helpers import easyconfig, write
from tests.support import EASYCONFIGS

USERS = "home/easybuild/config.cfg"
SETUPS = {  # the files, the variables, then the robot and source paths that result
    "nothing": ({}, {}, "{installed}", "{home}/.local/easybuild/sources"),
    "interpolation": (
        {
            USERS: "[DEFAULT]\nSITE = /site\n"
            "[basic]\nrobot-paths = %(SITE)s/%(USER)s:%(DEFAULT_ROBOT_PATHS)s:/x%(HOME)s\n"
            "[config]\nprefix = /apps\nsourcepath = %(prefix)s/100%%:near\n"
        },
        {},
        "/site/{user}:{installed}:/x{home}",
        "/apps/100%:{here}/near",
    ),
    "precedence": (
        {
            "first/easybuild.d/b.cfg": "[basic]\nrobot-paths = /first-b\n",
            "first/easybuild.d/a.cfg": "[basic]\nrobot-paths = /first-a\n[config]\nprefix = /first\n",
            "second/easybuild.d/z.cfg": "[basic]\nrobot-paths = /second\n",
            USERS: "[config]\nprefix = /user\n[unknown]\nsourcepath = /ignored\n",
        },
        {"XDG_CONFIG_DIRS": "first:second"},
        "/first-b",
        "/user/sources",
    ),
    "the environment wins": (
        {USERS: "[basic]\nrobot = /a:/b\nrobot-paths = /file\n[MAIN]\nsourcepath = /file\n"},
        {"EASYBUILD_ROBOT_PATHS": "near:", "EASYBUILD_PREFIX": "/prefix"},
        "/a:/b:{here}/near:{installed}",
        "/file",
    ),
    "named and ignored files": (
        {USERS: "[config]\nsourcepath = /user\n", "own.cfg": "[basic]\nrobot-paths = :~/x\n"},
        {"EASYBUILD_CONFIGFILES": "own.cfg", "EASYBUILD_IGNORECONFIGFILES": "{here}/" + USERS},
        "{installed}:{here}/~/x",
        "{home}/.local/easybuild/sources",
    ),
    "Python's path": (
        {"easybuild/easyconfigs/a": "", "checkout/easybuild/easyconfigs/a": ""},
        {"PYTHONPATH": "{here}/checkout"},
        "{here}/easybuild/easyconfigs:{here}/checkout/easybuild/easyconfigs:{installed}",
        "{home}/.local/easybuild/sources",
    ),
}


@pytest.fixture(params=SETUPS)
def expected(request, monkeypatch):
    files, variables, *paths = SETUPS[request.param]
    places = {"here": Path.cwd(), "home": Path.home(), "installed": EASYCONFIGS, "user": pwd.getpwuid(os.geteuid())[0]}
    for name in ("EASYBUILD_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"XDG_CONFIG_HOME": "{here}/home", "XDG_CONFIG_DIRS": "{here}/none", **variables}.items():
        monkeypatch.setenv(name, value.format(**places))
    for name, text in files.items():
        write(name, text)
    return [[Path(path) for path in listed.format(**places).split(":")] for listed in paths]


def test_the_paths(expected):
    assert [Locator().robot_paths, Locator().source_paths] == expected


@pytest.mark.parametrize(
    ("variables", "folders", "winner"),
    [
        ({}, "etc", "etc"),
        ({}, "etc xdg", "xdg"),
        ({"EBVERSIONEASYBUILD": "4.9.4"}, "etc xdg", "etc"),
        ({"EBVERSIONEASYBUILD": "5.4.1"}, "etc", None),
        ({"EBVERSIONEASYBUILD": "4.9.4", "XDG_CONFIG_DIRS": "a:b"}, "a b etc", "b"),
    ],
)
def test_each_easybuild_has_its_own_system_folder(monkeypatch, variables, folders, winner):
    monkeypatch.setattr("ecgen.easyconfig.search_paths._SYSTEM_FOLDER", "xdg")
    monkeypatch.setattr("ecgen.easyconfig.search_paths._OLD_SYSTEM_FOLDER", "etc")
    for name, value in {"EBVERSIONEASYBUILD": "", **variables}.items():
        monkeypatch.setenv(name, value)
    for folder in folders.split():
        write(f"{folder}/easybuild.d/site.cfg", f"[basic]\nrobot-paths = /{folder}\n")
    assert Locator().robot_paths == [Path(f"/{winner}") if winner else EASYCONFIGS]


@pytest.mark.real
def test_eb_has_the_same_paths(expected):
    shown = subprocess.run(["eb", "--show-config"], capture_output=True, text=True, check=True).stdout
    values = dict(re.findall(r"(?m)^(\S+) +\(.\) = (.*)", shown))
    paths = [re.split(", |:", values[name]) for name in ("robot-paths", "sourcepath")]
    assert [list(dict.fromkeys(Path(os.path.abspath(path)) for path in listed)) for listed in paths] == expected


@pytest.mark.parametrize(
    ("text", "cause"), [("robot = /a\n", "not a valid"), ("[basic]\nrobot-paths = %(GONE)s\n", "cannot be filled in")]
)
def test_a_broken_configuration_is_named(ecgen, monkeypatch, text, cause):
    monkeypatch.setenv("EASYBUILD_CONFIGFILES", str(write("own.cfg", text)))
    easyconfig(), easyconfig(version="2.6.0")
    message = ecgen.refuses("check", ".")
    assert message.startswith("own.cfg") and cause in message
