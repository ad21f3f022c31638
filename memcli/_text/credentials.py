"""Finding secrets in prose: keys by their vendors' forms, and passwords by the words before them.

No test of entropy is made, since in prose that takes a commit hash for a key. A pattern is
compiled only once a text needs it: all of them would make an `add` a tenth slower.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from memcli._text.secret_signs import names_a_secret

# By what it is called, how each starts, and the least that has to follow.
_VENDOR_KEYS = {
    "an age key": r"AGE-SECRET-KEY-1[A-Z\d]{58}",
    "an Airtable token": r"pat\w{14}\.[a-f\d]{64}",
    "an Atlassian token": r"ATATT3[\w=-]{100}",
    "a Databricks token": r"dapi[a-f\d]{32}",
    "a DigitalOcean token": r"do[opr]_v1_[a-f\d]{64}",
    "a Google OAuth secret": r"GOCSPX-[\w-]{28}",
    "a Mailgun key": r"key-[a-f\d]{32}",
    "a Postman key": r"PMAK-[a-f\d]{24}-[a-f\d]{34}",
    "a Shopify token": r"shp(?:at|ca|pa|ss)_[a-fA-F\d]{32}",
    "a Supabase token": r"sbp_[a-f\d]{40}",
    "a Twilio key": r"SK[a-f\d]{32}",
    "an AWS key": r"A(?:KIA|SIA|BIA|CCA|3T\w)[A-Z\d]{16}",
    "an Azure storage key": r"AccountKey=[\w+/]{86}",
    "a Discord token": r"[M-O][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
    "a GitHub token": r"gh[oprsu]_\w{36}",
    "a GitLab token": r"(?:gl(?:pat|dt|ft|rt|soat|cbt|imt|ptt|agent|oas)-|GR1348941)[\w-]{20}",
    "a JSON web token": r"eyJ[\w=-]+\.[\w=-]",
    "a Mailchimp key": r"[a-z\d]{32}-us\d",
    "an OpenAI key": r"sk-[\w-]{20,}T3BlbkFJ\w{20}",
    "a PyPI token": r"pypi-AgE[\w-]{80}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "a Slack token": r"xox[aboprs]-\d+-\w|https://hooks\.slack\.com/services/T\w+/B\w+/\w",
    "a Square secret": r"sq0csp-[\w-]{43}",
    "a Stripe key": r"[rs]k_live_\w{24}",
    "a Telegram token": r"\d{8,10}:[\w-]{35}",
}
# These starts also occur in ordinary names, so what follows has to look random.
_PREFIXED_KEY = (
    r"(?:sk-|[rs]k_(?:live|test)_|gh[pousr]_|github_pat_|hf_|npm_|gsk_|xai-|tvly-|pplx-|whsec_"
    r"|dckr_pat_|lin_api_|ntn_|secret_|r8_|nvapi-|pcsk_|lsv2_(?:pt|sk)_|sb_secret_|figd_|glsa_|glc_"
    r"|xapp-|hv[sb]\.|dp\.(?:pt|st|sa)\.|sntry[su]_|tskey-|AIza|ya29\.|LTAI|AKID)[\w-]{16,}"
)
_LONG_TOKEN = re.compile(r"[\w.:/+=-]{20,4096}", re.ASCII)
_TOKEN_START = re.compile(r"(?<![A-Za-z0-9])")
_TOKEN_REST = re.compile(r"(?:\.?[\w+/=-])*", re.ASCII)
_PRIVATE_KEY = (
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-*(?:\s*[\w-]+: .*\n)*"
    r"((?:(?:\s|\\n)*+(?=[a-z+/]*[A-Z0-9][a-z+/]*[A-Z0-9])[A-Za-z0-9+/=]{6,}+)+)"
)
_IN_URL = (
    r"://(?P<user>[^\s:/@]{0,64}):"
    # After an @ and a word that is no host, a slash is part of the password too.
    r"(?P<value>[^\s/@]{1,32}@[^\s/.:@]{0,32}/[^\s/@]{1,64}|[^\s/]{1,128})@[\w\[]"
)
_NAMED = (
    r"(?ai)(?:(?P<password>(?<!\b1)pass(?:word|wd|phrase|code)|[_;](?:pwd|pass)"
    r"|\b(?-i:PIN)(?: code)?|密[码碼]|口令|パスワード|비밀번호|passwort|contraseña|mot de passe"
    r"|[Пп]ароль|senha|wachtwoord|hasło)"
    r"|(?<!next)(?<!page)(?<!next_)(?<!page_)token"
    r"|secret|bearer|(?:api|access|secret|private|auth|licen[cs]e)[ _-]?key|_key"
    r"|[密金][钥鑰]|令牌)"
    r"(?:\*{1,2}|__|`)?"  # the end of Markdown around the name
    r"(?:(?P<whose> (?:for|of|to|on|at)(?: [^\s,;]{1,40}){1,4}?)??"
    r"(?P<verb> (?:is|was(?! (?:changed|reset) to))(?: now| set to)?:? | ?(?:[是为][:：]?|：) ?)"
    r"|[\"']? ?(?P<sign>[:=]) ?| (?:ist|lautet|est?|(?:was )?(?:changed|reset) to) |[は는은] ?"
    r"| |(?<=[^\0-\x7f]))(?:(?:\*\*|__) ?)?+"
    r"(?=(?:[\"'`“‘「](?! )(?P<quoted>[^\"'`”’」\n]{1,200})[\"'`”’」]|"
    r"(?P<bare>[!#-~À-ž]{1,4096})))"
)
# What stands where a secret would, and is none: a variable, a path, a blank, a date, a description.
_STAND_IN = (
    r"(?i)[$%][{(]?[A-Z_]+[})%]?|\$\{.*|[<{\[(].*|[~.]{0,2}/.*|\w+://.*|[\w.]+[(\[].*"
    r"|(?:\w+\.)+[a-z_]+"
    r"|(?-i:[A-Z]+(?:_[A-Z0-9]+)+)|.*(?:\*\*\*|xxxx|\.\.\.|…|••).*|(?:your|my|example)[_-][a-z_-]+"
    r"|(?:my|db_?)?(?:pass(?:word|wd)?|pwd?|secret|token)|0x[0-9a-f]{40}|1password\S*"
    r"|(?:sha|md|aes|rsa|argon|pbkdf|base|utf|oauth|[hre]s)-?\d+(?:id?)?(?:-\w+)*|\d+\+?-[a-z-]+"
    r"|\d{1,3}(?:-\d{1,3}|\+)?|[\w-]+-(?:protected|encrypted|enabled|based|derived|hashed)"
    r"|[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|edu|io|[a-z]{2})"
    r"|(?:19|20)\d\d[-/.]\d\d?(?:[-/.]\d\d?(?:T[\d:.Z+-]+)?)?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d"
)
# "The password is weak" gives none away. "The password is swordfish" does.
_DESCRIPTION = (
    r"(?i)[a-z]{1,4}|[a-z]{0,4}[À-ž].*"
    r"|[a-z-]*(?:ed|ing|ble|al|ive|ly|ory|ary|ous|ent|ant|less|ure|en|ate|ic|set|where)"
    r"|strong|short|empty|blank|wrong|(?:in)?(?:valid|correct)|(?:un)?(?:known|safe)|unique|random"
    r"|simple|complex|stale|false|string|plaintext|bcrypt|scrypt|default|there|theirs|alphanumeric"
)
# "The ticket for the password is SEC-1234". In India, a PIN code is a postal code.
_ABOUT_ONE = r"(?i)\b(?:(?:ticket|contact|policy|rule) (?:for|about)(?: \w+){0,2}|postal) $"
_UNITS = ("年", "位")
_PASSWORD = "a password"
_PLAIN_WORDS = r"(?:(?:[A-ZÀ-Þ]?[^\W\dA-Z_]+|[A-Z]+)(?:[-'’ /]|[!?]*$))++"
_CLAUSE_END = r"[.,;!)]*(?:$|\n| and | for |[^\0-\x7f])|[.,;!)]+ "


class Secret(NamedTuple):
    """A secret, and what kind it is."""

    kind: str
    value: str

    @property
    def is_one_by_its_form(self) -> bool:
        """A plain word after "the password is" may be the password, or only describe it."""
        return self.kind != _PASSWORD or not is_plain(self.value)


def is_plain(secret: str) -> bool:
    """Whether it is only words, which any other text may have with their ordinary meaning."""
    return bool(re.fullmatch(_PLAIN_WORDS, secret))


def secrets_in(text: str) -> list[Secret]:
    found: list[Secret] = []
    for secret in (*_private_keys(text), *_vendor_keys(text), *_in_urls(text), *_named(text)):
        if not any(earlier.value in secret.value for earlier in found[-50:]):
            found.append(secret)
    return found


def secrets_by_key(metadata: Mapping[str, Any]) -> Iterator[tuple[str, Secret]]:
    """Find values that only their key shows to be secrets, as in {"password": "hunter22"}."""
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from secrets_by_key(value)
        elif isinstance(value, list):
            yield from (found for item in value for found in secrets_by_key({key: item}))
        elif type(value) in (str, int) and names_a_secret(str(key)):
            found = secrets_in(f"{key}: {value}")
            yield from ((str(value), secret) for secret in found if secret.value in str(value))


def _private_keys(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" in text:
        for key in re.finditer(_PRIVATE_KEY, text):
            yield from (
                Secret("a private key", line) for line in key[1].replace("\\n", " ").split()
            )


def _vendor_keys(text: str) -> Iterator[Secret]:
    for token in _LONG_TOKEN.findall(text):
        # Hashes, UUIDs and paths are common, and not worth compiling the patterns for.
        if not re.search(r"[A-Z0-9]", token) or re.fullmatch(r"[0-9a-f.-]+", token):
            continue
        for kind, pattern in _vendor_patterns():
            for key in pattern.finditer(token):
                rest = _TOKEN_REST.match(token, key.end())
                value = key[0] + (rest[0] if rest else "")
                is_key = kind in _VENDOR_KEYS or _looks_random(value)
                if is_key and _TOKEN_START.match(token, key.start()) and not _is_blanked(value):
                    yield Secret(kind, value)


@cache
def _vendor_patterns() -> list[tuple[str, re.Pattern[str]]]:
    forms = {**_VENDOR_KEYS, "an API key": _PREFIXED_KEY}
    return [(kind, re.compile(form, re.ASCII)) for kind, form in forms.items()]


def _in_urls(text: str) -> Iterator[Secret]:
    if "://" in text:
        for url in re.finditer(_IN_URL, text):
            if url["value"] != url["user"] and not re.fullmatch(_STAND_IN, url["value"]):
                yield Secret("a password in a URL", url["value"])


def _named(text: str) -> Iterator[Secret]:
    if names_a_secret(text):
        for named in re.finditer(_NAMED, text.replace("\xa0", " ")):
            value = named["quoted"] or named["bare"].rstrip(".,;:)\"'`").removesuffix("**")
            is_secret = value and (
                _is_password(value, named) if named["password"] else _is_key(value)
            )
            if is_secret and not re.fullmatch(_STAND_IN, value):
                yield Secret(_PASSWORD if named["password"] else "a key or token", value)


def _is_key(value: str) -> bool:
    return len(value) >= 16 and " " not in value and _looks_random(value)


def _is_password(value: str, named: re.Match[str]) -> bool:
    text, start, end = named.string, named.start(), named.end() + len(value)
    has_a_unit = value.isdigit() and text.startswith(_UNITS, end)
    if has_a_unit or re.search(_ABOUT_ONE, text[max(0, start - 40) : start]):
        return False
    if not (named["verb"] or named["sign"]):  # "logs in with password hunter22"
        is_mixed = re.search("[A-Za-z]", value) and re.search(r"\d", value)
        return bool(len(value) >= 6 and (is_mixed or value.isdigit()))
    if re.search(r"[\d@#$%^&*+=]|[!?].|[a-z][A-Z]", value):
        return len(value) >= 4
    if re.fullmatch(_DESCRIPTION, value.rstrip("!?")):
        return False
    ends_clause = re.compile(_CLAUSE_END).match(named.string, named.end() + len(value))
    return bool(named["quoted"] or ends_clause)


def _looks_random(value: str) -> bool:
    """Whether it has a long stretch that is no word: "sk-learn-pipeline-v2" has none."""
    return any(
        re.search(r"\d[A-Za-z]|[A-Za-z]\d{4}", run) or len(re.findall("[a-z][A-Z]", run)) >= 5
        for run in re.findall("[A-Za-z0-9+/]{8,}", value)
    )


def _is_blanked(value: str) -> bool:
    return bool(re.search("x{12}|X{12}", value))
