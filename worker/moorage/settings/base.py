"""Reading a group of settings from flags, the environment and a config file."""

import importlib
import pkgutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    SettingsConfigDict,
    YamlConfigSettingsSource,
)

from moorage.model.errors import InvalidInputError
from moorage.model.text import unknown_text
from moorage.wire.fields import invalid_input, parse_json
from moorage.wire.syntax import parse_documents

Seconds = Annotated[float, Field(gt=0, le=10**9)]


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        try:
            return parse_json(value)
        except InvalidInputError as invalid:
            raise ValueError(str(invalid)) from None
    pairs = [piece.partition("=") for piece in value.split(",") if piece.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("must be key=value pairs, separated by commas")
    return {key.strip(): text.strip() for key, _, text in pairs}


def _items(value: Any) -> Any:
    is_text = isinstance(value, str)
    return [item.strip() for item in value.split(",") if item.strip()] if is_text else value


Pairs = Annotated[dict[str, str], NoDecode, BeforeValidator(_pairs)]
Items = Annotated[list[str], NoDecode, BeforeValidator(_items)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MOORAGE_",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        coerce_numbers_to_str=True,
    )

    @classmethod
    def load(cls, flags: Mapping[str, Any], config: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            return cls(**{**config, **EnvSettingsSource(cls)(), **given})
        except ValidationError as error:
            problems = invalid_input(error).problems
            raise InvalidInputError("; ".join(f"setting {one}" for one in problems)) from None


def all_groups() -> list[type[Settings]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return Settings.__subclasses__()


class _ConfigFile(YamlConfigSettingsSource):
    """pydantic-settings' file source with our parsers, because its own reads YAML 1.1."""

    def _read_files(self, files: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """The library would silently skip a missing file or a pipe."""
        return self._read_file(files)

    def _read_file(self, file_path: Any) -> dict[str, Any]:
        text = file_path.read_text(encoding="utf-8-sig")
        is_toml = file_path.suffix.lower() == ".toml"
        parsed = [tomllib.loads(text)] if is_toml else parse_documents(str(file_path), text)
        config, *others = [one for one in parsed if one is not None] or [{}]
        if others or not isinstance(config, dict):
            raise InvalidInputError(f"{file_path}: must map the names of settings to values")
        return {key.lower().replace("-", "_"): value for key, value in config.items()}


def read_config(path: Path | None) -> dict[str, Any]:
    """Read YAML, JSON or TOML. Errors never quote a value, because URLs hold passwords."""
    if path is None:
        return {}
    try:
        settings = _ConfigFile(Settings, path)()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InvalidInputError(f"{path}: {error}") from None
    known = [name for group in all_groups() for name in group.model_fields]
    for key in settings:
        if key not in known:
            raise InvalidInputError(f"{path}: {unknown_text('setting', key, known)}")
    return settings
