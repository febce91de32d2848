import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.secrets import mask
from debriefd.core.text import clip, clip_input, clip_prose, full_length, one_line
from debriefd.sources.tools import absolute

BODY = "Zq81LmXv0Tt5RrEe77WwZq81LmXv0Tt5RrEe"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"key sk-ant-api03-{BODY}.", "key {REDACTED-sk-}."),
        (f"line\\nghp_{BODY}", "line\\n{REDACTED-ghp_}"),
        (f"xoxb-12-{BODY}", "{REDACTED-xoxb-}"),
        (f"?key=AIza{BODY}", "?key={REDACTED-AIza}"),
        (f"Authorization: Bearer {BODY}", "Authorization: {REDACTED-Bearer}"),
        ("id AKIA" + "ABCD1234" * 2, "id {REDACTED-AKIA}"),
        (f"github_pat_{BODY}", "{REDACTED-github_pat_}"),
        (f"sk_live_{BODY}", "{REDACTED-sk_live_}"),
        (f"eyJ{BODY}.{BODY}.{BODY}", "{REDACTED-jwt}"),
        ("postgres://app:hunter2@db/shop", "postgres://app:{REDACTED}@db/shop"),
        (f"export MY_API_KEY='{BODY}'", "export MY_API_KEY='{REDACTED}'"),
        (f'{{"access_token": "{BODY}"}}', '{"access_token": "{REDACTED}"}'),
        ("PGPASSWORD=swordfish psql", "PGPASSWORD={REDACTED} psql"),
        (
            f"a -----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY----- b",
            "a {REDACTED-private-key} b",
        ),
    ],
)
def test_secrets_are_masked(text, masked):
    assert mask(text) == mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "the task-list-for-today and disk-usage-report",
        "uses Bearer authentication with a Bearer token.",
        "token = get_token_v2(user); max_tokens: 40960000",
        "http://localhost:8080/a@b and git@example.com:a/b",
        "PASSWORD=$DB_PASSWORD",
        "--- PASS: TestCart2 (0.00s)\nPWD=/srv/shop2 OLDPWD=/srv bypass=abc12345",
        "password: string;\nlogin(password=password, token=self.token, key=cache_key_v2)",
        'getpass("Password: ") + suffix("x"); {"password": "Enter your password"}',
        "the --password flag, --token <token> and --api-key $KEY; the key is base64 encoded",
        "cache_key = '9f86d081884c7d659a2feaa0c55ad015'; tokenizer = 'bert-base-2'; author: jane1990x",
        "API_KEY=${API_KEY:-} TOKEN=$(cat f) SECRET={{ vault.a1 }} KEY_FILE=/etc/ssl/k1.pem",
        "mysql -u root -p shop; mkdir -p a1; docker run -p 80:80 -u 1000:1000 mongo",
        "http://localhost:5173/@vite/client file://C:/a/@types \x1b[32mok\x1b[0m",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


PLACES = [
    *(
        f"{name}=@"
        for name in ("DB_PASS", "MYSQL_PWD", "SECRET_KEY_BASE", "ENCRYPTION_KEY", "AZURE_OPENAI_KEY")
    ),
    *("OPENAI_API_KEY_2=@", "TOKEN_GITHUB=@", "//npm.test/:_authToken=@", "ENV API_KEY @", "KEY ?= @"),
    *("docker login --password @ x", "vercel --token @", "tool --api-key='@' go", "mysql -uroot -p@ shop"),
    *("curl -su admin:@ x.test", "curl -X POST \\\n  --user 'me:@'", "sshpass -p '@' ssh", "redis-cli -a @"),
    *("docker login -u me -p @", "aws configure set aws_secret_access_key @", "login me password @"),
    *("Authorization: token @", '"Authorization": "Basic @"', "authorization: @", "X-Goog-Key: @"),
    *("aws_secret_access_key     = @", "client_secret: @", "password: `@`", "**Password:** @"),
    *('API_KEY: str = "@"', 'os.environ["API_KEY"] = "@"', 'apiKey := "@"', "'secret' => '@',"),
    *('var token string = "@"', 'const KEY: &str = "@";', 'setApiKey("@")', "getenv('DB_PASSWORD', '@')"),
    *('{\\"token\\": \\"@\\"}', "<password>@</password>", "- name: API_TOKEN\n  value: @"),
    *("Server=db;Password=@;Pooling=true", "https://x.test/?key=@&q=1", "İİİ token=@", "my password is @"),
]


@pytest.mark.parametrize("place", PLACES)
def test_a_credential_is_known_by_its_place_and_the_rest_is_kept(place):
    masked = place.replace("@", "{REDACTED}")
    assert mask(place.replace("@", BODY)) == mask(masked) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"\x1b[32mghp_{BODY}\x1b[0m", "{REDACTED-ghp_}"),
        (f"\x1b[01;31m\x1b[Ksk-ant\x1b[m\x1b[K-api03-{BODY}", "{REDACTED-sk-}"),
        (f"\x1b[1mTOKEN\x1b[m={BODY}", "TOKEN={REDACTED}"),
        ("postgres://app:ab/c@d@db/shop?to=a@b", "postgres://app:{REDACTED}@db/shop?to=a@b"),
        (f"https://{BODY}@git.test/a", "https://{REDACTED}@git.test/a"),
        ("SECRET_KEY=k9$x!(a&b#c DEBUG=1", "SECRET_KEY={REDACTED} DEBUG=1"),
        ('"password": "Tr0ub4dor&3 \\" x", "a": 1', '"password": "{REDACTED}", "a": 1'),
        ("passphrase = 'correct horse battery'", "passphrase = '{REDACTED}'"),
        ("POSTGRES_PASSWORD: swordfish\nports:", "POSTGRES_PASSWORD: {REDACTED}\nports:"),
        (f"-H 'Cookie: sid={BODY}; a=b' x", "-H 'Cookie: {REDACTED}' x"),
        (f"token={BODY * 50} next", "token={REDACTED} next"),
        (f"token=/{BODY}", "token={REDACTED}"),
        ("TOKEN_GITHUB=" + "9f86d081" * 4, "TOKEN_GITHUB={REDACTED}"),
        (
            "PASSWORD=mypassword <password>abcd</password>",
            "PASSWORD={REDACTED} <password>{REDACTED}</password>",
        ),
        ("AUTHORIZATION: basic YWRtaWdYWRtaW", "AUTHORIZATION: basic {REDACTED}"),
        # As the first release stored them.
        ('"password": "{REDACTED}&3xyz"', '"password": "{REDACTED}"'),
        ("postgres://app:{REDACTED}@rest@db/shop", "postgres://app:{REDACTED}@db/shop"),
    ],
)
def test_colour_and_odd_characters_hide_nothing(text, masked):
    assert mask(text) == mask(masked) == masked


@given(st.integers(0, 900), st.integers(10, 300), st.integers(0, 12))
def test_no_cut_shows_part_of_a_secret(before, limit, repeats):
    text = f"sk-{BODY * 3} " * repeats + " " * before + f"ghp_{BODY}" + " x" * 400
    for cut in (clip, clip_prose):
        assert "Zq8" not in cut(text, limit)
        assert full_length(cut(text, limit)) == len(text)


def test_fields_named_for_secrets_and_paths_that_hold_them():
    assert clip_input({"auth": {"password": "swordfish"}}, 80) == {"auth": {"password": "{REDACTED}"}}
    assert "hunter2" not in absolute("x://app:hunter2@db", "/srv")


def test_one_line_drops_control_characters_and_keeps_joined_emoji():
    assert one_line("a\n\x1b[2Jb\u202e 👨\u200d🔧", 80) == "a \ufffd[2Jb\ufffd 👨\u200d🔧"


@pytest.mark.parametrize(
    "place",
    [
        *("smtp://me@example.com:§@smtp.example.com:587", 'const STRIPE_API_KEY =\n  "§";'),
        *('setApiKey(\n  "§"\n)', 'token = (\n  12→    "§"\n)', "password: >-\n  §\nuser: me"),
        *("echo § | docker login -u me --password-stdin", "printf '%s' '§' | gh auth login --with-token"),
        *("docker login --password-stdin <<< '§'", "tool --password \\\n  § go", "my api key is § ok"),
        *(
            "password：§",
            "密码：§，然后登录",
            "密码是§。",
            "パスワード：　「§」です",
            "API_KEY=§を設定して",
            "비밀번호는 §입니다",
        ),
        *(
            "Пароль: §",
            "Uid=me;Pwd=§;",
            "账号me，密码§",
            "IDENTIFIED BY '§'",
            "secret = env.A || '§'",
            "Kennwort: §",
            "contraseña = “§”",
            "mysql -p§で接続",
            "Authorization: token §を付けて",
        ),
    ],
)
def test_wrapped_piped_and_translated_credentials(place):
    masked = place.replace("§", "{REDACTED}")
    assert mask(place.replace("§", "Fullw1dthPw9")) == mask(masked) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"キーはsk-{BODY}を使ってください", "キーは{REDACTED-sk-}を使ってください"),
        (f"用ghp_{BODY}推送", "用{REDACTED-ghp_}推送"),
        (f"ヘッダーはBearer {BODY}です", "ヘッダーは{REDACTED-Bearer}です"),
        (f"Cookie: theme=dark; sessionid={BODY}", "Cookie: {REDACTED}"),
        (f'{{"cookie": "a=b; sid={BODY}"}}', '{"cookie": "{REDACTED}"}'),
        (f"DB_PASSWORD='${BODY}'", "DB_PASSWORD='{REDACTED}'"),
        ('DB_PASSWORD="(hunter2" PASSWORD=")hunter2"', 'DB_PASSWORD="{REDACTED}" PASSWORD="{REDACTED}"'),
        ("PASSWORD=a1<b2|c3)-d4&&make", "PASSWORD={REDACTED}&&make"),
        ("PASSWORD=秘密のことば", "PASSWORD={REDACTED}"),
        ('API_KEY=swordfish apiKey: "swordfish"', 'API_KEY={REDACTED} apiKey: "{REDACTED}"'),
        ("token: xKqpLmZa, next", "token: {REDACTED}, next"),
    ],
)
def test_all_of_a_credential_is_masked_and_no_more(text, masked):
    assert mask(text) == mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        'PASSWORD=\'$DB_PASSWORD\' TOKEN="$myToken" password: "(hidden)" API_KEY=your-key SECRET_KEY=abc...',
        'apiKey: "OPENAI_API_KEY", api_key=settings_value, _csrf_token: csrfToken, credentials: "include"',
        "[Token Exchange](https://a.test/rfc8693) Token::Ident(&code[1..end]) pass `protocol.V0`",
        'token: Option<String>, "@shop/api-key": "0.1.0", token = "identifier", API_KEY=os.environ["A"]',
        'echo "$TOKEN" | docker login --password-stdin; Cookie: theme=dark; ssh://git@host:22/a@b',
        '密码：不能为空。パスワードは8文字以上です。密码是password吗 password: "请输入密码"',
    ],
)
def test_references_and_placeholders_are_left_alone(text):
    assert mask(text) == text


def test_a_quoted_first_line_of_a_key_does_not_hide_the_rest_of_a_reply():
    opening, prose = "-----BEGIN PRIVATE KEY-----", "If it starts so, it is the right file. " * 20
    assert mask(f"`{opening}` {prose}") == f"`{opening}` {prose}"
    assert mask(f"{opening}\n" + f"{BODY}\n" * 20) == "{REDACTED-private-key}"
