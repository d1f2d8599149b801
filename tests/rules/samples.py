"""Small easyconfigs of any software, and the findings of `check` on them."""

from pathlib import Path

from tests.helpers import SOURCE_SUM, write

SUM = SOURCE_SUM
PLACES = ("top", "extension", "component")


def findings(ecgen, *arguments):
    document = ecgen.json("check", *arguments, status=None)
    return [(found["code"], found["severity"], found["message"]) for found in document["findings"]]


def codes(ecgen, *arguments):
    return [f"{severity} {code}" for code, severity, _ in findings(ecgen, *arguments)]


def kit(body, easyblock="Tarball", folder=".", version="1.0"):
    head = f"easyblock = {easyblock!r}\nname = 'Kit'\nversion = {version!r}\n"
    head += "homepage = 'https://example.org'\ndescription = 'For tests'\ntoolchain = SYSTEM\n"
    return write(Path(folder, f"Kit-{version}.eb"), f"{head}{body}\nmoduleclass = 'lib'\n")


def listing(place="top", folder=".", version="1.0", **options):
    """An easyconfig with these options for the source lib-2.0.tar.gz, be that its own or that of a part."""
    options = {"sources": ["lib-2.0.tar.gz"], **options}
    if place == "top":
        return kit("\n".join(f"{name} = {value!r}" for name, value in options.items()), folder=folder, version=version)
    rows = "".join(f"        {name!r}: {value!r},\n" for name, value in options.items())
    entries = f"[\n    ('lib', '2.0', {{\n{rows}    }}),\n]"
    if place == "extension":
        return kit(f"exts_list = {entries}", "Bundle", folder, version)
    return kit(f"default_easyblock = 'Tarball'\ncomponents = {entries}", "Bundle", folder, version)
