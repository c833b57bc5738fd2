"""Database URLs as text, and the secrets in them. This loads no database library."""

import re
from urllib.parse import unquote, unquote_plus

URL = re.compile(r"[A-Za-z][\w+]+://")
# Up to the last `@`, so that a password is hidden even in a URL that is mistyped, or that does not escape it.
PASSWORD = re.compile(r"^(?!sqlite)([A-Za-z][\w+]+:/+[^:/]*):(.*)(?=@)", re.DOTALL)
# `odbc_connect`, `conninfo` and `dsn` hold whole connection strings.
SECRET_PARAMETER = re.compile(
    r"(?<=[?&])[^=&]*(?:pass(?!file)|pwd|secret|token|credential|(?:api|access|private)_?key|odbc_connect|conninfo|dsn)"
    r"[^=&]*=([^&]*)&?",
    re.IGNORECASE,
)


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(URL.match(text))


def without_password(text: str) -> str:
    """A URL as it may be shown and stored. Any other text stays."""
    return PASSWORD.sub(r"\1", SECRET_PARAMETER.sub("", text).rstrip("?&") if is_url(text) else text)


def redacted(message: str, url: str) -> str:
    """The message without any secret of the URL."""
    secrets = [*(found[2] for found in PASSWORD.finditer(url)), *SECRET_PARAMETER.findall(url)]
    spellings = {spell(secret) for secret in secrets if secret for spell in (str, unquote, unquote_plus)}
    for secret in sorted(spellings, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
