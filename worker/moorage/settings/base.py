"""Reading a group of settings from flags, the environment and a config file."""

import importlib
import pkgutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from moorage.model.errors import InvalidInputError
from moorage.model.text import unknown_text
from moorage.wire.fields import invalid_input, parse_json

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
        env_prefix="MOORAGE_", env_ignore_empty=True, extra="ignore", frozen=True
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


def read_config(path: Path | None) -> dict[str, Any]:
    """YAML, JSON or TOML. Errors never quote the file, as its URLs hold passwords."""
    if path is None:
        return {}
    try:
        text = path.read_text(encoding="utf-8-sig")
        config = tomllib.loads(text) if path.suffix.lower() == ".toml" else yaml.safe_load(text)
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInputError(f"{path}:{line}: {error.problem}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InvalidInputError(f"{path}: {error}") from None
    if not isinstance(config, dict | None):
        raise InvalidInputError(f"{path}: must map the names of settings to values")
    settings = {str(key).lower().replace("-", "_"): value for key, value in (config or {}).items()}
    known = [name for group in all_groups() for name in group.model_fields]
    for key in settings:
        if key not in known:
            raise InvalidInputError(f"{path}: {unknown_text('setting', key, known)}")
    return settings
