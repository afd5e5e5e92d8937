"""Makes the C++ header that declares one file's types."""

import json
import textwrap
from collections.abc import Iterator

from crds import VERSION, group_of
from schema import File, Node, Schema, annotations_of, enumerators, is_group, member_name


def comment(node: Node) -> list[str]:
    return textwrap.wrap(node.get("description", ""), 96, initial_indent="// ",
                         subsequent_indent="// ")


def initial_value(field: Node) -> str:
    default = field.get("default", {})
    if "initial" in field:
        return str(field["initial"])
    if default == {}:
        return "{}"
    if "values" in field:
        return enumerators(field)[default]
    return f"std::chrono::seconds({default})" if field.get("codec") == "seconds" else json.dumps(
        default)


def members(fields: Iterator[tuple[str, Node]], schema: Schema) -> Iterator[str]:
    for key, field in fields:
        name = member_name(key, field)
        if is_group(field):
            yield from members(schema.own_fields(field), schema)
        elif field.get("computed"):
            yield f"{schema.cpp_type(field)} {name}() const;"
        elif name:
            cpp = schema.cpp_type(field)
            value = initial_value(field)
            yield from comment(field)
            yield (f"{f'std::optional<{cpp}>' if field.get('optional') else cpp} {name}"
                   f"{value if value == '{}' else ' = ' + value};")


def kind_members(kind: Node, schema: Schema) -> Iterator[str]:
    resource = kind["resource"]
    identity = [f"{group_of(kind)}/{VERSION}", resource["kind"], resource["plural"],
                resource.get("fieldOwners", True)]
    yield f"static constexpr Kind kind{{{', '.join(map(json.dumps, identity))}}};"
    for key, field in annotations_of(kind).items():
        yield f'static constexpr const char* {field["member"]}_annotation = "{key}";'
    status = dict(schema.own_fields(kind)).get("status")
    if status and schema.cpp_type(status) != f"{kind['cpp']}::Status":
        yield f"using Status = {schema.cpp_type(status)};"
    yield from ["", "Meta meta;", *members(schema.own_fields(kind), schema)]
    yield from members(iter(annotations_of(kind).items()), schema)


def struct_body(struct: Node, file: File, schema: Schema) -> Iterator[str]:
    name = struct["cpp"].rpartition("::")[2]
    for nested in file.declared:
        if nested.rpartition("::")[0] == struct["cpp"]:
            yield from [*declaration(schema.named(nested), file, schema), ""]
    if "resource" in struct:
        yield from kind_members(struct, schema)
    else:
        yield from members(schema.own_fields(struct), schema)
    yield from ["", f"static {name} read(const Field& field);"]
    if schema.is_writable(struct):
        yield "Json to_json() const;"
    if struct.get("ordered"):
        yield f"auto operator<=>(const {name}&) const = default;"
    elif "resource" not in struct:
        yield f"bool operator==(const {name}&) const = default;"
    if "declarations" in struct:
        yield from ["", *struct["declarations"].splitlines()]


def declaration(node: Node, file: File, schema: Schema) -> list[str]:
    name = node["cpp"].rpartition("::")[2]
    if "values" in node:
        values = [value.rpartition("::")[2] for value in enumerators(node).values()]
        return [*comment(node), f"enum class {name} : uint8_t {{ {', '.join(values)} }};"]
    base = f" : {node['base']}" if "base" in node else ""
    body = textwrap.indent("\n".join(struct_body(node, file, schema)), "  ")
    return [*comment(node), f"struct {name}{base} {{", body, "};"]


def header_of(file: File, schema: Schema) -> str:
    used = [other.header for other in schema.files if other.name in file.uses]
    namespace = f"namespace nimbus::{file.library}"
    lines = [f"// Generated from schema/{file.name}.yaml.", "#pragma once", "",
             *(f'#include "{header}"' for header in sorted(file.includes + used)), "",
             namespace + " {", ""]
    for name in file.declared:
        if "::" not in name.removeprefix(f"{file.library}::"):
            lines += [*declaration(schema.named(name), file, schema), ""]
    for node in map(schema.named, file.declared):
        if "values" in node:
            lines.append(f"std::string_view name({node['cpp']} value);")
    for node in map(schema.named, file.exported):
        lines.append(f"{node['cpp']} read_{node['exported']}(const Field& field);")
        lines.append(f"Json write_{node['exported']}(const {node['cpp']}& value);")
    return "\n".join([*lines, "", "}  // " + namespace, ""])
