"""Makes a kind's CustomResourceDefinition."""

from schema import OPENAPI_KEYS, Node, Schema

NIMBUS_GROUP = "nimbus.dev"
VERSION = "v1alpha1"
FORMER_NAME = "The former name of"


def group_of(kind: Node) -> str:
    return str(kind["resource"].get("group", NIMBUS_GROUP))


def rules_of(node: Node, schema: Schema) -> list[Node]:
    embedded = [field for _, field in schema.fields(node) if field.get("embed")]
    return [*node.get("rules", []), *(rule for one in embedded for rule in rules_of(one, schema))]


def opaque(node: Node) -> Node:
    description = {"description": node["description"]} if "description" in node else {}
    return {**description, "type": "object", "x-kubernetes-preserve-unknown-fields": True}


def properties_of(struct: Node, schema: Schema) -> Node:
    properties = {}
    for key, field in schema.stored_fields(struct):
        properties[key] = openapi(field, schema)
        # The API server would prune it before the controller could move it.
        if "formerly" in field and "formerly" not in struct:
            former = {**field, "opaque": field["type"] == "object",
                      "description": f"{FORMER_NAME} {key}, which the controller moves there."}
            properties[field["formerly"]] = openapi(former, schema)
    return properties


def openapi(node: Node, schema: Schema) -> Node:
    if node.get("opaque"):
        return opaque(node)
    result: Node = {"enum": list(node["values"])} if "values" in node else {}
    result.update({key: node[key] for key in OPENAPI_KEYS if key in node})
    if node["type"] == "int-or-string":
        result["x-kubernetes-int-or-string"] = True
    else:
        result["type"] = {"list": "array", "map": "object"}.get(node["type"], node["type"])
    if "keys" in node:
        result.update({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": node["keys"]})
    if rules := rules_of(node, schema):
        result["x-kubernetes-validations"] = rules
    if "items" in node:
        items = openapi(schema.items(node), schema)
        items.pop("description", None)
        result["items" if node["type"] == "list" else "additionalProperties"] = items
    if required := [key for key, field in schema.stored_fields(node) if field.get("required")]:
        result["required"] = required
    if "fields" in node:
        result["properties"] = properties_of(node, schema)
    return result


def definition_of(kind: Node, schema: Schema) -> Node:
    resource = kind["resource"]
    root = openapi(kind, schema)
    name = {"type": "string", "maxLength": resource["maxNameLength"]}
    root["properties"] = {"metadata": {"type": "object", "properties": {"name": name}},
                          **root["properties"]}
    columns = [{"name": column, **schema.columns[column]} if isinstance(column, str) else column
               for column in resource["columns"]]
    version = {"name": VERSION, "served": True, "storage": True,
               "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": root}}
    if subresources := resource.get("subresources", {"status": {}}):
        version["subresources"] = subresources
    names = {"kind": resource["kind"], "listKind": resource["kind"] + "List",
             "plural": resource["plural"], "singular": resource["kind"].lower()}
    if group_of(kind) == NIMBUS_GROUP:
        names["categories"] = ["nimbus"]
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{resource['plural']}.{group_of(kind)}"},
            "spec": {"group": group_of(kind), "scope": resource["scope"], "names": names,
                     "conversion": {"strategy": "None"}, "versions": [version]}}
