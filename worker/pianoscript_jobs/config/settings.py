"""The service's settings. Each field is read from PIANOSCRIPT_<NAME>; docs/self-hosting.md lists them."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from pianoscript import PianoScriptError
from pianoscript_jobs.config.paths import get_default_directory


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PIANOSCRIPT_", env_ignore_empty=True, frozen=True)

    data: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = get_default_directory("data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    api_key: SecretStr | None = None
    device: str = "auto"
    full_precision: bool = False
    max_upload: ByteSize = ByteSize(8 << 30)
    max_queue: PositiveInt = 1000
    min_free_disk: ByteSize = ByteSize(500_000_000)
    retention_days: PositiveFloat | None = None
    lease_s: float = Field(default=10, ge=1)
    stall_s: PositiveFloat = 180

    @property
    def resolved_database_url(self) -> str:
        return self.database_url.get_secret_value() if self.database_url else f"sqlite:///{self.data / 'jobs.db'}"

    @property
    def resolved_broker_url(self) -> str:
        return self.broker_url.get_secret_value() if self.broker_url else f"sqlite:///{self.data / 'broker.db'}"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        first_error = error.errors()[0]
        variable = f"PIANOSCRIPT_{str(first_error['loc'][0]).upper()}"
        raise PianoScriptError(f"{variable} is invalid: {first_error['msg']}.") from None
