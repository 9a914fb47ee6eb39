import json

import pytest

from footfall.formats import Audit, discover, read
from footfall.model import secrets
from footfall.model.secrets import MASK, mask

# Put together here, so that this file holds nothing that a scanner would take for a real key.
RANDOM = "a1B2c3D4e5F6g7H8i9J0" * 2
PEM_LINES = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2] * 3)
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
KEYS = [
    *(prefix + RANDOM for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-")),
    *(prefix + RANDOM for prefix in ("AIza", "ya29.", "hf_", "npm_", "xai-", "pypi-AgE")),
    "AKIA" + "ABCD2345" * 2,
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("text", ["{}", "use {} now", "a\\n{}\\n", "\x1b[32m{}\x1b[0m", "k%3D{}&", "task-list-{}"])
def test_keys_are_known_by_their_shape(key, text):
    assert mask(text.format(key)) == text.format(MASK)


@pytest.mark.parametrize(
    "case",
    [
        "psql postgres://app:«hunter2»@db:5432/shop",
        "redis://:«p@ss»@cache",
        "curl -H 'Authorization: «Bearer abc123def456»' localhost",
        "curl -H 'Authorization: «Basic dXNlcjpwYXNz»' localhost",
        '{"Authorization": "«Token 9944b09199c62bcf»", "Accept": "*/*"}',
        "sent Bearer «abc123def456» to it",
        "Cookie: «sid=abc; theme=dark»\nHost: x",
        "curl -u admin:«letmein» localhost",
        "PASSWORD=«letmein» ./run",
        "export DB_PASSWORD='«correct horse»'",
        "PGPASSWORD=«my.pass(1» psql",
        "AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+bPxRf»\nREGION=eu",
        "bot_token: «letmein»",
        "MAPS_KEY=«8f3a9c1b22d4»",
        "GITHUB_TOKEN=«0123456789abcdef»",
        '{"api_key": "«abc»", "model": "m"}',
        '{"password": "«a \\" b»"}',
        '{"password": "«(x9»"}',
        '{\\"client_secret\\": \\"«s3 cret»\\", \\"a\\": 1}',
        "{'apiKey': '«plain»'}",
        'os.environ["SERVICE_API_KEY"] = "«plain»"',
        "db:\n  password: «letmein»\n  host: x",
        "Server=db;Password=«a;b!c»;User=sa",
        "https://x.test/?access_token=«abcd1234»&page=2",
        "mysql --password «letmein» shop",
        '["mysql", "--password", "«letmein»", "shop"]',
        '[{"name":"DB_PASSWORD","value":"«letmein»"},{"name":"HOST","value":"db"}]',
        '{\\"name\\": \\"Authorization\\", \\"value\\": \\"«abc123def456»\\"}',
        "env:\n  - name: DB_PASSWORD\n    value: «letmein»\n  - name: HOST\n    value: db",
        "tool --api-key=«letmein» run",
        'secret = connect(password="«letmein»")',
        'token: "log in with password=«letmein» first"',
        'password = "«never closed»',
        f"password=«{'x1' * 500}» next",
        f"{BEGIN}«\n{PEM_LINES}\n»{END}\nafter",
        f"{BEGIN}«\n     2\t{PEM_LINES}»",
        f"«{PEM_LINES}\nAb==\n»{END}",
    ],
)
def test_credentials_are_known_by_where_they_stand(case):
    before, secret, after = case.replace("»", "«").split("«")
    assert mask(before + secret + after) == before + MASK + after
    assert mask(before + MASK + after) == before + MASK + after


def test_a_long_text_is_masked_as_its_parts_are():
    lines = [*KEYS, "İİ é DB_PASSWORD=letmein", "curl -u admin:letmein", '"--password", "letmein"', "nothing here"]
    masked = mask("\n".join(lines * 100))
    assert masked == "\n".join(list(map(mask, lines)) * 100)
    assert masked.count(MASK) == (len(lines) - 1) * 100


def test_no_cue_hides_that_of_another_rule():
    rules = secrets._RULES
    assert [(a, b) for a in rules for b in rules if a.startswith(b) and rules[a] is not rules[b]] == []


@pytest.mark.parametrize(
    "text",
    [
        "def login(user, password: str, api_key: str | None = None):",
        "client = Client(api_key=api_key, password=settings.password)",
        "token = lexer.next_token()",
        "password = getpass()",
        "if password == other:",
        'API_KEY=$OTHER_KEY SECRET="${SECRET}" PASSWORD=<your password> DB_PASSWORD=',
        '{"token": "identifier", "max_tokens": 4096, "api_key": null, "password": "***"}',
        "Enter the password for this account",
        "Password: at least eight characters",
        "PWD=/home/me/shop docker run -u 1000:1000 app",
        "--- PASS: TestLogin (0.01s)\nPASS: test_login\nPASS=12 FAIL=0",
        "a task-queue-with-a-rather-long-name-2 and sk-learn-is-not-a-credential",
        "http://localhost:8080/a@b and postgres://app:${PASSWORD}@db",
        "Basic configuration of Bearer authentication",
        "commit 3f6e00a1b2c3d4e5f60718293a4b5c6d7e8f9012 of 11111111-1111-4111-8111-111111111111",
        f'if line == "{BEGIN}": pass',
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert mask(text) == text


def test_a_structure_is_masked_by_its_keys_too():
    value = {"env": {"DB_PASSWORD": 123456}, "argv": ["x", "--token", "abcd12345", "y"], KEYS[0]: 1, KEYS[1]: True}
    before = json.dumps(value)
    assert mask(value) == {
        "env": {"DB_PASSWORD": MASK},
        "argv": ["x", "--token", MASK, "y"],
        MASK: 1,
        f"{MASK}#3": True,
    }
    assert json.dumps(value) == before
    assert mask("letmein", name="password") == MASK


def test_a_cut_text_loses_the_word_that_may_be_part_of_a_credential():
    assert mask("psql postgres://app:hunte", cut=True) == "psql "


def test_what_is_too_deep_to_check_is_masked():
    value = KEYS[0]
    for _ in range(5000):
        value = [value]
    assert RANDOM not in json.dumps(mask(value))


@pytest.mark.parametrize("unit", ["-eyJ", "task-", "token=", "token:", 'token="', "://a:", "cookie: ", END, "\\", " "])
def test_repetitive_text_is_got_through(unit):
    """Each of these takes many minutes if a pattern scans the rest of the text from each repeat."""
    assert mask("token=" + unit * (200_000 // len(unit)) + "\n" + KEYS[0]).endswith(MASK)


def test_real_logs_are_seldom_touched(corpus):
    sources = discover([corpus / "codex"])
    values = [value for source in sources for span in read(source, Audit()) for value in span.attributes.values()]
    assert len(values) > 1000
    assert sum(mask(value) != value for value in values) < len(values) / 500


def test_a_value_is_judged_by_the_name_that_it_is_paired_with():
    pairs = [{"name": "DB_PASSWORD", "value": "letmein"}, {"name": "HOST", "value": "db"}]
    assert [pair["value"] for pair in mask(pairs)] == [MASK, "db"]
