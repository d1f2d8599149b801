"""Makes what eb downloads follow a bump, and refuses a file that would fetch the old code under the new name."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ecgen.commands.bump.version import apply_draft
from ecgen.easyconfig.arch import read_for_arch, readings
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Address, Replace
from ecgen.easyconfig.expressions import texts_in
from ecgen.easyconfig.model import Easyconfig, Part
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.rewrite import has_word, replace_words
from ecgen.errors import EcgenError
from ecgen.workspace.sources import stem_of

_COMMIT = r"(?=[a-f]*[0-9])[0-9a-f]{7,}"
_DATE = r"20[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9]"
# libfoo-3d7b12e.tar.gz
_PIN_IN_NAME = re.compile(rf"(?<![0-9A-Za-z])({_COMMIT}|{_DATE})(?![0-9A-Za-z])")
# /raw/97cceec/, /records/18662050/, /2023-10/, ?r=1234, /-/archive/v2.1/
_PIN_IN_URL = re.compile(
    rf"(?<=[/=])({_COMMIT}|[0-9a-f]{{8}}-[0-9a-f-]{{27}}|r?[0-9]{{4}}[-_.0-9]*)(?=[/&;?]|$)"
    r"|/(?:-/archive|archive/refs/tags|releases/download|raw|tags)/([^/]*[0-9][^/]*)"
)
# 97cceec, v2.1-rc3
_PIN_IN_HELPER = re.compile(r"(?=.*[0-9])[\w.+-]{3,200}")
# cu128, cuda12, cuda-11.8
_CUDA_TAG = re.compile(r"(?i)(?:(?<![a-z])|(?<=%2B))cu(?:da[-_]?)?(9|1[0-9])(?:\.?[0-9])?(?![0-9])")
_CUDA_TEMPLATE = re.compile(r"%\(cuda\w*ver\)s")  # %(cudashortver)s
_CPU_WHEEL = re.compile(r"(?i)(?:\+|%2B|/whl/)cpu(?![a-z])")  # torch-2.9.1+cpu


class Download(NamedTuple):
    """One source. Each field has what any architecture sees, and is empty if that cannot be determined."""

    files: tuple[str, ...] = ()  # as eb stores it
    names: tuple[str, ...] = ()  # on the server; for git, the commit or tag
    urls: tuple[str, ...] = ()
    has_own_urls: bool = False  # they are not there for another source

    def differs_from(self, old: Download) -> bool:
        return (self.files, self.names) != (old.files, old.names) or (self.has_own_urls and self.urls != old.urls)


class Section(NamedTuple):
    """The easyconfig or one of its parts, before and after the bump."""

    old: Easyconfig
    new: Easyconfig
    downloads: list[tuple[Download, Download]]

    @property
    def has_new_version(self) -> bool:
        return self.old.values.get("version") != self.new.values.get("version")

    @property
    def main(self) -> tuple[Download, Download]:
        return self.downloads[0] if self.has_main_source else (Download(), Download())

    @property
    def has_main_source(self) -> bool:
        """Whether the first download is the software itself, and not one of its crates."""
        crates = self.new.values.get("crates")
        return len(self.downloads) > (len(crates) if isinstance(crates, list) else 0)


def sections_of(old: Easyconfig, new: Easyconfig) -> list[Section]:
    archs = [reading.arch for reading in readings(old) if reading.arch]
    sides = (_downloads_by_section(easyconfig, archs) for easyconfig in (old, new))
    return [
        Section(before, after, list(zip(were, are)))
        for before, after, were, are in zip((old, *old.parts), (new, *new.parts), *sides)
    ]


def _downloads_by_section(easyconfig: Easyconfig, archs: Sequence[str]) -> Iterator[list[Download]]:
    views = [read_for_arch(easyconfig, arch) for arch in archs] or [easyconfig]
    parts = [{part.address: part for part in view.parts} for view in views]
    yield _merge_downloads(views)
    for part in easyconfig.parts:
        yield _merge_downloads([view.get(part.address, part) for view in parts])


def _merge_downloads(views: Sequence[Easyconfig]) -> list[Download]:
    merged = []
    for downloads in zip(*map(_read_downloads, views)):
        files, names, urls, has_own_urls = zip(*downloads)
        files, names, urls = (tuple(dict.fromkeys(texts_in(field[::-1]))) for field in (files, names, urls))
        merged.append(Download(files, names, urls, any(has_own_urls)))
    return merged


def _read_downloads(section: Easyconfig) -> list[Download]:
    try:
        entries = list(zip(section.source_entries, section.source_specs))
    except EcgenError:
        return []  # the rules say that it cannot be read
    lists_urls = "source_urls" in (section.own_options if isinstance(section, Part) else section.values)
    downloads = []
    for position, (entry, spec) in enumerate(entries):
        keys = entry if isinstance(entry, dict) else {}
        name, urls = (
            keys.get("download_filename", spec.name),
            keys.get("source_urls", section.values.get("source_urls")),
        )
        if isinstance(git := keys.get("git_config"), dict):
            name, urls = [git.get("commit"), git.get("tag")], []
        files, names, urls = (tuple(map(section.resolve, texts_in(field))) for field in (spec.name, name, urls))
        downloads.append(Download(files, names, urls, "source_urls" in keys or (position == 0 and lists_urls)))
    return downloads


def mention_of(version: str) -> re.Pattern[str]:
    """Return a pattern for that version, and no longer one. A bare number must stand apart, unlike in `bz2`."""
    if version.isdigit() and len(version) < 4:
        return re.compile(rf"(?<![0-9.A-UW-Za-qs-uw-z]){version}(?![0-9A-Za-z]|\.[0-9])")
    return re.compile(rf"(?<![0-9])(?<![0-9]\.){re.escape(version)}(?![0-9]|\.[0-9])")


def with_downloads(old: Easyconfig, new: Easyconfig, replacements: Mapping[str, str]) -> Easyconfig:
    """Return `new` with downloads that follow its version. `replacements` are the user's, for what no version tells."""
    for word, replacement in replacements.items():
        if word != replacement and not has_word(new, word):
            raise EcgenError(f"has no {word} to replace in its downloads or options", old.path)
    new = replace_words(new, {**_new_binary_tags(old, new), **replacements})
    new = _with_followed_versions(old, new)
    if old.target.has_cuda and not new.target.has_cuda:
        _refuse_cuda_templates(old, new)

    draft, sections = Draft(new), sections_of(old, new)
    confirmed = [word for word, replacement in replacements.items() if word == replacement]
    is_new_release = any(section.has_new_version for section in sections)
    for section in sections:
        for position, (before, after) in enumerate(section.downloads):
            _refuse_other_cuda(section, after, list(replacements.values()))
            is_main = position == 0 and section.has_new_version and section.has_main_source
            if not is_main and (not is_new_release or before.files == after.files):
                continue
            pins = [pin for pin in _find_pins(section, before, after) if not any(word in pin for word in confirmed)]
            if pins and (is_main or not _keep_old_name(draft, section, position)):
                raise _pin_refusal(section, pins[0])
    return apply_draft(draft)


def _new_binary_tags(old: Easyconfig, new: Easyconfig) -> dict[str, str]:
    """Return the new spelling of each way in which wheels and other binaries name their CUDA and Python."""
    tags = {}
    before, after = old.target, new.target
    if before.python and after.python:
        was, now = ("cp" + "".join(python.split(".")[:2]) for python in (before.python, after.python))
        tags = {f"{was}-{was}": f"{now}-{now}", f"{was}-none": f"{now}-none"}
    if before.has_cuda and after.has_cuda:
        numbers = [str(cuda).split(".") for cuda in (before.cuda, after.cuda)]
        for prefix in ("cu", "cuda", "cuda-", "cuda_"):
            for separator, count in ((".", 3), (".", 2), ("", 2)):
                was, now = (prefix + separator.join(cuda[:count]) for cuda in numbers)
                tags.setdefault(was, now)
    return {was: now for was, now in tags.items() if was != now}


def _refuse_cuda_templates(old: Easyconfig, new: Easyconfig) -> None:
    """Refuse templates of the CUDA version, which eb cannot fill in without CUDA."""
    for reading in readings(new):
        for name, value in reading.values.items():
            if not is_helper(name) and any(map(_CUDA_TEMPLATE.search, texts_in(value))):
                advice = "take that out of a copy of this file, or start from an easyconfig without CUDA"
                raise old.refusal(f"{name} would still name the version of CUDA; {advice}", name)


def _refuse_other_cuda(section: Section, download: Download, confirmed: Sequence[str]) -> None:
    """Refuse a binary for another major version of CUDA, or for none. The right one may not exist."""
    before, after = section.old.target, section.new.target
    if before.cuda == after.cuda:
        return
    major = str(after.cuda).partition(".")[0]
    for text in (*download.names, *download.urls):
        tags = [tag[0] for tag in _CUDA_TAG.finditer(text) if before.has_cuda and tag[1] != major]
        tags += ["cpu"] if not before.has_cuda and _CPU_WHEEL.search(text) else []
        if tag := next((tag for tag in tags if not any(tag in word for word in confirmed)), None):
            advice = f"start from an easyconfig for that, or name the new download with --replace {tag}=NEW"
            raise _refusal(section, f"{text} is not for --cuda {after.cuda}; {advice}")


def _with_followed_versions(old: Easyconfig, new: Easyconfig) -> Easyconfig:
    """Put the new version where the name or address of a main source spells the old one out."""
    draft = Draft(new)
    for before, after in zip((old, *old.parts), (new, *new.parts)):
        if before.values.get("version") == after.values.get("version") or not before.version:
            continue
        written = dict(_main_texts(before))
        with draft.within(after):
            for address, text in _main_texts(after):
                if text == written.get(address) and (followed := _follow_version(text, before, after)) != text:
                    draft.apply(Replace(address, followed, is_alone=True))
    return apply_draft(draft)


def _follow_version(text: str, old: Easyconfig, new: Easyconfig) -> str:
    spellings = {old.version: "%(version)s"} if len(old.version) > 2 or "://" not in text else {}
    for separator in ("_", "-", ""):
        if old.version.count(".") > 1 or (separator and "." in old.version and "%(ver" not in text):
            spellings[old.version.replace(".", separator)] = new.version.replace(".", separator)
    series = old.templates["version_major_minor"]
    if "://" in text and series not in (old.version, new.templates["version_major_minor"]):
        spellings[series] = "%(version_major_minor)s"
    for was, now in spellings.items():
        text = mention_of(was).sub(now, text)
    return text


def _main_texts(section: Easyconfig) -> Iterator[tuple[Address, str]]:
    """Yield the strings that say where the first source comes from."""
    parameter = "source_tmpl" if section.is_extension and "sources" not in section.values else "sources"
    address: Address = (parameter,)
    entry = section.values.get(parameter)
    while isinstance(entry, (list, tuple)) and entry:
        address, entry = (*address, 0), entry[0]
    yield from _texts_below(address, entry)
    yield from _texts_below(("source_urls",), section.values.get("source_urls"))


def _texts_below(address: Address, value: object) -> Iterator[tuple[Address, str]]:
    if isinstance(value, str):
        yield address, value
    elif isinstance(value, (list, tuple)) and address[-1] == "source_urls":
        yield from (((*address, position), url) for position, url in enumerate(value) if isinstance(url, str))
    elif isinstance(value, dict) and len(address) < 4:
        for key in ("filename", "download_filename", "source_urls", "git_config", "tag"):
            yield from _texts_below((*address, key), value.get(key))


def _find_pins(section: Section, old: Download, new: Download) -> list[str]:
    """Return the words that still tie a download to the old release."""
    were = " ".join((*old.names, *old.urls))
    pins = [pin for name in new.names for pin in _PIN_IN_NAME.findall(name) if pin in were]
    by_url = [[pin for pair in _PIN_IN_URL.findall(url) for pin in pair if pin and pin in were] for url in new.urls]
    # Of a list that several sources share, a pinned address may be there for another.
    if len(section.downloads) == 1 or all(by_url):
        pins += (pin for in_url in by_url for pin in in_url)
    if not pins and new.names and (new.names, new.urls) == (old.names, old.urls):
        pins = [stem_of(new.names[0]) or new.names[0]]
    # The user has to name it as it is written, and a variable may hold more or less of it.
    values = section.new.whole_file.values
    helpers = [value for name, value in values.items() if is_helper(name) and isinstance(value, str)]
    words = sorted((word for word in helpers if _PIN_IN_HELPER.fullmatch(word)), key=len, reverse=True)
    return [next((word for word in words if word.startswith(pin) or word in pin), pin) for pin in pins]


def _keep_old_name(draft: Draft, section: Section, position: int) -> bool:
    """Give an extra source that is still the old one its old name. Return False if the file relies on the new."""
    before, after = section.downloads[position]
    sources = section.new.values.get("sources")
    if before.names != after.names or len(before.files) != 1 or not isinstance(sources, (list, dict)):
        return False
    others = [value for name, value in section.new.values.items() if name not in ("sources", "checksums")]
    if any(stem_of(after.files[0]) in section.new.resolve(text) for text in texts_in(others)):
        return False
    address: Address = ("sources",) if isinstance(sources, dict) else ("sources", position)
    with draft.within(section.new):
        draft.apply(Replace((*address, "filename"), before.files[0], is_alone=True))
    return True


def _pin_refusal(section: Section, pin: str) -> EcgenError:
    option, same = (shlex.quote(f"{pin}={word}") for word in ("NEW", pin))
    cause = f"the download would still be that of {pin}, as in the old version"
    advice = f"name what follows it with --replace {option}" if has_word(section.new, pin) else "change it by hand"
    return _refusal(section, f"{cause}; {advice}, or if it now gives the new version, pass --replace {same}")


def _refusal(section: Section, message: str) -> EcgenError:
    old = section.old
    return old.refusal(f"{old.label}: {message}" if isinstance(old, Part) else message, "sources")
