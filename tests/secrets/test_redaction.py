import base64
import json
import string
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure.core.text import one_line
from tenure.policy.redaction import Redactor
from tenure.policy.redaction.values import in_settings
from tests.secrets.fakes import noise, pem, shows

VALUE = noise(70)
AWKWARD = 'pa"ss\\wörd/ &+' + noise(8)
UUID = "3f2b8c1e-9d4a-4e7b-8a6c-5d1f0e2b7c9a"
HEX = "0123456789abcdef"
redact = Redactor({VALUE: "LONG", AWKWARD: "AWKWARD", "48151623": "PIN", "a1b2": "SHORT"})
by_shape = Redactor({})

TOKENS = [
    "sk-" + "ant-api03-" + noise(93) + "AA",
    "sk-" + "proj-" + noise(120),
    "sk-" + "or-v1-" + noise(64, alphabet=HEX),
    "sk-" + "test-1234567890abcdefghij",
    "ghp" + "_" + noise(36),
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "glpat" + "-" + noise(20),
    "AK" + "IA" + noise(16, alphabet=string.ascii_uppercase + "234567"),
    "AI" + "za" + noise(35),
    "xox" + "b-1234509876-1234509876543-" + noise(24),
    "sk" + "_live_" + noise(24),
    "hf" + "_" + noise(34, alphabet=string.ascii_letters),
    "npm" + "_" + noise(36),
    "pypi" + "-AgEIcHlwaS5vcmc" + noise(80),
    "SG" + "." + noise(22) + "." + noise(43),
    "ey" + "J" + noise(30) + ".ey" + "J" + noise(50) + "." + noise(43),
    "7012345678:" + "AA" + noise(33),
]


@pytest.mark.parametrize("value", [VALUE, AWKWARD])
@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda value: json.dumps(value)[1:-1],
        lambda value: repr(value)[1:-1],
        quote,
        quote_plus,
        lambda value: value.encode().hex(),
        lambda value: value.encode().hex().upper(),
        lambda value: base64.b64encode(value.encode()).decode(),
        lambda value: base64.urlsafe_b64encode(value.encode()).decode(),
    ],
)
def test_a_known_value_is_masked_however_it_is_spelled(value, spell):
    assert redact(f"got <{spell(value)}>.") == f"got <[redacted:{'LONG' if value == VALUE else 'AWKWARD'}]>."


@pytest.mark.parametrize("before", range(0, 57, 4))
def test_base64_is_masked_at_any_alignment_and_across_line_breaks(before):
    encoded = base64.encodebytes(b"." * before + VALUE.encode() + b" and the rest").decode()
    inner = encoded.replace("\n", "")[before * 4 // 3 + 2 : (before + len(VALUE)) * 4 // 3 - 1]
    assert not shows(inner, redact(encoded), 5)


def test_a_value_of_several_lines_is_masked_line_by_line_except_for_boilerplate():
    lines = ["kind: Config", f"  token: {noise(30)}", "correct horse battery", *pem()]
    masked = Redactor({"\n".join(lines): "FILE"})("\n".join(f"{n}\t{line}" for n, line in enumerate(lines[:5], 1)))
    assert masked.split("\n") == [
        "1\tkind: Config",
        "2\t  token: [redacted:FILE]",
        "3\t[redacted:FILE]",
        f"4\t{lines[3]}",
        "5\t[redacted:FILE]",
    ]


@pytest.mark.parametrize("piece", [VALUE[:8], VALUE[-8:], VALUE[:30], VALUE[20:36]])
def test_a_piece_of_a_value_is_masked(piece):
    assert redact(f"cut: {piece}") == "cut: [redacted:LONG]"


@pytest.mark.parametrize("secret", [VALUE, TOKENS[4]])
@pytest.mark.parametrize("room", range(10, 40, 3))
def test_a_secret_cut_short_by_a_summary_is_masked(secret, room):
    assert not shows(secret, redact(one_line(f"{'x' * (78 - room)} {secret} and more")), 6)


def test_the_plain_parts_of_a_value_stay_in_other_text():
    text = "see https://ingest.example.org/services/collector/health"
    assert Redactor({f"https://ingest.example.org/services/collector/{noise(30)}": "HOOK"})(text) == text


def test_short_values_and_stock_words_leave_ids_and_structure_alone():
    hide = Redactor({"a1b2": "A", "1": "B", "done": "C", "approval": "D", "projects": "E"}, ["/home/projects"])
    for text in ["00a1b2c3d4e5", "00a1b2c3d4e5-1", "call_a1b2", "done", "approval", "/home/projects"]:
        assert hide(text) == text
    assert hide("pin a1b2, in projects") == "pin [redacted:A], in [redacted:E]"


def test_secrets_are_found_in_the_environment_and_the_configuration():
    one, two, three, four = (noise(20, seed) for seed in range(4))
    environ = {"GH_TOKEN": one, "HTTPS_PROXY": f"http://me:{two}%21@proxy:3128", "STRIPE_KEY": three}
    environ |= {"PWD": "/srv/app/current", "SSH_AUTH_SOCK": "/tmp/ssh-a1B2c3/agent.1", "SORT_KEY": "created_at"}
    environ |= {"POSTGRES_PASSWORD": "postgres", "GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json"}
    config = {"api_key": "not-needed", "plugins": {"x": {"headers": {"Authorization": f"Bearer {four}"}}}}
    assert set(in_settings([environ, config])) == {one, f"{two}%21", f"{two}!", three, four}


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:4])
@pytest.mark.parametrize("frame", ["{}", "key '{}' is wrong.", "a\\n{}\\n", "\x1b[31m{}\x1b[0m", "https://h/?k={}&x=1"])
def test_well_known_tokens_are_masked_whole(token, frame):
    masked = by_shape(frame.format(token))
    assert masked == frame.format(masked[masked.index("[redacted:") : masked.index("]") + 1])


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("Authorization: Bearer {}", noise(24)),
        ("curl -H 'authorization: Basic {}' x", base64.b64encode(b"admin:opensesame").decode()),
        ("[(b'Authorization', b'Bearer {}')]", noise(24)),
        ("postgresql://app:{}@db:5432/main", "s3cr@t-Horse"),
        ("redis://:{}@cache", noise(12)),
        ("POST https://api.telegram.org/bot{}/getMe", "123456789:" + noise(35)),
        ("https://hooks.slack.com/services/{}", "T0A1B2C3D/B0A1B2C3D/" + noise(24)),
        ("3\tDB_PASSWORD={}\r\n", "correcthorsebattery"),
        ("export API_TOKEN='{}'", "tr0ub4dor&3(x)"),
        ("SECRET_KEY = '{}'", "django-insecure-" + noise(40) + "!#%^"),
        ("HEROKU_API_KEY={}", UUID),
        ("MAPS_KEY={}", noise(32, alphabet=HEX)),
        ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
        ("  POSTGRES_PASSWORD: {}", "Summer2024"),
        ("  password: {}", "Summer2024!"),
        ('{{"clientSecret": "{}"}}', noise(32)),
        ("GET /v1?access_token={}&page=2", noise(32)),
    ],
)
def test_a_secret_is_known_by_where_it_stands(frame, secret):
    masked = by_shape(frame.format(secret))
    assert masked == frame.format(masked[masked.index("[redacted:") :].partition("]")[0] + "]")


@pytest.mark.parametrize("size", [48, 610, 611, 612, 1190])
@pytest.mark.parametrize("part", [slice(None), slice(None, 2), slice(1, None)])
@pytest.mark.parametrize("prefix", ["", "{}\t", "+", "deploy/keys/server.pem:{}:"])
@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n"])
def test_private_keys_are_masked_numbered_escaped_or_cut_off(size, part, prefix, joint):
    lines = pem(size=size)[part]
    masked = by_shape(joint.join(prefix.format(number) + line for number, line in enumerate(lines, 1)) + joint)
    assert masked.count(joint) == len(lines)
    assert [line for line in lines if shows(line, masked)] == [line for line in lines if line.startswith("-----")]


@pytest.mark.parametrize(
    "text",
    [
        'KEY=os.getenv("KEY")',
        'API_KEY=os.environ["API_KEY"]',
        "API_KEY = settings.OPENAI_API_KEY",
        "connect(password=db_password, TOKEN=session_token)",
        "const API_KEY=process.env.API_KEY;",
        "TOKEN=${TOKEN}",
        "TOKEN=$GITHUB_TOKEN",
        'TOKEN="$(cat /run/secrets/token)"',
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        "API_KEY=your-api-key-here",
        "API_KEY=<paste-it-here>",
        "API_KEY=sk-" + "x" * 40,
        "DB_PASSWORD=changeme",
        'password = "secret"',
        'login(password="password123")',
        'PASSWORD = "test-password"',
        "MAX_TOKENS=100000000",
        "PRIVATE_KEY=/etc/ssl/private/server.pem",
        "private_key: x25519.X25519PrivateKey",
        'CACHE_KEY="user-profile"',
        f"PUBLIC_KEY={noise(44)}",
        f"sha256={noise(64, alphabet=HEX)} key={noise(40, alphabet=HEX)}",
        f'id = "{UUID}"; token = "{UUID}"',
        f'{{"ClientRequestToken": "{UUID}"}}',
        "arn:aws:secretsmanager:us-west-2:123456789012:secret:MainDatabase-a1b2c3",
        'headers = {"Authorization": f"Bearer {token}"}',
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        '("authorization", "x-amz-content-sha256")',
        "postgresql://user:password@localhost/db postgresql://USER:${PASSWORD}@HOST http://host:8080/a@b",
        "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com disk-usage-0123456789abcdefghij",
        "AKIA" + "IOSFODNN7EXAMPLE",
        f'if text.startswith("{pem()[0]}"):\n    return RSAPrivateKeyWithSerialization',
        "\n".join(pem("CERTIFICATE")),
    ],
)
def test_ordinary_code_stays_as_it_is(text):
    assert by_shape(text) == text


@pytest.mark.parametrize(
    "frame",
    [
        "PASSWORD=abcd1234$({})",
        'PASSWORD="abcd1234`{}`"',
        "PASSWORD='abcd1234';{};'x'",
        "PASSWORD=abcd1234&{}",
        "x://me:abcd1234|{}|@host",
        "\n".join([*pem()[:3], "{}", *pem()[3:]]),
    ],
)
def test_a_mask_hides_no_command_from_an_approver(frame):
    assert "true" in by_shape(frame.format("true"))


def test_real_source_is_not_touched():
    folders = [Path(find_spec(name).origin).parent for name in ("httpx", "cryptography", "asyncssh")]
    texts = [path.read_text("utf-8") for folder in folders for path in folder.rglob("*.py")]
    assert len(texts) > 50
    assert [text[:80] for text in texts if by_shape(text) != text] == []


PARTS = [VALUE, AWKWARD, "48151623", "a1b2", *TOKENS[3:8], *pem()[:2], pem()[-1], "PASSWORD=", "[redacted:", "]"]
PARTS += ["\n", "\\", '"', " ", "…", "://a:", "@h", "Authorization: ", noise(20), "\ud800", "é"]
mixed = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=8).map("".join)


@given(mixed)
def test_redacting_twice_changes_nothing_more(text):
    once = redact(text)
    assert redact(once) == once
    assert VALUE not in once and AWKWARD not in once


@given(st.dictionaries(st.sampled_from(["a", "password", "TOKEN"]), mixed | st.just(48151623.5)), st.booleans())
def test_json_stays_json(arguments, escaped):
    masked = json.loads(redact(json.dumps(arguments, ensure_ascii=escaped)))
    assert list(masked) == list(arguments)
    assert not any(secret in str(each) for each in masked.values() for secret in (VALUE, AWKWARD, "48151623"))


def test_json_escapes_hide_nothing_and_a_secret_that_is_json_leaves_json():
    escaped = "".join(f"\\u{ord(each):04x}" for each in VALUE)
    assert redact(f'{{"a": "x {escaped}"}}') == '{"a": "x [redacted:LONG]"}'
    document = json.dumps({"user": "robot", "pin": 1234})
    assert json.loads(Redactor({document: "DOC"})(f'{{"a": {document}}}')) == {
        "a": {"[redacted:DOC]": "[redacted:DOC]"}
    }


@pytest.mark.parametrize(
    "unit",
    ["key=", "token:", "sk-", "ask-", "eyJ", "://a:", "authorization:", pem()[0], pem()[-1], "[", VALUE[:15], "…"],
)
def test_repetitive_input_comes_through(unit):
    """Anything quadratic would run into the suite's time-out."""
    assert redact(unit * (300_000 // len(unit)) + f" @ {VALUE}").endswith(" @ [redacted:LONG]")
