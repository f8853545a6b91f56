"""The parts of the surface that can be read without starting Moorage."""

import ast
import json
from collections import defaultdict
from enum import EnumType
from pathlib import Path

import typer
import yaml

import moorage
from moorage.cli.main import COMMANDS, build_app
from moorage.engine.pipeline import Registry
from moorage.settings.base import all_groups

CHECKOUT = Path(moorage.__file__).parents[2]
RESULTS = {"decision", "receipt", "object-change", "source-observed"}


def commands():
    found = dict(_parameters("moorage", typer.main.get_command(build_app(None))))
    for name in COMMANDS:
        command = typer.main.get_command(build_app(name)).commands[name]
        found |= _command_tree(f"moorage {name}", command)
    return found


def _command_tree(name, command):
    found = dict(_parameters(name, command))
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= _command_tree(f"{name} {word}", subcommand)
    return found


def _parameters(name, command):
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    required = []
    for one in command.params:
        words = [f"ARGUMENT{arguments.index(one) + 1}"] if one in arguments else one.opts
        facts = ["is a switch" if getattr(one, "is_flag", False) else "takes a value"]
        facts += ["may be repeated"] if one.multiple or one.nargs == -1 else []
        facts += [] if one.default is None else [f"defaults to {one.default}"]
        facts += [f"reads {one.envvar}"] if one.envvar else []
        if isinstance(choices := one.type_descriptor.annotation, EnumType):
            facts += [f"accepts {choice.value}" for choice in choices]
        required += [f"requires {max(words, key=len)}"] if one.required else []
        yield from ((f"{name} {word}", facts) for word in (*words, *one.secondary_opts))
    yield name, required


def settings():
    found = {}
    for group in all_groups():
        schema = group.model_json_schema()
        for name, field in group.model_fields.items():
            default = field.get_default(call_default_factory=True)
            nested = _fields(name, schema["properties"][name], schema)
            found |= {path: _without_defaults(facts) for path, facts in nested.items()}
            variable = f"{group.model_config['env_prefix']}{name.upper()}"
            found[name] += [f"reads {variable}", f"defaults to {default}"]
    return found


def _without_defaults(facts):
    return [fact for fact in facts if not fact.startswith("defaults")]


def steps():
    """What a pipeline file or a request may name."""
    found = {
        f"{domain} step {name}": [f"{key} defaults to {to!r}" for key, to in step.defaults.items()]
        for domain, by_name in Registry().steps.items()
        for name, step in by_name.items()
    }
    for path in sorted(CHECKOUT.glob("pipelines/*.yaml")):
        found[f"pipeline {yaml.safe_load(path.read_text())['metadata']['name']}"] = []
    return found


def schemas():
    """The published JSON Schemas. Another test holds them equal to the models."""
    paths = sorted(CHECKOUT.glob("schemas/**/*.json"))
    return {path.stem: json.loads(path.read_text()) for path in paths if path.stem != "asyncapi"}


def messages():
    found = {}
    for name, schema in schemas().items():
        found |= _fields(name, schema, schema, "always has" if name in RESULTS else "requires")
    return found


def channels():
    """Each routing key, with its exchange and its messages."""
    document = json.loads((CHECKOUT / "schemas/asyncapi.json").read_text())
    return {
        one["address"]: [
            f"is on {one['bindings']['amqp']['exchange']['name']}",
            *(f"carries {message}" for message in one["messages"]),
        ]
        for one in document["channels"].values()
        if one["address"]
    }


def chart():
    schema = json.loads((CHECKOUT / "helm/values.schema.json").read_text())
    return _fields("values", schema, schema)


def shim():
    """What nova.conf may name. The source is parsed, because importing it needs Nova."""
    package = CHECKOUT / "shim/moorage_nova_shim"
    found = {
        f"moorage_nova_shim.{module}.{node.name}": []
        for module in ("filter", "weigher")
        for node in ast.parse((package / f"{module}.py").read_text()).body
        if isinstance(node, ast.ClassDef) and node.name.startswith("Moorage")
    }
    for node in ast.walk(ast.parse((package / "options.py").read_text())):
        if isinstance(node, ast.Call) and (kind := ast.unparse(node.func)).endswith("Opt"):
            defaults = (ast.unparse(one.value) for one in node.keywords if one.arg == "default")
            found[node.args[0].value] = [f"is a {kind}", *(f"defaults to {to}" for to in defaults)]
    return found


def _fields(name, schema, document, required="requires"):
    """Each field of a JSON Schema by its path, with its types, choices and default."""
    found = defaultdict(set)

    def visit(path, node, references):
        facts = found[path]
        if not isinstance(node, dict):
            return
        if (reference := node.get("$ref")) and reference not in references:
            _, folder, key = reference.split("/")
            visit(path, document[folder][key], {*references, reference})
        types = node.get("type", [])
        facts.update(f"may be {one}" for one in ([types] if isinstance(types, str) else types))
        choices = [node["const"]] if "const" in node else node.get("enum", ())
        facts.update(f"may be {one!r}" for one in choices)
        facts.update(f"{required} {one}" for one in node.get("required", ()))
        if node.get("default") is not None:
            facts.add(f"defaults to {node['default']!r}")
        children = [
            *((path, one) for one in (*node.get("anyOf", ()), *node.get("allOf", ()))),
            *((f"{path}({one.get('title', '')})", one) for one in node.get("oneOf", ())),
            *((f"{path}.{key}", one) for key, one in node.get("properties", {}).items()),
            *((f"{path}[]", node[key]) for key in ("items", "additionalProperties") if key in node),
        ]
        for child_path, child in children:
            if isinstance(child, dict):
                visit(child_path, child, references)

    visit(name, schema, set())
    return {path: sorted(facts) for path, facts in found.items()}
