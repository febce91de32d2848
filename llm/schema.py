"""The part of JSON Schema that every back end understands, and the check of an answer against it.

Keywords: type (one, never a list), enum, anyOf, properties, required, additionalProperties (false), items,
minItems, maxItems, minLength, maxLength, minimum, maximum, title and description.
"""

from typing import Any

from debriefd.llm.base import Schema

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_BOUNDS = {
    list: ("minItems", "maxItems"),
    str: ("minLength", "maxLength"),
    int: ("minimum", "maximum"),
    float: ("minimum", "maximum"),
}
_KEYWORDS = {
    *"type enum anyOf properties required additionalProperties items title description".split(),
    *(keyword for pair in _BOUNDS.values() for keyword in pair),
}


TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "integer"}


def object_of(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def array_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def one_of(*choices: str) -> Schema:
    return {"type": "string", "enum": list(choices)}


def strict(schema: Schema) -> Schema:
    """`schema` with every property required and no other allowed, as OpenAI's servers demand."""
    if unknown := schema.keys() - _KEYWORDS:
        raise ValueError(f"an answer cannot be checked for {', '.join(sorted(unknown))}")
    if isinstance(schema.get("type"), list):
        raise ValueError("LM Studio's MLX engine refuses a list of types; use anyOf")
    closed = dict(schema)
    if "properties" in schema:
        closed["properties"] = {name: strict(part) for name, part in schema["properties"].items()}
        closed["required"] = list(schema["properties"])
        closed["additionalProperties"] = False
    if "items" in schema:
        closed["items"] = strict(schema["items"])
    if "anyOf" in schema:
        closed["anyOf"] = [strict(part) for part in schema["anyOf"]]
    return closed


def misfit(value: Any, schema: Schema, where: str = "answer") -> str | None:
    """The first way in which `value` breaks `schema`. It never repeats the answer's own text."""
    kind = type(value)
    if "type" in schema and kind not in _TYPES[schema["type"]]:
        return f"{where} is not of type {schema['type']}"
    if "enum" in schema and not any(type(choice) is kind and choice == value for choice in schema["enum"]):
        return f"{where} is not one of the allowed values"
    if "anyOf" in schema and all(misfit(value, part) for part in schema["anyOf"]):
        return f"{where} has none of the allowed forms"
    if kind in _BOUNDS:
        least, most = _BOUNDS[kind]
        size = len(value) if kind in (list, str) else value
        if size < schema.get(least, size):
            return f"{where} is under its {least} of {schema[least]}"
        if size > schema.get(most, size):
            return f"{where} is over its {most} of {schema[most]}"
    parts = []
    if kind is list and "items" in schema:
        parts = [(item, schema["items"], f"{where}[{number}]") for number, item in enumerate(value)]
    if kind is dict:
        properties = schema.get("properties", {})
        if missing := [name for name in schema.get("required", ()) if name not in value]:
            return f"{where} lacks {missing[0]}"
        if schema.get("additionalProperties") is False and value.keys() - properties.keys():
            return f"{where} has a property that was not asked for"
        parts = [(value[name], part, f"{where}.{name}") for name, part in properties.items() if name in value]
    return next(filter(None, (misfit(*part) for part in parts)), None)
