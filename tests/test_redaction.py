"""Every secret here is made up."""

import base64
import hashlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.redaction import redact, redact_fields, redact_secrets
from ecgen.results import Change, Trial, TrialResult
from tests.support import PYTORCH, ROOT

PASSWORD = "Tr0ub4dor-x"
RANDOM = "NotReal0" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7c"  # in two, so that no scanner takes the file for a leak
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([number])).digest()).decode() for number in range(3)]
KEY = ["-----BEGIN RSA " + "PRIVATE KEY-----", *KEY_LINES, "-----END RSA " + "PRIVATE KEY-----"]
SHA256 = hashlib.sha256().hexdigest()


@pytest.mark.parametrize(
    "text",
    [
        "git clone https://{}@example.org/a.git",
        "--index-url=https://{}@example.org/simple,https://example.org/@b",
        "https_proxy={}@proxy.example.org:3128",
        "curl -fsS -u {} https://example.org",
        "curl --user '{}' https://example.org",
        "git clone {}@example.org:a",
        '"url": "postgres:\\/\\/{}@db"',
    ],
)
def test_a_name_goes_with_its_password(text):
    assert redact(text.format(f"jdoe:{PASSWORD}")) == text.format("REDACTED")


@pytest.mark.parametrize("login", ["jdoe:p@ss", "jdoe:a/b+c", ":pw", "0a1b2c3d4e", "jdoe@site.org:pw", "jd...or-x"])
def test_any_login_in_a_url(login):
    assert redact(f"at https://{login}@example.org/a@v1, and") == "at https://REDACTED@example.org/a@v1, and"


@pytest.mark.parametrize(
    "text",
    [
        "export HF_TOKEN={} && make",
        "PGPASSWORD='{}' psql",
        'AWS_SECRET_ACCESS_KEY="{}"',
        "DB_PASS={}",
        "GITHUB_TOKEN_RO={}",
        "WANDB_API_KEY: {}",
        "cmake -DAPI_TOKEN:STRING={} ..",
        "Environment variable HF_TOKEN set to {}",
        "setenv HF_TOKEN {}",
        'setenv("HF_TOKEN", "{}")',
        "environ({{'HOME': '/', 'MY_SECRET': '{}', 'A': 'b'}})",
        "os.environ['API_KEY'] = '{}'",
        '{{\\"accessToken\\": \\"{}\\"}}',
        "login(token='{}', user='a')",
        "get(url, auth=({}))",
        "password = {}",
        "password: {}",
        "pretestopts = 'A=1 MY_TOKEN={} '",
        "//registry.example.org/:_authToken={}",
        "wget --password={} x",
        "upload --api-key {} --verbose",
        "Command '['hf', '--token', '{}']' returned 1",
        "-H 'Authorization: Bearer {}' -v",
        "Authorization: Basic {}",
        "{{'Authorization': '{}'}}",
        "PRIVATE-TOKEN: {}",
        "X-Api-Key: {}",
        "Cookie: {}",
        "X-Auth-Token:{}",
        "<password>{}</password>",
        "MY_TOKEN\t:=\u00a0{}",
        "OPENAI_KEY={}",
        "Uid=jdoe;Pwd={}",
        "https://example.org/a?private_token={}&ref=main",
        "https://example.org/a?se=1&sig={}&sp=r",
        "connect user=jdoe pass={}",
        "PASS='{}' ./upload",
        "upload --pass {} a",
        "ftp_pass: {}",
        "./install key={} --quiet",
        "./install --serial-number {}",
        "mysql -h db -u jdoe -p{} kit",
        "openssl rsa -passin pass:{} -in a",
        "sshpass -p {} ssh node",
        "docker login -u jdoe -p {} example.org",
        "machine example.org login jdoe password {}",
    ],
)
def test_a_value_whose_name_says_so(text):
    assert redact(text.format(PASSWORD)) == text.format("REDACTED")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("PASSWORD='two words' a", "PASSWORD='REDACTED' a"),
        ("PASSWORD=a&b;c$d e", "PASSWORD=REDACTED e"),
        ("password: swordfish", "password: REDACTED"),
        ("--password swordfish failed with 1", "--password REDACTED failed with 1"),
        ("variable MY_TOKEN set to new1 (previous value: 'old1')\nnext", "variable MY_TOKEN set to REDACTED\nnext"),
        ("invalid token 'abc123def456'.", "invalid token 'REDACTED'."),
        ("?to=https%3A%2F%2Fjdoe%3Apw%40host", "?to=https%3A%2F%2FREDACTED%40host"),
        ("Cookie: a=one; b=two", "Cookie: REDACTED"),
        ("fetch https://jdoe:Tr0ub...", "fetch https://REDACTED..."),
        ("fetch https://jdoe:Tr0ub", "fetch https://REDACTED"),
        ("TOKEN='cut sho", "TOKEN='REDACTED"),
    ],
)
def test_all_of_a_value_goes_even_if_it_is_cut_off(text, left):
    assert redact(text) == left


@pytest.mark.parametrize(
    "start",
    ["ghp_", "ghs_", "github_pat_11", "glpat-", "hf_", "xoxb-12-", "AIza", "sk-", "sk-proj-", "pypi-AgE", "npm_"],
)
def test_a_token_of_a_known_form(start):
    assert redact(f"401 for '{start}{RANDOM}'.") == "401 for 'REDACTED'."


@pytest.mark.parametrize("token", ["AKIA" + "NOTREAL012345678", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"])
def test_other_tokens(token):
    assert redact(f"as {token} here") == "as REDACTED here"


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", " "])
def test_a_private_key(line_break):
    assert redact(f"bad key {line_break.join(KEY)} in a") == "bad key REDACTED in a"
    assert redact(f"bad key {line_break.join(KEY[:3])}") == "bad key REDACTED"


def test_a_private_key_whose_lines_are_kept_apart():
    assert redact_fields(tuple(KEY[:-1])) == ("REDACTED",) * 4


@pytest.mark.parametrize(
    "home",
    [
        "/home/jdoe",
        "/Users/j.doe",
        "/gpfs/fs1/home/jdoe",
        "/home2/jdoe",
        "/home/users/jdoe",
        "/home/j/jdoe",
        "/data/x7",
        "/user/gent/400/vsc40023",
        "/user/home/gent/vsc400/vsc40023",
        "/home1/01234/jdoe",
        "/dss/dsshome1/0A/jdoe",
        "/home/ad.example.org/jdoe",
        "/afs/example.org/user/j/jdoe",
        "/work/ceph/fs1/users/jdoe",
    ],
)
@pytest.mark.parametrize("text", ["in {}.", 'File "{}/a.py"', "-I{}/include", "PATH=/bin:{}/bin", "file://{}/a"])
def test_a_home_folder(text, home, monkeypatch):
    monkeypatch.setenv("HOME", "/data/x7/")
    assert redact(text.format(home)) == text.format("~")
    assert redact_secrets(text.format(home)) == text.format(home)


@pytest.mark.parametrize(
    "text",
    [
        SHA256,
        f"{{'secret-1.0.tar.gz': '{SHA256}'}}",
        f"Checksum of fix-token.patch: {SHA256}",
        f"git+https://github.com/a/b.git@{SHA256[:40]}",
        f"docker://ubuntu@sha256:{SHA256}",
        f"docker://ubuntu:22.04@sha256:{SHA256}",
        "ssh://git@github.com/a/b and git@github.com:a/b",
        "https://example.org:8443/a@b, tcp://localhost:29500, http://[::1]:80/a@b, http://localhost:8080",
        "https://example.org/home/page and https://api.github.com/users/boegelbot",
        "test_token: AssertionError1",
        "test_auth.py::TestToken::test_password: 1e-5",
        "test_pad[token=abc-secret=True1] and test_hf_BigBird_cuda and hf_DistilBert",
        "python -u test_a.py::A::test_b; docker run -u 1000:1000 a",
        "TOKENIZERS_PARALLELISM=false max_tokens=50000 eos_token=50256 token_type_ids=abc",
        "PWD=/tmp/a OLDPWD=/tmp TOKEN_FILE=/etc/a SSH_AUTH_SOCK=/tmp/a USE_AUTH=ON DISPATCH_KEY=CUDA",
        "TOKEN=$HF_TOKEN PASSWORD=${A} --token <token> SECRET='' token=None, password=self.password",
        "error: expected ';' before '}' token",
        "unexpected token: '}'",
        "unexpected token 'float32x4_t', mailto:a@example.org, a.so:memcpy@GLIBC_2.14",
        "Invalid token: it has expired",
        "/etc/passwd: Permission denied",
        "libsecret: 0.20.5, tiktoken==0.5.1",
        "PASS: test_a, pass=12 fail=0, -Rpass=inline, fusion_pass=fuse_all",
        "key=lambda a: a, key='layer1.0.weight', key=conv2d_backward, test_a[key=abc123def456]",
        "mysql -u jdoe -p kit; gcc -I/usr/include/mysql -pthread; /opt/java_home/bin",
        "token = lexer.next()",
        "undefined reference to `memcpy@GLIBC_2.14'",
        "/tmp/eb-1/torch/include/user/a.h, /data/x70/a, $PREFIX/home/a, /usr/lib/homework/a",
    ],
)
def test_what_is_no_secret_stays(text, monkeypatch):
    monkeypatch.setenv("HOME", "/data/x7")
    assert redact(text) == text


def test_upstreams_easyconfigs_and_the_knowledge_stay(monkeypatch):
    monkeypatch.setenv("HOME", "/data/x7")
    for path in [*PYTORCH.glob("*-2.[1-6]*.eb"), *Path(ROOT, "knowledge", "curated").glob("*.toml")]:
        assert redact(path.read_text()) == path.read_text()


def test_a_result_keeps_its_types():
    change = Change("a", "env", f"MY_TOKEN={PASSWORD}", evidence=("/home/jdoe/a",), proved=True)
    assert redact_fields([change]) == [Change("a", "env", "MY_TOKEN=REDACTED", evidence=("~/a",), proved=True)]
    assert redact_fields(Trial(TrialResult.FAILS, 1, 1)).result is TrialResult.FAILS


WORDS = st.sampled_from(["error:", "in", "/tmp/a.py", "a=1", "'b'", "(c)", "https://example.org/a", SHA256, "\n", "é"])
SECRETS = st.sampled_from([f"https://a:{RANDOM}@b", f"A_TOKEN={RANDOM}", f"ghp_{RANDOM}", f"/home/{RANDOM}/a"])


@given(st.lists(WORDS | SECRETS))
def test_no_company_hides_a_secret_and_twice_is_as_once(words):
    left = redact(" ".join(words))
    assert RANDOM not in left and left.count(SHA256) == words.count(SHA256)
    assert redact(left) == left
