"""Reads schema/, whose format docs/schema.md describes."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]

# A type or a field, as it is written.
Node = dict[str, Any]

PLAIN_TYPES = {"string": "std::string", "integer": "int", "boolean": "bool", "object": "",
               "int-or-string": ""}
# These go into a CRD as they are.
OPENAPI_KEYS = ["description", "format", "enum", "default", "minimum", "maximum",
                "exclusiveMaximum", "minLength", "maxLength", "pattern", "minItems", "maxItems",
                "maxProperties", "x-kubernetes-list-type", "x-kubernetes-preserve-unknown-fields"]
KNOWN_KEYS = {*OPENAPI_KEYS, "type", "items", "fields", "values", "unset", "base", "resource",
              "annotations", "required", "rules", "keys", "opaque", "formerly", "cpp", "member",
              "optional", "initial", "embed", "stored", "computed", "always", "dense", "closed",
              "ordered", "declarations", "exported", "codec", "parentCodec", "readOnly",
              "readByHand", "afterRead", "onError"}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class SchemaError(Exception):
    pass


@dataclass
class File:
    name: str
    library: str  # The folder of src/ whose namespace its C++ is in.
    includes: list[str]
    uses: list[str]
    declared: list[str]  # The types that are generated, as against those that C++ has already.
    exported: list[str]  # Those of the rest whose readers and writers are public.

    @property
    def header(self) -> str:
        return f"{self.library}/{self.name}.h"


def merged(base: Node, changes: Node) -> Node:
    """Rules add up, fields and items merge, and null removes."""
    result = {**base, **changes}
    if "rules" in result:
        result["rules"] = base.get("rules", []) + changes.get("rules", [])
    if "fields" in result:
        before, after = base.get("fields", {}), changes.get("fields", {})
        result["fields"] = {key: merged(before[key], field) if key in before and key in after
                            else field
                            for key, field in {**before, **after}.items() if field is not None}
    if "items" in result:
        result["items"] = merged(base.get("items", {}), changes.get("items", {}))
    return {key: value for key, value in result.items() if value is not None or key == "member"}


def load(path: Path) -> Any:
    header = (ROOT / "src/config/limits.h").read_text(encoding="utf-8")
    limits: dict[str, str] = dict(re.findall(r"(\w+) = (\d+);", header))

    def value(word: str) -> int:
        if word not in limits and not word.isdigit():
            raise SchemaError(f"{path.name}: limits.h has no {word} on one line")
        return int(limits.get(word, word))

    def limit(placeholder: re.Match[str]) -> str:
        first, sign, second = placeholder.groups()
        return str(OPERATORS[sign](value(first), value(second)) if sign else value(first))

    text = path.read_text(encoding="utf-8")
    return yaml.safe_load(re.sub(r"@(\w+)(?: ([-+*]) (\w+))?@", limit, text))


class Schema:
    def __init__(self) -> None:
        self.files: list[File] = []
        self.columns: dict[str, Node] = {}
        self._types: dict[str, Node] = {}
        for path in sorted((ROOT / "schema").glob("*.yaml")):
            document = load(path)
            file = File(path.stem, document.get("library", "api"), document.get("includes", []),
                        document.get("uses", []), [], [])
            self.files.append(file)
            self.columns.update(document.get("columns", {}))
            for name, node in document["types"].items():
                if name in self._types:
                    raise SchemaError(f"{path.name}: there is another type named {name}")
                if "type" not in node and "cpp" not in node:
                    file.declared.append(name)
                    node["cpp"] = name
                if "exported" in node:
                    file.exported.append(name)
                self._types[name] = node

    def named(self, name: str) -> Node:
        return self.resolve({"type": name})

    def declared(self) -> list[Node]:
        return [self.named(name) for file in self.files for name in file.declared]

    def kinds(self) -> list[Node]:
        return [node for node in self.declared() if "resource" in node]

    def resolve(self, node: Node) -> Node:
        """Fills in what it has from named types. Its `type` is then a plain one, list or map."""
        if unknown := node.keys() - KNOWN_KEYS:
            raise SchemaError(f"unknown key {min(unknown)} in {node}")
        name = node.get("type", "string" if "values" in node else "object")
        if container := re.fullmatch(r"(list|map)<(.+)>", name):
            return {**node, "type": container[1],
                    "items": {"type": container[2], **node.get("items", {})}}
        if name in PLAIN_TYPES:
            return {**node, "type": name}
        if name not in self._types:
            raise SchemaError(f"there is no type {name}")
        base = self.resolve(self._types[name])
        return {**merged(base, node), "type": base["type"], "name": name}

    def items(self, container: Node) -> Node:
        return self.resolve(container["items"])

    def own_fields(self, struct: Node) -> Iterator[tuple[str, Node]]:
        for key, field in struct.get("fields", {}).items():
            yield key, self.resolve(field)

    def fields(self, struct: Node) -> Iterator[tuple[str, Node]]:
        """With those of its base."""
        if "base" in struct:
            yield from self.fields(self.named(struct["base"]))
        yield from self.own_fields(struct)

    def stored_fields(self, struct: Node) -> Iterator[tuple[str, Node]]:
        """The keys of its JSON object."""
        for key, field in self.fields(struct):
            if field.get("embed"):
                yield from self.stored_fields(field)
            elif field.get("stored", True):
                yield key, field

    def cpp_type(self, node: Node) -> str:
        """Without the std::optional that a field may add."""
        if "cpp" in node:
            return str(node["cpp"])
        if node["type"] == "list":
            return f"std::vector<{self.cpp_type(self.items(node))}>"
        if node["type"] == "map":
            return f"std::map<std::string, {self.cpp_type(self.items(node))}>"
        return PLAIN_TYPES[node["type"]]

    def is_writable(self, node: Node) -> bool:
        if node.get("readOnly") or "resource" in node:
            return False
        if "items" in node:
            return self.is_writable(self.items(node))
        return all(self.is_writable(field) for _, field in self.fields(node))


def is_group(field: Node) -> bool:
    """An object in JSON whose fields are, in C++, members of the struct around it."""
    return "fields" in field and "cpp" not in field


def member_name(key: str, field: Node) -> str | None:
    """Nothing for a field that only the API server looks at."""
    name: str | None = field.get("member", re.sub(r"(?=[A-Z])", "_", key).lower())
    return name


def annotations_of(kind: Node) -> dict[str, Node]:
    return {key: {"type": "string", **field} for key, field in kind.get("annotations", {}).items()}


def enumerators(enum: Node) -> dict[str, str]:
    """C++ values by their stored names. The empty name stands for a field that is absent."""
    values = {"": enum["unset"], **enum["values"]} if "unset" in enum else enum["values"]
    prefix = f"{enum['cpp']}::" if is_generated(enum) else ""
    return {name: prefix + value for name, value in values.items()}


def is_generated(enum: Node) -> bool:
    return all(re.fullmatch(r"\w+", value) and value not in ("true", "false")
               for value in enum["values"].values())
