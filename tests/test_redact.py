# ruff: noqa: SIM905 (long word lists read better as text)
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import LONG

from memlode.text.redact import redact, redact_value


def body(length):
    return ("a1B2c3D4e5" * 20)[:length]


GITHUB = "ghp" + "_" + body(36)
TOKENS = [
    ("memlode-key", "mem" + "_" + body(20) + "-_" + body(21)),
    ("github-token", GITHUB),
    ("github-token", "github" + "_pat_" + body(22) + "_" + body(59)),
    ("gitlab-token", "glpat" + "-" + body(20)),
    ("aws-key-id", "AK" + "IA" + body(16).upper()),
    ("anthropic-key", "sk-" + "ant-api03-" + body(90)),
    ("openai-key", "sk-" + body(48)),
    ("openai-key", "sk-" + "proj-" + body(60) + "_" + body(60)),
    ("slack-token", "xox" + "b-1234567890-" + body(24)),
    ("slack-webhook", "https://hooks." + "slack.com/services/T0123ABCD/B0123ABCD/" + body(24)),
    ("stripe-key", "sk_" + "live_" + body(24)),
    ("google-key", "AI" + "za" + body(35)),
    ("huggingface-token", "hf" + "_" + body(34)),
    ("npm-token", "npm" + "_" + body(36)),
    ("pypi-token", "pypi" + "-Ag" + body(80)),
    ("sendgrid-key", "SG" + "." + body(22) + "." + body(43)),
    ("telegram-token", "123456789" + ":AA" + body(33)),
    ("jwt", "ey" + "J" + body(17) + ".ey" + "J" + body(30) + "." + body(43)),
]
BEGIN, END = ("-----" + word + " RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY = f"{BEGIN}\n{body(64)}\n{body(60)}+/ab\nab==\n{END}"


@pytest.mark.parametrize(("kind", "token"), TOKENS)
@pytest.mark.parametrize("frame", ["{}", "Use {}.", 'token="{}"', "line\\n{}", "密钥是{}。", "?a%3D{}&b"])
def test_tokens(kind, token, frame):
    assert redact(frame.format(token)) == (frame.format(f"[REDACTED:{kind}]"), (kind,))


@pytest.mark.parametrize(
    ("frame", "secret", "kind"),
    [
        ("password={}", "swordfish", "password"),
        ("DB_PASS={}\nDB_USER=me", "s3cr&t!", "password"),
        ("db:\n  password: {}\n", "swordfish", "password"),
        ('{{"password": "{}", "a": 1}}', "correct horse battery staple", "password"),
        ('{{\\"password\\": \\"{}\\"}}', "hunter2", "password"),
        ("config['password'] = '{}'", "it\\'s mine", "password"),
        ("Server=db;Pwd={};Port=1", "hunter2", "password"),
        ("my password is {}", "hunter2!", "password"),
        ("The password for the staging db is {}, keep it.", "Tr0ub4dor&3", "password"),
        ("I changed my password to “{}”", "hunter2", "password"),
        ("我的密码是{}。", "hunter2", "password"),
        ("login --password {} --quiet", "hunter2", "password"),
        ("mysql -u root -p{} shop", "hunter2", "password"),
        ("mysqldump -h db -p'{}' shop", "hunter2", "password"),
        ("sshpass -p {} ssh db", "hunter2", "password"),
        ("docker login -u me -p {}", "hunter2", "password"),
        ("curl -u me:{} localhost", "hunter2", "password"),
        ("postgres://me:{}@localhost/db", "p@ss:w0rd", "password"),
        ("redis://:{}@localhost", "swordfish", "password"),
        ('API_KEY: "{}"', body(16), "secret"),
        ("/x?token=none&access_token={}&b=1", body(32), "secret"),
        ("my api key is {}.", body(32), "secret"),
        ("aws_secret_access_key = {}", body(38) + "/+", "aws-secret"),
        ("Authorization: Bearer {}", body(24), "authorization"),
        ('{{"Authorization": "Basic {}"}}', "bWU6" + "aHVudGVyMg==", "authorization"),
        ("GET /\r\nCookie: theme=dark; session={}; lang=en-GB\r\nHost: a", body(24), "cookie"),
        ("Cookie: app={}", "123e4567-e89b-12d3-a456-426614174000", "cookie"),
        ("cookie: sid={}", "swordfish", "cookie"),
        ('Cookie: prefs={{"a":1}}; consent=a,b; x="{}"', body(16), "cookie"),
        (
            "< Set-Cookie: id={}; Expires=Wed, 21-Oct-2026 07:28:00 GMT; Domain=eu1.shop.test",
            body(9),
            "cookie",
        ),
        ("Set-Cookie: a=1; Path=/v2/checkout, __Host-app={}; Secure", "s%3A" + body(9) + "/+==", "cookie"),
        ("curl -H 'Cookie: app={}' -d 'a=1; order=12345abcde'", body(24), "cookie"),
        ("curl -s localhost -b 'a=1; app={}'", body(24), "cookie"),
        ("wget --cookie app={} localhost", body(24), "cookie"),
        ('{{"set-cookie": ["a=1; Path=/", "app={}; HttpOnly"]}}', body(24), "cookie"),
        ('{{\\"Cookie\\": \\"app={}\\"}}', body(24), "cookie"),
        ('{{"name": "Cookie", "value": "app={}"}}', body(24), "cookie"),
        ("res.setHeader('Set-Cookie', 'app={}')", body(24), "cookie"),
        ('document.cookie = "app={}; path=/"', body(24), "cookie"),
        ("Send `Cookie: session={}`.", body(24), "cookie"),
        ("get(url, cookies={{'theme': 'dark', 'app': '{}'}})", body(24), "cookie"),
        ('"cookies": [{{"name": "a", "value": "1"}},\n{{"name": "b", "value": "{}"}}]', body(24), "cookie"),
        ("My session cookie is {}.", body(24), "cookie"),
        ("/cart;jsessionid={}", body(32), "cookie"),
        (".shop.test\tTRUE\t/\tFALSE\t1790000000\tapp\t{}\n", body(24), "cookie"),
    ],
)
def test_credentials_known_by_their_surroundings(frame, secret, kind):
    assert redact(frame.format(secret)) == (frame.format(f"[REDACTED:{kind}]"), (kind,))


@pytest.mark.parametrize(
    "key",
    [
        KEY,
        KEY.replace("\n", "\r\n"),
        KEY.replace("\n", " "),
        json.dumps(KEY)[1:-1],
        KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n", 1),
        f"{BEGIN}\n{body(64)}\n{body(30)}",
    ],
)
def test_private_keys_go_and_their_lines_stay(key):
    breaks = "".join(c for c in key if c in "\r\n")
    assert redact(f"See {key}\nKeep this.") == (
        f"See [REDACTED:private-key]{breaks}\nKeep this.",
        ("private-key",),
    )


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
        "the password is stored in Vault",
        "the password is SHA-256 hashed",
        "The secret is patience. The key is practice.",
        "password = get_password()",
        "password = settings.db.password2",
        "connect(password=password, token=auth_token2)",
        "token: str",
        "mysql -u root -p shop; mysql -u root -p$DB_PASSWORD; docker run --name mysql -p3306:3306 mysql",
        "find /var/lib/mysql -print",
        "docker login && docker run -p 80:80 web",
        "ask(prompt='Password: ', stream=None)",
        "authorization = base64.decodebytes(header)",
        "[REDACTED:authorization],abc123def456",
        "password: str = None",
        "password: required",
        'api_key=os.environ["X"]',
        'input("Password: ") + "abc"',
        "TOKEN=${TOKEN} PASSWORD=$DB_PASSWORD",
        'api_key="<your key>", password="********", token="YOUR_TOKEN_123"',
        "if password == other123:",
        "max_tokens=12345678 bypass=abc12345",
        "PWD=/home/me/src",
        "Authorization: Bearer $TOKEN",
        "postgres://user:password@localhost http://localhost:8080/@me",
        "ghp" + "_" + "x" * 36,
        "Cookie: the one with oats, 200g butter. My favourite cookie is snickerdoodle.",
        "Cookies: flour=250grams; butter=2sticks, oven=180C/350F",
        "The cookie is HMAC-SHA256-signed. Our cookie is __Host-session_v2",
        "cookie = src/auth/cookie_v2.py",
        "My favourite cookie is chocolate-chip-oatmeal-2024.",
        "Cookie: tz=Europe/Berlin. Later we saw the bug, commit=3fa4b9c2d1, ticket=PROJ-12345",
        '{"favorite_cookie": {"sku": "CK-100234", "baked": "2024-12-24T10:00"}}',
        "The Set-Cookie: header needs SameSite=Strict, and the session cookie is HttpOnly.",
        "Set-Cookie: session=; Max-Age=0; Expires=Thu, 01-Jan-1970 00:00:00 GMT",
        "Cookie: session=<id>; auth=$AUTH_COOKIE; sid={sid}; theme=dark",
        "cookie = request.cookies.get('session2024'); cookie: {sameSite: 'strict', name: 'session'}",
        'SESSION_COOKIE_NAME = "shop2_session"',
        '{"sessionId": "123e4567-e89b-12d3-a456-426614174000"}',
        "mem_allocate_the_shared_buffer_for_every_worker_thread",
        f"A key starts with {BEGIN} and goes on.",
    ],
)
def test_prose_code_and_placeholders_stay(text):
    assert redact(text) == (text, ())


def test_values_keep_their_shape():
    data = {"a": [(GITHUB, 1), None], "dbPassword": "swordfish", "api_key": [body(20)], "token": "noun"}
    assert redact_value(data) == (
        {
            "a": [("[REDACTED:github-token]", 1), None],
            "dbPassword": "[REDACTED:password]",
            "api_key": ["[REDACTED:secret]"],
            "token": "noun",
        },
        ("github-token", "password", "secret"),
    )
    assert data["dbPassword"] == "swordfish"


def test_a_header_in_data():
    assert redact_value({"Authorization": f"Bearer {body(12)}"})[1] == ("authorization",)


def test_cookies_in_data():
    def headers(secret):
        jars = [{"name": "app2024a", "value": secret}, {"theme": "dark", "app": secret}]
        return {"Cookie": f"a=1; b={secret}", "set-cookie": [f"b={secret}; Path=/"], "cookies": jars}

    assert redact_value(headers(body(20))) == (headers("[REDACTED:cookie]"), ("cookie",))
    assert redact_value({"session_cookie": body(20), "cookie": "oatmeal and raisin"})[0] == {
        "session_cookie": "[REDACTED:cookie]",
        "cookie": "oatmeal and raisin",
    }


def test_every_cookie_of_a_header_goes():
    header = "Cookie: " + "; ".join(f"c{n}={body(20)}" for n in range(200))
    assert redact(header)[0] == header.replace(body(20), "[REDACTED:cookie]")


def test_keys_never_merge():
    result, _ = redact_value({GITHUB: 1, GITHUB + "z": 2, "[REDACTED:github-token]": 3})
    assert list(result.values()) == [1, 2, 3]
    assert GITHUB not in json.dumps(result)


@pytest.mark.parametrize(
    "piece",
    ["password=", 'token="', "eyJ-", "sk-", "://a:", "a", BEGIN, BEGIN + " a", "bearer ", "password for "],
)
def test_repetition_hides_nothing(piece):
    assert GITHUB not in redact(piece * (100_000 // len(piece)) + " @ " + GITHUB)[0]


PIECES = [
    *(token for _, token in TOKENS[:6]),
    *"password token api_key secret hunter2 = : \" ' @ :// - , ; \\ ( ] authorization:".split(" "),
    *["cookie", "Cookie: ", "Cookie: a=", "; sid=", "cookies={'a': '", "{", "}"],
    *[" ", " is ", "\n", "\r", "\r\n", "\u2028", "bearer ", body(40), BEGIN, END, KEY],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
data = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=20_000 if LONG else 500)
@given(texts)
def test_redacting_is_idempotent_and_keeps_lines(text):
    clean, kinds = redact(text)
    assert redact(clean) == (clean, ())
    assert len(f"{clean}.".splitlines()) == len(f"{text}.".splitlines())
    assert bool(kinds) == (clean != text)


@given(texts, st.sampled_from(TOKENS), texts)
def test_no_surroundings_hide_a_token(before, token, after):
    copies = f"{before} {after}".count(token[1])  # one that is the tail of a longer word is no token
    assert redact(f"{before} {token[1]} {after}")[0].count(token[1]) <= copies


@given(data)
def test_redacting_data_is_idempotent(value):
    clean, _ = redact_value(value)
    assert redact_value(clean) == (clean, ())
