"""Makes the CRDs, the C++ types with their readers and writers, and docs/api.md from schema/.

CMake runs it whenever the schema has changed. Its argument is the build directory.
"""

import json
import sys
from pathlib import Path

import yaml

from codecs_cpp import codecs_source
from crds import NIMBUS_GROUP, definition_of
from headers import header_of
from reference import reference_page
from schema import ROOT, Schema, SchemaError


def write(path: Path, text: str) -> None:
    """Leaves a file alone if it has that text already, so that nothing is rebuilt for it."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main(build: Path) -> None:
    schema = Schema()
    generated = build / "generated"
    for file in schema.files:
        write(generated / file.header, header_of(file, schema))
    for library in {file.library for file in schema.files}:
        write(generated / library / "schema.cpp", codecs_source(schema, library))

    definitions = [definition_of(kind, schema) for kind in schema.kinds()]
    for definition in definitions:
        plural = definition["spec"]["names"]["plural"]
        text = json.dumps(definition)
        if definition["spec"]["group"] == NIMBUS_GROUP:
            # By way of JSON, so that shared parts are written out and not as YAML's aliases.
            write(build / "share/nimbus/deploy/crds" / f"{plural}.yaml",
                  yaml.safe_dump(json.loads(text), sort_keys=False, width=100))
        else:  # The controller installs it in tenants' clusters.
            write(generated / "api" / f"{plural}.json.inc", f'R"json({text})json"\n')
    write(ROOT / "docs" / "api.md", reference_page(definitions))


try:
    main(Path(sys.argv[1]))
except (SchemaError, yaml.YAMLError) as error:
    sys.exit(f"schema: {error}")
