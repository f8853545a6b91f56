"""A model's JSON Schema as Kubernetes wants it: no references, and one type for each field."""

from pydantic import BaseModel

from moorage.wire.fields import Json

# Unknown fields are kept. We can then report a misspelt field, and a newer release can write its
# fields before the CRDs are upgraded.
_OPEN = {"x-kubernetes-preserve-unknown-fields": True}
_KEPT = ("type", "format", "enum", "required", "description")


def structural_schema(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema()
    parts = {
        part: schema["properties"][part]
        for part in ("spec", "status")
        if part in schema["properties"]
    }
    return {name: _convert(part, schema["$defs"]) for name, part in parts.items()}


def _convert(schema: Json, definitions: Json) -> Json:
    own = {key: schema[key] for key in _KEPT if key in schema}
    if reference := schema.get("$ref"):
        inner = _convert(definitions[reference.rpartition("/")[2]], definitions)
        inner.pop("description", None)  # A class's docstring is written for other readers.
        return inner | own
    if "anyOf" in schema:
        # Take the first alternative. We write times in that form, and null means absent.
        return (
            _convert(next(one for one in schema["anyOf"] if one.get("type") != "null"), definitions)
            | own
        )
    if not isinstance(schema.get("type"), str):
        return {key: value for key, value in own.items() if key != "type"} | _OPEN
    if "items" in schema:
        own["items"] = _convert(schema["items"], definitions)
    if "properties" in schema:
        fields = {name: _convert(one, definitions) for name, one in schema["properties"].items()}
        if conditions := fields.get("conditions"):
            _merge_by_type(conditions)
        for field in fields.values():
            if field.get("type") == "object":
                # Otherwise an object that loses its last key becomes null, which is refused.
                field["x-kubernetes-map-type"] = "atomic"
        return own | {"properties": fields} | _OPEN
    if isinstance(values := schema.get("additionalProperties"), dict):
        return own | {"additionalProperties": _convert(values, definitions)}
    return own | _OPEN if schema["type"] == "object" else own


def _merge_by_type(conditions: Json) -> None:
    conditions |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    conditions["items"]["required"] = ["type"]
    conditions["items"]["properties"]["observedGeneration"] = {"type": "integer"}
