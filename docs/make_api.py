"""Generate api.md from signatures, annotations and docstrings. Usage: python docs/make_api.py"""

import ast
import inspect
import re
import sys
from annotationlib import Format
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeAliasType, is_typeddict

from pydantic import BaseModel

from avec_compare import api
from avec_compare.models import MODELS
from avec_compare.workflows.keyword_options import LabelOptions

OUTPUT_PATH = Path(__file__).with_name("api.md")
INTRODUCTION = """# Python reference

`python docs/make_api.py` generates this page from the code. [Python](python.md) has examples.
It lists the [functions](#functions), the [keywords](#keywords) behind their `**` parameters, the
[classes](#classes) that they return, and the [type aliases](#type-aliases) in their signatures.
"""
PYTHON_TYPE_NAMES = {
    "boolean": "bool",
    "integer": "int",
    "null": "None",
    "number": "float",
    "string": "str",
}
"""The Python type of each JSON Schema type."""
SETTINGS_HEADING = "Model settings"
FALLBACK_KEYWORD_TYPES = {"load_corpus": LabelOptions}
"""The keywords of the functions whose `**options` are not annotated with `Unpack`."""


class Member(NamedTuple):
    """An attribute, property or method of a class."""

    display_name: str
    """The name, followed for a method by its parameters."""
    annotation: str
    """The source text of the type, or of a method's return type."""
    docstring: str
    module_name: str
    """The module in which the names in `annotation` are defined or imported."""
    is_method: bool = False


def format_code(text: str) -> str:
    """Return `text` as inline code, or an empty string if it is empty."""
    return f"`{text}`" if text else ""


def format_table(header: list[str], rows: list[list[str]]) -> str:
    """Return a Markdown table after a blank line, or an empty string if there are no rows."""
    if not rows:
        return ""
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |"
        for row in [header, *rows]
    ]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n" + "\n".join(lines) + "\n"


def format_link(heading: str) -> str:
    """Return a link to the section of this page that has `heading`."""
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def get_summary(docstring: str | None) -> str:
    """Return the first paragraph of `docstring`."""
    return (docstring or "").partition("\n\n")[0]


@cache
def parse_module(module_name: str) -> ast.Module:
    """Return the syntax tree of an imported module."""
    return ast.parse(inspect.getsource(sys.modules[module_name]))


def list_documented_statements(body: list[ast.stmt]) -> list[tuple[ast.stmt, str]]:
    """Return each statement of `body` with the string literal that follows it, or with ""."""
    statements = []
    for statement, following in pairwise([*body, None]):
        match following:
            case ast.Expr(ast.Constant(str(docstring))):
                statements.append((statement, docstring))
            case _:
                statements.append((statement, ""))
    return statements


def list_declared_members(owner: type) -> dict[str, Member]:
    """Return the annotated attributes, properties and methods in the body of the class `owner`."""
    module_name = owner.__module__
    definition = next(
        node
        for node in ast.walk(parse_module(module_name))
        if isinstance(node, ast.ClassDef) and node.name == owner.__name__
    )
    members = {}
    for node, docstring in list_documented_statements(definition.body):
        if isinstance(node, ast.AnnAssign):
            name = ast.unparse(node.target)
            annotation = node.annotation
            match annotation:
                case ast.Subscript(ast.Name("Annotated"), ast.Tuple([inner, *_])):
                    annotation = inner
                case ast.Subscript(ast.Name("ClassVar" | "Final"), inner):
                    annotation = inner
            members[name] = Member(name, ast.unparse(annotation), docstring, module_name)
        elif isinstance(node, ast.FunctionDef):
            is_method = not any("property" in ast.unparse(name) for name in node.decorator_list)
            parameters = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
            members[node.name] = Member(
                display_name=f"{node.name}({parameters})" if is_method else node.name,
                annotation=ast.unparse(node.returns) if node.returns else "",
                docstring=get_summary(ast.get_docstring(node)),
                module_name=module_name,
                is_method=is_method,
            )
    return members


def list_members(owner: type) -> dict[str, Member]:
    """Return the public members of `owner` and of its base classes in this package, by name.

    An override without a docstring has that of the member it overrides.
    """
    if is_typeddict(owner):  # its bases are not in its MRO
        members = {}
        for base in filter(is_typeddict, owner.__orig_bases__):
            members |= list_members(base)
        return members | list_declared_members(owner)
    members = {}
    for base in filter(is_in_package, reversed(owner.__mro__)):
        for name, member in list_declared_members(base).items():
            if not member.docstring and name in members:
                member = member._replace(docstring=members[name].docstring)
            members[name] = member
    return {name: member for name, member in members.items() if not name.startswith("_")}


def is_in_package(value: object) -> bool:
    """Return whether `value` is a class or a type alias that avec-compare defines."""
    is_type = isinstance(value, type | TypeAliasType)
    return is_type and (value.__module__ or "").startswith("avec_compare")


def resolve_types(annotation: str, module_name: str) -> list[type | TypeAliasType]:
    """Return this package's classes and type aliases that `annotation` names in a module."""
    namespace = vars(sys.modules[module_name])
    names = re.findall(r"\w+", re.sub(r"'[^']*'", "", annotation))
    return [namespace[name] for name in names if is_in_package(namespace.get(name))]


def describe_alias(alias: TypeAliasType) -> Member:
    """Return the name, the definition and the docstring of a type alias."""
    for node, docstring in list_documented_statements(parse_module(alias.__module__).body):
        if isinstance(node, ast.TypeAlias) and node.name.id == alias.__name__:
            return Member(alias.__name__, ast.unparse(node.value), docstring, alias.__module__)
    raise LookupError(f"{alias.__module__} has no top-level type alias {alias.__name__}.")


def collect_types(roots: list[type | TypeAliasType]) -> list[type | TypeAliasType]:
    """Return `roots`, and the types that their attributes and properties have, transitively."""
    types = list(dict.fromkeys(roots))
    for current in types:  # grows during the iteration
        if isinstance(current, TypeAliasType):
            members = [describe_alias(current)]
        else:
            members = [member for member in list_members(current).values() if not member.is_method]
        for member in members:
            for contained in resolve_types(member.annotation, member.module_name):
                if contained not in types:
                    types.append(contained)
    return types


def get_signature(function: object) -> inspect.Signature:
    """Return the signature of `function`, with its annotations as source text."""
    return inspect.signature(function, annotation_format=Format.STRING)


def find_keyword_type(name: str, function: object) -> type | None:
    """Return the TypedDict of the `**` parameter of the API function `name`, if there is one."""
    for parameter in get_signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            types = resolve_types(parameter.annotation, function.__module__)
            return next(filter(is_typeddict, types), FALLBACK_KEYWORD_TYPES.get(name))
    return None


def format_function(name: str, function: object) -> str:
    """Return the section on an API function: its description, return type and parameters."""
    description, _, arguments = inspect.getdoc(function).partition("\n\nArgs:\n")
    arguments, _, remainder = arguments.partition("\n\n")
    meanings = dict(re.findall(r"(?ms)^    \**(\w+): (.*?)(?=^    \**\w+: |\Z)", arguments))
    signature = get_signature(function)
    rows = []
    for parameter in signature.parameters.values():
        display_name, meaning = parameter.name, meanings[parameter.name]
        if parameter.kind is parameter.VAR_KEYWORD:
            keyword_type = find_keyword_type(name, function)
            heading = keyword_type.__name__ if keyword_type else SETTINGS_HEADING
            display_name, meaning = f"**{display_name}", f"{meaning} See {format_link(heading)}."
        default = parameter.default
        default_text = ""
        if default is not parameter.empty:
            default_text = repr(str(default) if isinstance(default, Path) else default)
        cells = [display_name, parameter.annotation, default_text]
        rows.append([*map(format_code, cells), meaning])
    paragraphs = [f"### {name}", description, f"Returns `{signature.return_annotation}`."]
    if remainder:
        paragraphs.append(" ".join(remainder.split()))
    table = format_table(["Parameter", "Type", "Default", "Meaning"], rows)
    return "\n" + "\n\n".join(paragraphs) + "\n" + table


def format_members(header: list[str], members: list[Member]) -> str:
    """Return a table with the name, the type and the docstring of each of `members`."""
    rows = [
        [format_code(member.display_name), format_code(member.annotation), member.docstring]
        for member in members
    ]
    return format_table(header, rows)


def format_class(owner: type, documented_types: list[type | TypeAliasType]) -> str:
    """Return the section on a class: its summary, its attributes and properties, its methods.

    The members of a base class in `documented_types` are replaced by a link to that class.
    """
    docstring = inspect.cleandoc(owner.__doc__ or "")
    is_generated = docstring.startswith(f"{owner.__name__}(")  # by dataclass or NamedTuple
    summary = f"\n{get_summary(docstring)}\n" if docstring and not is_generated else ""
    members = list_members(owner)
    if base := next((base for base in owner.__mro__[1:] if base in documented_types), None):
        summary += f"\nIt also has the members of {format_link(f'class {base.__name__}')}.\n"
        inherited = list_members(base)
        members = {name: member for name, member in members.items() if name not in inherited}
    attributes = [member for member in members.values() if not member.is_method]
    methods = [member for member in members.values() if member.is_method]
    return (
        f"\n### class {owner.__name__}\n{summary}"
        + format_members(["Attribute", "Type", "Meaning"], attributes)
        + format_members(["Method", "Returns", "Meaning"], methods)
    )


def format_keywords(keyword_type: type) -> str:
    """Return the section on the keys of a TypedDict."""
    table = format_members(["Keyword", "Type", "Meaning"], [*list_members(keyword_type).values()])
    return f"\n### {keyword_type.__name__}\n\n{get_summary(keyword_type.__doc__)}\n{table}"


def format_schema_type(schema: dict, definitions: dict) -> str:
    """Return the Python type for a JSON `schema`, whose references point into `definitions`."""
    if "$ref" in schema:
        return format_schema_type(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return " | ".join(format_schema_type(option, definitions) for option in schema["anyOf"])
    if "enum" in schema:
        return f"Literal{schema['enum']}"
    if "items" in schema:
        return f"Sequence[{format_schema_type(schema['items'], definitions)}]"
    return PYTHON_TYPE_NAMES.get(schema.get("type"), "object")


def get_setting_description(settings_type: type, name: str) -> str:
    """Return the description of the field `name`, from the nearest class that gives it one."""
    for base in filter(is_in_package, settings_type.__mro__):
        field = base.model_fields.get(name) if issubclass(base, BaseModel) else None
        if field and field.description:
            return field.description
    return ""


def format_model_settings() -> str:
    """Return the section on the settings that `train` accepts, with the models that have each."""
    model_names: dict[tuple[str, str, str], dict[str, None]] = {}
    for models in MODELS.values():
        for model_name, model in models.items():
            schema = model.settings_type.model_json_schema()
            for name, field_schema in schema["properties"].items():
                annotation = format_schema_type(field_schema, schema.get("$defs", {}))
                key = name, annotation, get_setting_description(model.settings_type, name)
                model_names.setdefault(key, {})[model_name] = None
    rows = [
        [format_code(name), format_code(annotation), ", ".join(names), docstring]
        for (name, annotation, docstring), names in sorted(model_names.items())
    ]
    table = format_table(["Keyword", "Type", "Models", "Meaning"], rows)
    return f"\n### {SETTINGS_HEADING}\n\n[Models](models.md) gives their defaults.\n{table}"


def render_page() -> str:
    """Return the text of api.md."""
    exports = {name: getattr(api, name) for name in api.__all__}
    functions = {name: value for name, value in exports.items() if inspect.isfunction(value)}
    functions["Bench.set_up"] = api.Bench.set_up
    root_types = list(filter(is_in_package, exports.values()))
    keyword_types = {}
    for name, function in functions.items():
        signature = get_signature(function)
        root_types += resolve_types(signature.return_annotation, function.__module__)
        for parameter in signature.parameters.values():
            types = resolve_types(parameter.annotation, function.__module__)
            root_types += [alias for alias in types if isinstance(alias, TypeAliasType)]
        if keyword_type := find_keyword_type(name, function):
            keyword_types[keyword_type.__name__] = keyword_type
    # A bench is only passed on to other functions, so its members are not part of the API.
    types = collect_types([root for root in root_types if root is not api.Bench])
    types.sort(key=lambda value: value.__name__)
    aliases = [describe_alias(value) for value in types if isinstance(value, TypeAliasType)]
    return "".join(
        [
            INTRODUCTION,
            "\n## Functions\n",
            *(format_function(name, function) for name, function in functions.items()),
            "\n## Keywords\n\nAn unknown keyword raises `InputError`.\n",
            *(format_keywords(keyword_types[name]) for name in sorted(keyword_types)),
            format_model_settings(),
            "\n## Classes\n",
            *(format_class(value, types) for value in types if isinstance(value, type)),
            "\n## Type aliases\n",
            format_members(["Alias", "Definition", "Meaning"], aliases),
        ]
    )


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_page(), encoding="utf-8")
