"""nova.conf, read by oslo.config's parser and types. No error quotes a value, as some are secrets.

oslo.config's own ConfigOpts is not used, because a file can make it fetch further settings by URL.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from oslo_config import cfg, iniparser, types

from moorage.model.errors import InvalidInputError
from moorage.sources.text import read_text

T = TypeVar("T")
DEFAULT = "DEFAULT"
_MAX_SUBSTITUTIONS = 100

_Sections = dict[str, dict[str, list[str]]]


class _Parser(iniparser.BaseParser):
    def __init__(self, sections: _Sections) -> None:
        super().__init__()
        self._sections = sections
        self._section: dict[str, list[str]] | None = None

    def new_section(self, section: str) -> None:
        self._section = self._sections.setdefault(_normal(section), {})

    def assignment(self, key: str, value: list[str]) -> None:
        if self._section is None:
            raise self.parse_exc("no section", self.lineno, "")
        self._section.setdefault(key, []).append("\n".join(value))


def _normal(section: str) -> str:
    return section if section == DEFAULT else section.lower()


class NovaConf:
    def __init__(self, paths: Sequence[Path]) -> None:
        """As in Nova, a later file overrides an earlier one, and a folder stands for its *.conf."""
        self._sections: _Sections = {}
        for path in paths:
            for file in sorted(path.glob("*.conf")) if path.is_dir() else [path]:
                try:
                    _Parser(self._sections).parse(read_text(file).splitlines())
                except iniparser.ParseError as error:
                    text = f"{file}: line {error.lineno} is not valid in nova.conf"
                    raise InvalidInputError(text) from None

    def options(self, section: str) -> list[str]:
        return list(self._sections.get(section, ()))

    def has(self, section: str, option: str) -> bool:
        return option in self._sections.get(section, ())

    def every(self, section: str, option: str) -> list[str]:
        """The values of an option that may be repeated."""
        values = self._sections.get(section, {}).get(option, ())
        return [_Variables(self._sections, section).expand(value) for value in values]

    def text(self, section: str, option: str, default: str = "") -> str:
        return next(reversed(self.every(section, option)), default)

    def words(self, section: str, option: str, default: Iterable[str] = ()) -> list[str]:
        words = self._typed(section, option, list(default), types.List(), "a list")
        return list(filter(None, words))

    def switch(self, section: str, option: str, *, default: bool = False) -> bool:
        return self._typed(section, option, default, types.Boolean(), "true or false")

    def number(self, section: str, option: str, default: float) -> float:
        return self._typed(section, option, default, types.Float(-1e100, 1e100), "a number")

    def _typed(
        self, section: str, option: str, default: T, convert: Callable[[Any], Any], noun: str
    ) -> T:
        if not self.has(section, option):
            return default
        try:
            value: T | None = convert(self.text(section, option))
            if value == value:  # noqa: PLR0124 - It is not NaN.
                return default if value is None else value
        except ValueError:
            pass
        raise InvalidInputError(f"nova.conf: [{section}] {option} must be {noun}")


class _Variables:
    """`$name` and `${section.name}` stand for other options. An unknown one stays as it is."""

    def __init__(self, sections: _Sections, section: str) -> None:
        self._sections, self._section, self._count = sections, section, 0

    def expand(self, value: str) -> str:
        return cfg.ConfigOpts.Template(value.replace(r"\$", "$$")).safe_substitute(self)  # type: ignore[arg-type]

    def __getitem__(self, name: str) -> str:
        self._count += 1
        if self._count > _MAX_SUBSTITUTIONS:
            raise InvalidInputError(f"nova.conf: ${name} refers to itself, or to too many others")
        section, _, option = name.rpartition(".")
        for where in (section,) if section else (self._section, DEFAULT):
            if values := self._sections.get(where, {}).get(option):
                return self.expand(values[-1])
        raise KeyError(name)
