"""Makes the C++ source that reads every type from JSON, and writes it. It calls the library's
codecs.h, if there is one."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator

from schema import ROOT, Node, Schema, annotations_of, enumerators, is_group, member_name


def block(head: str, body: Iterable[str], tail: str = "") -> str:
    return "\n".join([f"{head} {{".lstrip(), textwrap.indent("\n".join(body), "  "), "}" + tail])


def integer_range(node: Node) -> tuple[int, int] | None:
    if node["type"] != "integer":
        return None
    if "enum" in node:
        return min(node["enum"]), max(node["enum"])
    if "minimum" in node and "maximum" in node:
        return node["minimum"], node["maximum"] - node.get("exclusiveMaximum", False)
    return None


class Source:
    """Each struct gets a reader and a writer. Uses of a type that differ get their own."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.definitions: dict[str, str] = {}  # Names by text, in which "@" stands for the name.

    def define(self, prefix: str, node: Node, text: str) -> str:
        if text not in self.definitions:
            words = re.findall(r"[A-Z][a-z0-9]*", node.get("name", node["cpp"]))
            name = "_".join([prefix, *words]).lower() + "_json"
            taken = sum(other.startswith(name) for other in self.definitions.values())
            self.definitions[text] = f"{name}_{taken + 1}" if taken else name
        return self.definitions[text]

    def table(self, enum: Node) -> str:
        names = enumerators(enum)
        return self.define("names_of", enum, (
            f"constexpr EnumNames<{enum['cpp']}, {len(names)}> @{{"
            f"{{{', '.join(map(json.dumps, names))}}}, {{{', '.join(names.values())}}}}};"))

    def read_value(self, node: Node, field: str, target: str, depth: int = 0) -> Iterator[str]:
        cpp = self.schema.cpp_type(node)
        limits = integer_range(node)
        if "codec" in node:
            if limits:
                yield f"{field}.in_range<int64_t>({limits[0]}, {limits[1]});"
            yield f"read_{node['codec']}({field}, {target});"
        elif "values" in node:
            yield f"{target} = {self.table(node)}.read({field});"
        elif "items" in node:
            yield from self.read_items(node, field, target, depth)
        elif "fields" in node:
            yield f"{self.reader(node)}({field}, {target});"
        elif limits:
            yield f"{target} = {field}.in_range<{cpp}>({limits[0]}, {limits[1]});"
        else:
            yield f"{target} = {field}.as<{cpp}>();"
        if "afterRead" in node and "fields" not in node:  # A struct's reader calls its own.
            yield f"{node['afterRead']}({field}, {target});"

    def read_items(self, node: Node, field: str, target: str, depth: int) -> Iterator[str]:
        item = f"item{depth}"
        if node["type"] == "list":
            limits = f"{node.get('minItems', 0)}, {node.get('maxItems', 'no_limit')}"
            loop = f"for (const Field& {item} : items_of({field}, {limits}))"
            place = f"{target}.emplace_back()"
        else:
            limits = node.get("maxProperties", "no_limit")
            loop = f"for (const auto& [key, {item}] : members_of({field}, {limits}))"
            place = f"{target}[key]"
        inner, body = self.schema.items(node), []
        if "items" in inner:  # It must be there even if it is empty.
            body, place = [f"auto& inner{depth} = {place};"], f"inner{depth}"
        yield block(loop, [*body, *self.read_value(inner, item, place, depth + 1)])

    def read_field(self, key: str, node: Node, parent: str, target: str) -> str:
        source = f'{parent}["{key}"]'
        if "formerly" in node:
            source = f'{source} ? {source} : {parent}["{node["formerly"]}"]'
        elif "initial" in node and "default" in node:
            source = f"{source} ? {source} : Field::owning({json.dumps(node['default'])})"
        if node.get("optional"):
            body = [f"auto& given = *({target} = {self.schema.cpp_type(node)}());",
                    *self.read_value(node, "field", "given")]
        else:
            body = list(self.read_value(node, "field", target))
        if "onError" in node:
            handler = ["if (!error.is(ErrorKind::bad_field)) throw;",
                       f"{node['onError']}(error, {target});"]
            body = [block("try", body, " " + block("catch (const Failure& error)", handler))]
        if node.get("required") and not node.get("optional"):
            return block("", [f"const Field field = {source};", *body])
        return block(f"if (const Field field = {source})", body)

    def read_fields(self, struct: Node, parent: str, value: str) -> Iterator[str]:
        for key, node in self.schema.fields(struct):
            member = member_name(key, node)
            if is_group(node):
                yield from self.read_fields(node, f'{parent}["{key}"]', value)
            elif node.get("embed"):
                yield from self.read_fields(node, parent, f"{value}.{member}")
            elif "parentCodec" in node:
                yield f"read_{node['parentCodec']}({parent}, {value});"
            elif member and node.get("stored", True) and not node.get("computed"):
                yield self.read_field(key, node, parent, f"{value}.{member}")
        for key, node in annotations_of(struct).items():
            yield self.read_field(key, node, f'{parent}["metadata"]["annotations"]',
                                  f"{value}.{node['member']}")
        if "afterRead" in struct:
            yield f"{struct['afterRead']}({parent}, {value});"

    def read_meta(self, kind: Node) -> Iterator[str]:
        yield "value.meta = Meta::read(object);"
        status = dict(self.schema.fields(kind)).get("status")
        for _, field in self.schema.stored_fields(status) if status else []:
            if "formerly" in field:
                yield (f'if (object["status"]["{field["formerly"]}"]) '
                       "value.meta.needs_migration = true;")

    def reader(self, struct: Node) -> str:
        body = list(self.read_meta(struct)) if "resource" in struct else []
        if struct.get("closed"):
            fields = self.schema.stored_fields(struct)
            keys = [key for key, node in fields if member_name(key, node) or node.get("readByHand")]
            body.append(f"object.allow_only({{{', '.join(map(json.dumps, keys))}}});")
        body += self.read_fields(struct, "object", "value")
        return self.define("read", struct,
                           block(f"void @(const Field& object, {struct['cpp']}& value)", body))

    def write_value(self, node: Node, value: str) -> str:
        if "codec" in node:
            return f"write_{node['codec']}({value})"
        if "values" in node:
            return f"Json({self.table(node)}.name_of({value}))"
        if "items" in node:
            item = self.write_value(self.schema.items(node), "item")
            return f"json_{node['type']}({value}, [](const auto& item) {{ return {item}; }})"
        return f"{self.writer(node)}({value})" if "fields" in node else f"Json({value})"

    def write_fields(self, struct: Node, out: str, path: str) -> Iterator[str]:
        for key, node in self.schema.fields(struct):
            member = member_name(key, node)
            value = f"value{path}.{member}"
            if is_group(node):
                group = out + "_part"
                yield block("", [f"Json {group};", *self.write_fields(node, group, path),
                                 f'put({out}, "{key}", std::move({group}));'])
            elif node.get("embed"):
                yield from self.write_fields(node, out, f"{path}.{member}")
            elif "parentCodec" in node:
                yield f'put({out}, "{key}", write_{node["parentCodec"]}(value{path}));'
            elif node.get("computed"):
                yield f'put({out}, "{key}", {self.write_value(node, value + "()")});'
            elif not member or not node.get("stored", True):
                continue
            elif node.get("optional"):
                yield f'if ({value}) put({out}, "{key}", {self.write_value(node, "*" + value)});'
            elif struct.get("dense") or node.keys() & {"required", "always", "default"}:
                yield f'put({out}, "{key}", {self.write_value(node, value)});'
            else:
                yield (f"if ({value} != blank{path}.{member}) "
                       f'put({out}, "{key}", {self.write_value(node, value)});')

    def writer(self, struct: Node) -> str:
        cpp = struct["cpp"]
        body = [f"[[maybe_unused]] static const {cpp} blank{{}};", "Json json = Json::object();",
                *self.write_fields(struct, "json", ""), "return json;"]
        return self.define("write", struct, block(f"Json @(const {cpp}& value)", body))

    def public_functions(self, node: Node) -> Iterator[str]:
        cpp = node["cpp"]
        if "values" in node:
            yield (f"std::string_view name({cpp} value) "
                   f"{{ return {self.table(node)}.name_of(value); }}")
            return
        yield block(f"{cpp} {cpp}::read(const Field& field)",
                    [f"{cpp} value;", f"{self.reader(node)}(field, value);", "return value;"])
        if self.schema.is_writable(node):
            yield f"Json {cpp}::to_json() const {{ return {self.writer(node)}(*this); }}"

    def exported_functions(self, node: Node) -> Iterator[str]:
        cpp, name = node["cpp"], node["exported"]
        yield block(f"{cpp} read_{name}(const Field& field)",
                    [f"{cpp} value;", f"{self.reader(node)}(field, value);", "return value;"])
        yield f"Json write_{name}(const {cpp}& value) {{ return {self.writer(node)}(value); }}"


def codecs_source(schema: Schema, library: str) -> str:
    source = Source(schema)
    public: list[str] = []
    headers = ["base/json.h"]
    if (ROOT / "src" / library / "codecs.h").exists():
        headers.append(f"{library}/codecs.h")
    for file in (file for file in schema.files if file.library == library):
        headers.append(file.header)
        for name in file.declared:
            public += source.public_functions(schema.named(name))
        for name in file.exported:
            public += source.exported_functions(schema.named(name))
    private = [text.replace("@", name, 1) for text, name in source.definitions.items()]
    return "\n\n".join(["// Generated from schema/.", *(f'#include "{name}"' for name in headers),
                        f"namespace nimbus::{library} {{\nnamespace {{", *private,
                        "}  // namespace", *public, f"}}  // namespace nimbus::{library}\n"])
