"""Prints what programs can depend on: what is offered, and what they are required to give."""

import inspect
import json

import click

import convlog
from convlog.cli.main import main
from convlog.server.app import create_app
from convlog.server.settings import Settings
from convlog.wire import messages

offered, required = set(), {}


def add_function(name, function):
    required[name] = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            offered.add(f"{name}: argument {place}")
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            offered.add(f"{name}: argument {place} is {each.name}")
        if each.kind is each.VAR_KEYWORD:
            offered.add(f"{name}: any keyword")
        elif each.kind is not each.POSITIONAL_ONLY:
            offered.add(f"{name}: keyword {each.name}")
        if each.default is not each.empty:
            offered.add(f"{name}: {each.name} defaults to {each.default!r}")
        elif each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            required[name].append(place)


def add_class(name, value, special=("__init__", "__enter__")):
    offered.update(f"{name} is a {base.__name__}" for base in value.__mro__ if base in PUBLIC)
    for member, method in inspect.getmembers(value, inspect.isfunction):
        if member in special or not member.startswith("_"):
            add_function(f"{name}.{member}", method)


def add_command(name, command):
    required[name] = [each.opts[0] for each in command.params if each.required]
    for each in command.params:
        flags = each.opts + each.secondary_opts if isinstance(each, click.Option) else ["ARGUMENT"]
        offered.update(f"{name} {flag}" for flag in flags)
        offered.update(f"{name} {flags[0]} {c}" for c in getattr(each.type, "choices", ()))
        if each.envvar:
            offered.add(f"{name} {flags[0]} reads {each.envvar}")
        if each.multiple or each.nargs == -1:
            offered.add(f"{name} {flags[0]} repeats")
    context = click.Context(command)
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        add_command(f"{name} {child}", command.get_command(context, child))


def add_schema(name, schema, schemas):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    if "type" in schema:
        offered.add(f"{name}: {schema['type']}")
    offered.update(f"{name}: {value!r}" for value in schema.get("enum", ()))
    for each in schema.get("anyOf", ()):
        add_schema(name, each, schemas)
    if "items" in schema:
        add_schema(f"{name}[]", schema["items"], schemas)
    for field, each in schema.get("properties", {}).items():
        add_schema(f"{name}.{field}", each, schemas)


def add_route(name, operation, schemas):
    parameters = operation.get("parameters", [])
    required[name] = [each["name"] for each in parameters if each["required"]]
    for each in parameters:
        add_schema(f"{name} ?{each['name']}", each["schema"], schemas)
        if "default" in each["schema"]:
            offered.add(f"{name} ?{each['name']} defaults to {each['schema']['default']!r}")
    for status, response in operation["responses"].items():
        for media_type, content in response.get("content", {}).items():
            offered.add(f"{name} {status} {media_type}")
            add_schema(f"{name} {status} {media_type} ", content.get("schema", {}), schemas)


def add_message(message):
    for field in message.fields:
        of = field.message_type or field.enum_type
        shape = (field.number, field.type, field.is_repeated, of and of.full_name)
        offered.add(f"{field.full_name}: {shape}")
        if field.enum_type:
            offered.update(f"{of.full_name}.{each.name} = {each.number}" for each in of.values)
    for nested in message.nested_types:
        add_message(nested)
    for service in message.file.services_by_name.values():
        offered.update(
            f"{each.full_name}({each.input_type.full_name}) {each.output_type.full_name}"
            for each in service.methods
        )


PUBLIC = [getattr(convlog, name) for name in convlog.__all__]
for value in PUBLIC:
    (add_class if inspect.isclass(value) else add_function)(value.__name__, value)
with convlog.track() as run:
    add_class("run", type(run), special=())
add_command("convlog", main)
document = create_app(Settings(database_url="never-opened.db")).openapi()
for path, methods in document["paths"].items():
    for method, operation in methods.items():
        add_route(f"{method.upper()} {path}", operation, document["components"]["schemas"])
for name, value in vars(messages).items():
    if hasattr(getattr(value, "DESCRIPTOR", None), "fields"):
        offered.add(f"convlog.wire.messages.{name}")
        add_message(value.DESCRIPTOR)
print(json.dumps({"offered": sorted(offered), "required": required}))
