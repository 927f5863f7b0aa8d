"""Command-line options made from the models' settings, so that each is declared once."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypedDict, cast

import click

from avec_compare.cli import options
from avec_compare.models import MODELS
from avec_compare.models.networks import TrainingSettings
from avec_compare.models.settings import Settings
from avec_compare.tasks import TASKS

_METAVARS = {"integer": "N", "number": "X", "string": "TEXT"}
_ADAPT_AUTO = ("--adapt", "auto")
_BASIC_FIELDS = ("features", "dim")
"""The settings that `--help` lists among the general options."""
_MODEL_OPTIONS_KEY = "model options"


class _JsonSchema(TypedDict, total=False):
    """The keys of a field's JSON schema from which its option is built."""

    type: str
    default: object
    enum: list[str]
    items: _JsonSchema
    anyOf: list[_JsonSchema]


class _ModelField(NamedTuple):
    """A field in the settings of one model."""

    model_name: str
    settings_type: type[Settings]
    schema: _JsonSchema


class ModelCommand(options.Command):
    """A command with an option for every setting of the models of its TASK, or of any task."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Add the model options, and parse `--adapt` as a flag that may take the value `auto`."""
        has_task = bool(args) and args[0] in TASKS
        prediction_types = [TASKS[args[0]].kind.type_name] if has_task else list(MODELS)
        ctx.meta[_MODEL_OPTIONS_KEY] = create_model_options(prediction_types)
        tokens: list[str] = []
        for arg in args:
            tokens += _ADAPT_AUTO if arg == "=".join(_ADAPT_AUTO) else [arg]
        auto_indices = {
            index for index, pair in enumerate(pairwise(tokens), 1) if pair == _ADAPT_AUTO
        }
        remaining = super().parse_args(
            ctx, [token for index, token in enumerate(tokens) if index not in auto_indices]
        )
        if auto_indices and ctx.params.get("adapt"):
            ctx.params["adapt"] = "auto"
        return remaining

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *command_params, help_option = super().get_params(ctx)
        return [*command_params, *ctx.meta.get(_MODEL_OPTIONS_KEY, []), help_option]


def create_model_options(prediction_types: Sequence[str]) -> list[click.Parameter]:
    """Return `--model`, and an option for every setting of any model of `prediction_types`."""
    models = [model for kind in prediction_types for model in MODELS[kind].items()]
    fields_by_name: dict[str, list[_ModelField]] = {}
    for model_name, model_type in models:
        settings_type = model_type.settings_type
        for name, schema in settings_type.model_json_schema()["properties"].items():
            field = _ModelField(model_name, settings_type, cast(_JsonSchema, schema))
            fields_by_name.setdefault(name, []).append(field)
    model_lists = " ".join(f"For {kind}: {', '.join(MODELS[kind])}." for kind in prediction_types)
    model_option = click.Option(
        ["--model"], metavar="NAME", help=f"{model_lists}  [default: the task's]"
    )
    model_names = list(dict(models))
    names = sorted(fields_by_name, key=lambda name: -len(fields_by_name[name]))
    return [
        model_option,
        *(_create_option(name, fields_by_name[name], model_names) for name in names),
    ]


def get_explicit_settings(values: Mapping[str, object]) -> dict[str, object]:
    """Return the options that the user set. A repeatable one that is set once becomes a scalar."""
    return {
        name: value[0] if isinstance(value, tuple) and len(value) == 1 else value
        for name, value in values.items()
        if value not in (None, ())
    }


def _create_option(
    name: str, fields: Sequence[_ModelField], model_names: Sequence[str]
) -> click.Option:
    """Return the option of the setting `name`, which accepts the values of all of its `fields`."""
    help_text = _format_help(name, fields, model_names)
    if name in _BASIC_FIELDS:
        section = "Options"
    elif all(issubclass(field.settings_type, TrainingSettings) for field in fields):
        section = "Networks"
    else:
        section = "Models"
    schemas = [
        schema
        for field in fields
        for schema in field.schema.get("anyOf", [field.schema])
        if schema["type"] != "null"
    ]
    value_schemas = [schema.get("items", schema) for schema in schemas]
    flag = name.replace("_", "-")
    if any(schema.get("type") == "boolean" for schema in value_schemas):
        declaration = f"--{flag}/--no-{flag}"
        return options.Option([declaration], default=None, section=section, help=help_text)
    choice_type = None
    metavar = None
    if all("enum" in schema for schema in value_schemas):
        choices = (choice for schema in value_schemas for choice in schema["enum"])
        choice_type = click.Choice(dict.fromkeys(choices))
    else:
        metavar = _METAVARS.get(value_schemas[0].get("type", ""), "TEXT")
    return options.Option(
        [f"--{flag}"],
        type=choice_type,
        metavar=metavar,
        multiple=any("items" in schema for schema in schemas),
        section=section,
        help=help_text,
    )


def _format_help(name: str, fields: Sequence[_ModelField], model_names: Sequence[str]) -> str:
    """Return the setting's description, the models that it applies to, and any common default."""
    applicable = list(dict.fromkeys(field.model_name for field in fields))
    inapplicable = [model_name for model_name in model_names if model_name not in applicable]
    remarks = []
    if inapplicable and name not in _BASIC_FIELDS:
        is_shorter = len(inapplicable) < len(applicable)
        remarks.append(f"not {', '.join(inapplicable)}" if is_shorter else ", ".join(applicable))
    default = fields[0].schema.get("default")
    is_common = all(field.schema.get("default") == default for field in fields)
    if is_common and default not in (None, []):
        text = ", ".join(map(str, default)) if isinstance(default, list) else default
        remarks.append(f"default: {text}")
    description = _get_description(fields[0].settings_type, name)
    return f"{description}  [{'; '.join(remarks)}]" if remarks else description


def _get_description(settings_type: type[Settings], name: str) -> str:
    """Return the description of the field `name`, from a base class if a subclass has none."""
    for base in settings_type.__mro__:
        field = base.model_fields.get(name) if issubclass(base, Settings) else None
        if field and field.description:
            return field.description
    return ""
