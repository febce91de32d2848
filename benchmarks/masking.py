"""How much of real transcripts the mask hides, and what it costs.

python benchmarks/masking.py FOLDER [--sample 60] [--seed 1]

It masks every string in every .jsonl file below FOLDER, and every .py file outside site-packages.
The sample is of distinct masked lines, and shows what was masked: do not publish it.
"""

import argparse
import random
import string
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from debriefd.core.secrets import mask

REPEATED = (
    *("eyJhbGciOi-", "-----BEGIN PRIVATE KEY ", "PRIVATE KEY -----BEGIN ", "SG.aaaaaaaaaaaaaaaa-", "Bearer "),
    *("key", "key=", "key: ", 'key="\\', "key=a,", "password=$", "pass_", "key     ", "token=a.", "key=/"),
    *("://a:", "://a:b@", "curl ", "curl -u ", "mysql -p-", "Authorization:", "Cookie: a", "\x1b[1;"),
    *(
        "echo a | --password-stdin ",
        "sudo -S <<<",
        "ookie:a=b;",
        "://a@b:",
        "密码：",
        "密码：「",
        "key=(\n 1",
    ),
    "token=a" + ".A_B" * 45 + "!! ",
)
# Ways in which tools and people give a credential. Tuning the mask on them spoils the measure.
PLACES = (
    *("spring.datasource.password=§", "ARG NPM_TOKEN=§", '$env:OPENAI_API_KEY = "§"', "setx API_KEY §"),
    *("fly secrets set JWT_SECRET=§", "docker run -e MYSQL_ROOT_PASSWORD=§ mysql", "-var 'db_password=§'"),
    *("./gradlew -PsigningKey=§", "x-auth-token: §", "@password = '§'", "'pass' => '§',", "token <- '§'"),
    *('private static final String API_KEY = "§";', 'headers.put("X-Api-Key", "§");', "api-key = §"),
    *("smbclient -U me%§ //host/c", "htpasswd -b users me §", "zip -P § a.zip a", "ldapsearch -w § -x"),
    *('ftp.login("me", "§")', "amqp://guest:§@queue/", "jdbc:mysql://db/a?user=me&password=§", "Pwd=§;"),
    *("npm config set _authToken §", "vault login token=§", '{"refreshToken":"§"}', "<ApiKey>§</ApiKey>"),
    *('<input name="password" value="§">', "Temporary password for me: §", "use § as the password"),
    *("账号admin，密码§", "新しいパスワードは「§」です", "访问令牌：§", "API 키: §", "мой токен: §"),
    *("Senha do banco: §", "Wachtwoord = §", "Hasło: §", "Parola: §", "clave secreta: §"),
)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def texts(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*.py")):
        if "site-packages" not in path.relative_to(folder).parts:
            yield path.read_text(encoding="utf-8", errors="replace")
    for path in sorted(folder.rglob("*.jsonl")):
        with path.open("rb") as file:
            for line in file:
                with suppress(orjson.JSONDecodeError):
                    yield from strings(orjson.loads(line))


def slowest_repetition() -> str:
    """Ten times the text should take ten times as long, whichever cue it is made of."""

    def cost(text: str) -> float:
        start = time.process_time()
        mask(text)
        return time.process_time() - start

    costs = {
        unit: [cost(f"{unit * (size // len(unit))} @-_:/") for size in (20_000, 200_000)] for unit in REPEATED
    }
    unit = max(costs, key=lambda unit: costs[unit][1])
    return (
        f"slowest repetition, {unit!r}: {costs[unit][0]:.3f} s for 20 kB, {costs[unit][1]:.3f} s for 200 kB"
    )


def misses(seed: int, length: int) -> float:
    """The share of random values of which five characters in a row are left in clear."""
    draw, missed = random.Random(seed), 0
    for place in PLACES * 100:
        value = "".join(draw.choices(string.ascii_letters + string.digits, k=length))
        masked = mask(place.replace("§", value))
        missed += any(value[at : at + 5] in masked for at in range(length - 4))
    return missed / len(PLACES) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lines = characters = hidden = 0
    seconds, changed = 0.0, set[tuple[str, str]]()
    for text in set(texts(options.folder)):
        start = time.process_time()
        masked = mask(text)
        seconds += time.process_time() - start
        lines, characters = lines + text.count("\n") + 1, characters + len(text)
        if masked != text:
            kept = set(masked.split("\n"))
            lost = [line for line in text.split("\n") if line not in kept]
            hidden += len(lost)
            changed |= {(line, mask(line)) for line in lost}
    print(f"{hidden:,} of {lines:,} lines changed ({hidden / lines:.3%}), {len(changed):,} of them distinct")
    print(f"{characters / seconds / 1e6:.0f} million characters per CPU second")
    print(slowest_repetition())
    shares = (f"{misses(options.seed, length):.1%} of {length} characters" for length in (8, 12, 32))
    print(f"random values missed in {len(PLACES)} places: {', '.join(shares)}")
    for line, masked in random.Random(options.seed).sample(
        sorted(changed), min(options.sample, len(changed))
    ):
        at = next((n for n, (a, b) in enumerate(zip(line, masked, strict=False)) if a != b), 0)
        print(ascii(f"{line[max(0, at - 50) : at]}>>>{line[at : at + 50]}"))


if __name__ == "__main__":
    main()
