"""The Python API and the command line as plain data, in the form of `api.json` and `commands.json`."""

import dataclasses
import inspect
from importlib.metadata import entry_points

import click

import rightvoice

PROTOCOLS = ("__iter__", "__len__", "__getitem__")


def parameters(function):
    """`default` is the default's `repr`, or `None` where there is none."""
    return [
        {
            "name": each.name,
            "kind": each.kind.name,
            "default": None if each.default is each.empty else repr(each.default),
        }
        for each in inspect.signature(function).parameters.values()
        # A record's version is meant to rise.
        if each.name != "format_version"
    ]


def describe(name):
    value = getattr(rightvoice, name)
    if not callable(value):
        return {"value": value}
    if not inspect.isclass(value):
        return {"parameters": parameters(value)}
    fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    members = [*dir(value), *fields]
    members = sorted({each for each in members if each in PROTOCOLS or not each.startswith("_")} - {*dir(Exception)})
    methods = {each: parameters(found) for each in members if inspect.isfunction(found := getattr(value, each, None))}
    attributes = [each for each in members if each not in methods]
    return {"parameters": parameters(value), "attributes": attributes, "methods": methods}


def commands():
    """Each command by its name, found as the console script finds it. The group itself is `rightvoice`."""
    main = entry_points(group="console_scripts")["rightvoice"].load()
    context = main.make_context("rightvoice", [], resilient_parsing=True)
    named = {name: main.get_command(context, name) for name in main.list_commands(context)}
    return {name: _command(command, context) for name, command in {"rightvoice": main, **named}.items()}


def _command(command, parent):
    every = command.get_params(click.Context(command, parent=parent))
    options = [each for each in every if isinstance(each, click.Option)]
    return {
        "arguments": [_parameter(each) for each in every if isinstance(each, click.Argument)],
        "options": {flag: _parameter(each) for each in options for flag in (*each.opts, *each.secondary_opts)},
    }


def _parameter(parameter):
    """What a user can tell. The name under which the command's function gets the value is not part of that."""
    info = parameter.to_info_dict()
    default = info["default"]() if callable(info["default"]) else info["default"]
    described = {
        "is_flag": bool(info.get("is_flag")),
        "multiple": parameter.multiple,
        "nargs": parameter.nargs,
        "required": parameter.required,
        "default": bool(default) if info.get("is_flag") else _plain(default),
    }
    if parameter.envvar:
        described["envvars"] = [parameter.envvar] if isinstance(parameter.envvar, str) else list(parameter.envvar)
    if isinstance(parameter.type, click.Choice):
        described["choices"] = list(info["type"]["choices"])
    return described


def _plain(default):
    if default in (None, (), []):
        return None
    return default if isinstance(default, int | float) else str(default)
