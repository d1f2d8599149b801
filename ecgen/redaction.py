"""Takes secrets and home folders out of whatever is meant to leave the machine.

Redact a text before it is cut short or wrapped. Each pattern is tried only where a word begins, or repeats only so
often, so the time is linear.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
MARK = "REDACTED"  # it means nothing in Markdown, a shell, a patch or a file name


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


# Secrets that their form gives away

_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{16,}",
    r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{12,}(?:\.\w+)*",  # GitLab
    r"(?:hf|api_org|npm)_[A-Za-z0-9]{34,}|\bhf_[A-Za-z0-9]{20,}",  # models have shorter names, such as hf_DistilBert
    r"(?:xox[abeprs]|xapp)-[0-9][\w-]{10,}",  # Slack
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}",  # Google
    r"\bsk-(?:(?:proj|ant|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})|\b[rs]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"(?:pypi-AgE|dckr_pat_|nvapi-|wandb_v1_)[\w-]{16,}",
    r"(?<![\w-])eyJ[\w-]{10,}=*(?:\.[\w=-]+)+",  # JSON Web Token
)
# In each, the group `kept` is what stands before the secret.
_FORMS = (
    # -----BEGIN RSA PRIVATE KEY-----, up to its last line or as far as it goes
    r"(?P<kept>)-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,7}-{4,5}"
    r"(?:(?s:(?!BEGIN ).)*?END [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,7}-*|(?:(?:\s|\\[rn])*[A-Za-z0-9+/=]{16,})*)",
    # https://name:password@host. The name may be a token, and the password may have an @ or a /.
    r"(?P<kept>:(?://|\\/\\/))"
    r"(?:[^\s/:\[]*:(?![0-9]*/)(?:(?!:\\?/)[^\s@])*(?:@[^\s/,'\"]*)?|(?!git@)[^\s/'\"]+)"
    r"(?=@(?!sha256:)[\w\[$%{.-])",
    # The same, where a limit has cut it off before the @
    r"(?P<kept>(?:https?|ftps?)://)[\w.%+-]{1,200}:(?![0-9]{0,5}(?:\.\.\.|\W?$)|port\b)[^\s/@]{1,500}?(?=\.\.\.|$)",
    # The same within another URL; name:password@host, as a proxy may be given
    r"(?i)(?P<kept>%3A%2F%2F)[\w.-]{1,200}%3A[\w.%-]{1,500}?(?=%40)",
    r"(?P<kept>(?<![\w/:@.%-]))(?!mailto:)[\w.%-]+:[^\s:@/'\"]+(?=@(?!sha256:)[a-z0-9][\w-]*[.:]\w)",
    # curl -u name:password
    r"(?P<kept>(?<![\w-])(?:-u ?|--(?:proxy-)?user[= ])['\"]?)[\w.@-]{1,200}(?<!\.py):(?![0-9]+\s)[^\s:'\"][^\s'\"]*",
    # sshpass -p password; docker login -u name -p password; a line of .netrc
    r"(?P<kept>\b(?:sshpass|(?:docker|podman|registry) login(?: \S{1,200}){0,4}?) -p ?|\blogin \S{1,200} password )\S+",
    # mysql -u name -ppassword; openssl -passin pass:password
    r"(?P<kept>\b(?:mysql|mariadb)[a-z-]{0,10}(?: \S{1,200}){0,8}? -p(?!rint|thread|ipe|edantic)|-pass\w{0,3} pass:)"
    r"[^\s$]\S*",
    # A mere "key" is more often that of a dict, so its value must look like no word or name
    r"(?i)(?P<kept>(?<![\w\[.-])(?:--(?:key|serial(?:-number)?)[= ]|(?:key|serial) ?= ?)['\"]?)"
    r"(?=[a-z+/-]{0,40}[0-9])[a-z0-9][a-z0-9+/=-]{9,}(?![\w+/=-]|\.\w)",
    # In a sentence, where the value looks like no word or name: invalid token 'abc123def456'
    r"(?i)(?P<kept>\b(?:bearer|token|password|secret|(?:api|access|licen[cs]e) key)(?: is|:)? ['\"]?)"
    r"(?=[a-z0-9-]{0,40}[0-9][a-z])(?=[a-z0-9+/-]{12})\w[\w.~+/=-]*[\w=]",
    # Links that are signed, or have a token for a folder
    r"(?i)(?P<kept>[?&](?:key|sig|signature|x-(?:amz|goog)-signature)=)[^\s&'\"]+",
    r"(?P<kept>/t/(?=[a-z]{2}-[0-9a-f]{8}-)|hooks\.slack\.com/services/\w{1,20}/\w{1,20}/)[\w-]+",
)
# One line of a private key, since the lines of an error are kept apart. pytest puts an E before it.
_KEY_LINE = _compile(
    r"(?m)^(?:[ \tE]{0,20}[ \t])?(?=[^a-z\n]{0,20}[a-z])(?=[^0-9\n]{0,70}[0-9])(?=[^A-Z\n]{0,20}[A-Z])"
    r"(?:[A-Za-z0-9+/=]{64}|[A-Za-z0-9+/=]{70})$"
)

# Secrets that their name gives away

_NAMED = _compile(
    r"\btest\w{0,200}\[[^\]\s]{0,300}\]"  # the parameters of a test are part of its name
    r"|(?<![\w.-])(?P<name>[\w.-]+)(?P<link>"
    r"(?::[A-Z]{4,8})?=(?!=)"  # NAME=, -DNAME:STRING=
    r"|(?:\\?['\"]\]? ?[:=]>?|[ \t\xa0]{1,40}:?=>?(?!=))[ \t\xa0]*"  # "name": , environ['NAME'] = , name =
    r"|:[ \t\xa0]+|:(?=\w)|>(?=[^<\n]{1,500}</)"  # Name: , <name>
    r"|['\"], ?(?=['\"])"  # setenv("NAME", "
    r"| set to | +(?=[^\s-]))"  # as EasyBuild logs a variable; --name
)
_SECRET_WORDS = (
    r"pass(?:word|wd|_?phrase)|(?:(?<![a-z])|auth|access|api|client)(?:token|secrets?)|credentials?"
    r"|(?:admin|db|ftp|proxy|root|smtp|sql|user)_?pass"
    r"|(?<![a-z])(?:auth|authorization|cookie|jwt)|(?:api|access|account|app|auth|client|deploy|encryption|licen[cs]e"
    r"|master|private|secret|session|signing|ssh|subscription)_?keys?"
)
_SECRET_NAME = _compile(rf"(?:{_SECRET_WORDS})_?[0-9]*$|^pwd$")
_SECRET_VARIABLE = _compile(
    rf"(?:{_SECRET_WORDS}|token)(?![a-z])|.(?:_key|_pwd|_pat|_pw|(?:_|ssh)pass)$"
)  # in capitals
_HARMLESS_NAME = _compile(
    r"(?:^|_)(?:[be]os|pad|unk|sep|cls|mask|next|last|start|end|per|no)_token$"  # of a language model
    r"|_(?:file|path|dir|url|ids?|name|type|len|length|size|limit|sock)$|^_*no_"
    r"|(?:cache|dispatch|gpg|primary|pub|public|sort)_key$"
)
_OPENING_QUOTE = r"""[bru]?\\?['"]"""
# A variable of the shell, a placeholder, a switch or a sign
_NO_SECRET = _compile(rf"""(?x) (?: {_OPENING_QUOTE} | (?!{_OPENING_QUOTE}) ) (?:
    \$[{{(A-Z_] | %\( | %s\b | <[\w .-]{{1,100}}> | \{{\w*\}} | \{{\{{
    | (?i: [0-9]{{1,3}} | true | false | none | null | yes | no | on | off | {MARK} | [^\w\s]{{0,3}} )
      (?: [\s'"`,;&)\]}}] | \.*$ | \.+\s )
)""")
_CODE = _compile(r"[a-z_][a-z_.]{0,100}[(\[]|(?:self|args)\.|(?:token|password|secret|auth)\b[,)]")
_SENTENCE = _compile(r"[A-Za-z][a-z]{0,11},? [a-z]+")
_VALUE = _compile(r"""(?x)
    [bru]?(?P<quote>\\?['"]) (?P<quoted> (?:(?!(?P=quote))(?:\\.|.))+ )
    | \( (?P<pair> [^)\n]+ )
    | (?: (?i:bearer|basic|token|digest|negotiate) [ ]+ )? (?P<bare> (?: (?!</) [^\s'"`] )* [^\s'"`,;.)\]}<] )
""")

# /home/name, /gpfs/home2/name, /Users/name, ../../home/users/name. The path of a URL is none.
_PATH_BEGINS = (
    r"(?:(?<![\w/.~)}%-])|(?<=\.\.\.)|(?<=-[BIL])|(?<=-isystem)|(?<=file://)|(?<=\\n))(?:\.\.(?:/\.\.){0,20})?"
)
# What big sites put between `home` and the name: /staff, /j, /01234, /ad.example.org, /gent/400 before /vsc40023
_GROUP_OF_HOMES = (
    r"j?users?|staff|students?|[a-z][0-9]{0,2}|[0-9][0-9A-F]{0,5}|(?:[\w-]{1,50}\.){1,4}(?:org|edu|com|net|local)"
    r"|(?:[a-z]{1,20}/)?[a-z]{0,5}(?P<digits>[0-9]{3})(?=/[a-z]{1,5}(?P=digits)[0-9])"
)
_ANY_HOME = (
    r"(?:(?:/[\w.-]{1,50}){0,6}/(?:(?:nfs)?home(?:s|dirs)?[0-9]{0,3}|[\w-]{1,20}home[0-9]{1,3})"
    r"|(?:/[\w.-]{1,50}){0,4}?/[Uu]sers|(?:/afs/[\w.-]{1,50})?/user|/u(?=/))"
    rf"(?:/(?:{_GROUP_OF_HOMES})(?=/\w)){{0,3}}//?(?u:\w(?:[\w.@-]*\w)?)"
    r"|~[a-z][\w.-]*(?=/)|_home_[a-z0-9.-]+"  # the last is in the name of EasyBuild's lock
)


def redact(text: str) -> str:
    """Put a mark in the place of each secret, and `~` in that of each home folder."""
    return _home_pattern().sub("~", redact_secrets(text))


def redact_secrets(text: str) -> str:
    """Put a mark in the place of each secret, and leave paths as they are, so that a command with them still works."""
    for form in _FORMS:
        text = _compile(form).sub(rf"\g<kept>{MARK}", text)
    text = _redact_named_values(text)
    text = _compile("|".join(_TOKENS)).sub(MARK, text)
    return _KEY_LINE.sub(MARK, text)


def redact_fields(result: T, redact_text: Callable[[str], str] = redact) -> T:
    """Copy a result, with every text in it redacted."""
    redact_once = lru_cache(maxsize=4096)(redact_text)  # thousands of failures may share one error

    def copy(value: Any) -> Any:
        if type(value) is str:
            return redact_once(value)
        if isinstance(value, (tuple, list)):
            return type(value)(map(copy, value))
        if isinstance(value, msgspec.Struct):
            return type(value)(**{name: copy(getattr(value, name)) for name in value.__struct_fields__})
        return value

    return copy(result)  # type: ignore[no-any-return]


def is_private(text: str) -> bool:
    """Tell whether a text holds a secret or a home folder, or did so before it was redacted."""
    return MARK in text or redact(text) != text


def _home_pattern() -> re.Pattern[str]:
    own = os.environ.get("HOME", "").rstrip("/")
    is_personal = own.startswith("/") and own not in ("/tmp", "/var/tmp")  # as containers set it
    folders = rf"{re.escape(own)}(?![\w-])|{_ANY_HOME}" if is_personal else _ANY_HOME
    return _compile(_PATH_BEGINS + f"(?:{folders})")


def _redact_named_values(text: str) -> str:
    pieces, done = [], 0
    for named in _NAMED.finditer(text):
        if named.start() < done or not named["name"] or not _names_a_secret(named):
            continue
        if span := _find_secret_value(named):
            pieces += [text[done : span[0]], MARK]
            done = span[1]
    return "".join(pieces) + text[done:]


def _names_a_secret(named: re.Match[str]) -> bool:
    name, link = named["name"], named["link"]
    is_option, is_variable = name.startswith("-"), name.isupper()
    if link.isspace() and not is_option and not named.string.endswith("setenv ", 0, named.start()):
        return False
    if "," in link and not (is_option or is_variable):
        return False
    if link == ":" and "-" not in name:
        return False  # only a header is written so
    is_file_or_test = named.string.endswith(("/", "::"), 0, named.start()) or name.startswith(("test_", "Test"))
    if is_file_or_test and link.startswith((":", ">")):
        return False  # /etc/passwd: No such file
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name[-100:]).lower()
    if words.strip("_") in ("pass", "pw"):
        return is_option or "=" in link  # PASS: is the verdict on a test
    pattern = _SECRET_VARIABLE if is_variable else _SECRET_NAME
    return bool(pattern.search(words)) and not _HARMLESS_NAME.search(words)


def _find_secret_value(named: re.Match[str]) -> tuple[int, int] | None:
    """Find the span of the value, unless it is a switch, a placeholder, code or the next word of a sentence."""
    text, start, name, link = named.string, named.end(), named["name"], named["link"]
    if _NO_SECRET.match(text, start):
        return None
    if name.lower() == "pwd" and text.startswith("/", start):
        return None
    if name.islower() and not name.startswith("-") and _CODE.match(text, start):
        return None
    is_header = "-" in name or name.isupper() or name.lower() == "authorization"
    if link.startswith(": ") and not is_header and _SENTENCE.match(text, start):
        return None
    pattern = _VALUE
    if link == " set to " or (name.lower().endswith("cookie") and link.startswith(":")):
        pattern = _compile(r"(?P<line>.+)")  # the old value follows, or more cookies
    elif text.endswith(("?", "&"), 0, named.start()):
        pattern = _compile(r"(?P<query>[^\s&'\")]+)")
    value = pattern.match(text, start)
    return value.span(value.lastgroup) if value and value.lastgroup else None
