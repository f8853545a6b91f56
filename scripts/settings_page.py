"""Regenerates the tables in docs/reference/settings.md from the settings models.

A table stands between `<!-- settings: GROUP... -->` and `<!-- end -->`. The rest of the page is
written by hand, and is kept.
"""

import re
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from moorage.settings.base import all_groups

PAGE = Path(__file__).parents[1] / "docs/reference/settings.md"
_TABLE = re.compile(r"(<!-- settings: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_UNBOUNDED = 10**9  # The models use this bound only to keep numbers finite.


def regenerate(page: str) -> str:
    groups = {group.__name__: group for group in all_groups()}
    listed: set[str] = set()

    def table(marked: re.Match[str]) -> str:
        rows = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
        for group in marked[2].split():
            if group not in groups:
                raise ValueError(f"the page names {group}, which is not a group of settings")
            for name, field in groups[group].model_fields.items():
                # A group repeats the fields of the groups that it inherits from.
                if name not in listed:
                    listed.add(name)
                    rows.append(_row(name, field))
        return "\n".join([marked[1], *rows, "", marked[3]])

    page = _TABLE.sub(table, page)
    if missing := [name for name, group in groups.items() if group.model_fields.keys() - listed]:
        raise ValueError(f"the page has no table for {', '.join(missing)}")
    return page


def _row(name: str, field: FieldInfo) -> str:
    if not field.description:
        raise ValueError(f"the setting {name} has no description")
    default = _written(field.get_default(call_default_factory=True))
    return f"| `{name}` | {default} | {field.description}{_range(field)} |"


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, int | float):
        return f"`{value:.15g}`"
    if isinstance(value, list):
        value = ",".join(value)
    return f"`{value}`" if value else ""


def _range(field: FieldInfo) -> str:
    least = next((one.ge for one in field.metadata if hasattr(one, "ge")), None)
    most = next((one.le for one in field.metadata if hasattr(one, "le")), _UNBOUNDED)
    if least is not None and most < _UNBOUNDED:
        return f" From {least:,} to {most:,}."
    return f" At least {least:,}." if least else ""


if __name__ == "__main__":
    PAGE.write_text(regenerate(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
