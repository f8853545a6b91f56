"""The style sheet, scripts and icon. They ship in the package."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}


@router.get("/static/{name}")
def asset(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "there is no such file")
    headers = {"cache-control": "max-age=300", "x-content-type-options": "nosniff"}
    return Response(_FILES[name].read_bytes(), 200, headers, _TYPES[_FILES[name].suffix])
