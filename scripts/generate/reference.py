"""Makes docs/api.md from the CRDs."""

import json
from collections.abc import Iterator

from crds import FORMER_NAME
from schema import Node

HEADING = """# The API

Look up a field here, or with `kubectl explain`, as in `kubectl explain vpc.spec`. A field in bold
is required. Each kind has `status.conditions`, whose fields are Kubernetes' usual ones. The build
writes this page from `schema/`.
"""


def prose(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", "&lt;").replace("*", r"\*")


def type_of(field: Node) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"] if value != "")
    if "items" in field:
        most = f"up to {field['maxItems']} " if "maxItems" in field else ""
        return f"list of {most}{type_of(field['items'])}"
    if isinstance(field.get("additionalProperties"), dict):
        return f"map of {type_of(field['additionalProperties'])}"
    if "minimum" in field and "maximum" in field:
        return f"{field['minimum']} to {field['maximum']}"
    return str(field.get("format", field.get("type", "integer or string")))


def rows(schema: Node, path: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        if path + name == "metadata" or field["description"].startswith(FORMER_NAME):
            continue
        if path:
            stress = "**" if name in schema.get("required", []) else ""
            default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
            yield (f"| {stress}`{path}{name}`{stress} | {type_of(field)} | {default} "
                   f"| {prose(field['description'])} |")
        if path + name != "status.conditions":
            step = "[]." if "items" in field else "."
            yield from rows(field.get("items", field), path + name + step)


def section(spec: Node) -> str:
    version = spec["versions"][0]
    schema = version["schema"]["openAPIV3Schema"]
    scope = "namespaced" if spec["scope"] == "Namespaced" else "cluster-scoped"
    summary = f"`{spec['group']}/{version['name']}`, {scope}. {prose(schema['description'])}"
    table = ["| Field | Type | Default | Meaning |", "|---|---|---|---|", *rows(schema)]
    is_internal = schema["description"].startswith("Internal")
    return "\n".join([f"## {spec['names']['kind']}\n", summary + "\n",
                      *([] if is_internal else [*table, ""])])


def reference_page(definitions: list[Node]) -> str:
    specs = sorted((definition["spec"] for definition in definitions),
                   key=lambda spec: str(spec["names"]["kind"]).lower())
    kinds = [spec["names"]["kind"] for spec in specs]
    index = ", ".join(f"[{kind}](#{kind.lower()})" for kind in kinds)
    return "\n".join([HEADING, index + "\n", *map(section, specs)])
