"""Settings, read from `KINEMAP_*` environment variables. docs/deployment.md lists them."""

import json
import os
import re
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from kinemap.core import home as homes
from kinemap.core.errors import InvalidInput


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KINEMAP_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".kinemap")
    server: str | None = None
    cluster: str | None = None

    database_url: SecretStr | None = None
    database_password: SecretStr | None = None
    s3_url: str | None = Field(default=None, pattern=r"^s3://[^/]+")
    s3_endpoint: str | None = None
    s3_region: str | None = None
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None

    token: SecretStr | None = None
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_authority: Path | None = None

    job_slots: PositiveInt = 2
    job_seconds: PositiveFloat = 6 * 3600
    job_memory_mb: PositiveInt = 16 * 1024
    worker_timeout_seconds: PositiveFloat = 10
    drain_seconds: PositiveFloat = 25
    store_timeout_seconds: PositiveFloat = 15
    export_slots: PositiveInt = 2
    cache_mb: PositiveInt = 2048

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        try:
            return home.expanduser().resolve()
        except RuntimeError:
            raise ValueError(f"cannot resolve {home}; give a full path") from None

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Reads the environment, then any file in `KINEMAP_SECRETS_DIR` named like a variable. None is no override."""
        given = {name: value for name, value in overrides.items() if value is not None}
        given["_secrets_dir"] = os.environ.get("KINEMAP_SECRETS_DIR") or None
        try:
            return cls(**given)
        except ValidationError as error:
            # Pydantic's own message repeats the value, which may be a secret.
            problems = (f"KINEMAP_{str(problem['loc'][0]).upper()}: {problem['msg']}" for problem in error.errors())
            raise InvalidInput("; ".join(problems)) from None

    def with_token(self) -> Self:
        """With the home's own token, unless one was given."""
        return self if self.token else self.model_copy(update={"token": SecretStr(homes.token(self.home))})

    def revealed(self) -> str:
        """JSON with the secrets in the clear, for a worker's standard input."""
        return json.dumps(self.model_dump(), default=lambda value: reveal(value) or str(value))

    def redact(self, text: str) -> str:
        """Replaces every secret in the text."""
        url = reveal(self.database_url) or ""
        in_url = re.findall(r"://[^:/]*:([^@]*)@", url) + re.findall(r"[?&](?:ssl)?password=([^&]*)", url)
        secrets = [reveal(secret) for secret in (self.database_password, self.s3_secret_key, self.token)]
        for secret in filter(None, [*secrets, *in_url, *map(unquote, in_url)]):
            text = text.replace(secret, "***")
        return text


def reveal(secret: object) -> str | None:
    return secret.get_secret_value() if isinstance(secret, SecretStr) else None
