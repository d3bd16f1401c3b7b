"""What is generated from the program's own types, and the npm package, which needs the same servers."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import tomllib
import waybill

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(subprocess.check_output([waybill.program(), "config", "schema"]))
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_schema_takes_every_file_of_the_manual(validator):
    pages = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
    texts = [block for page in pages for block in re.findall(r"```toml.*\n((?s:.*?))```", page.read_text())]
    texts += [path.read_text() for path in ROOT.glob("examples/*/waybill.toml")]
    configs = [
        tomllib.loads(text)
        for text in texts
        if re.search(r"^\[(kinds|jobs|feeds|http|engine|webhook)", text, re.MULTILINE)
    ]
    assert len(configs) > 20
    for config in configs:
        validator.validate(json.loads(json.dumps(config, default=str)))


@pytest.mark.parametrize(
    "text",
    [
        "knids = {}",
        "kinds.a = { table = 't', mdoe = 'sync' }",
        "kinds.a = { table = 't', mode = 'merge' }",
        "kinds.a = { table = 't', date_order = 'ymd' }",
        "kinds.a = { table = 't', hook = { url = 'x', bacth = 1 } }",
        "kinds.a = { table = 't', columns.n.requird = true }",
        "kinds.a = { writer.url = 'x', columns.n.type = 'money' }",
        "jobs.a.steps = [{}]",
        "engine.slots = 0",
    ],
)
def test_the_schema_refuses_a_mistake(validator, text):
    assert not validator.is_valid(tomllib.loads(text))


def test_the_typescript_types_are_those_of_the_openapi_document(waybill_server):
    path = ROOT / "typescript/src/openapi.ts"
    known = path.read_text()
    path.write_bytes(subprocess.check_output(["node", ROOT / "typescript/generate.js", waybill_server.url]))
    assert path.read_text() == known, "they have been written anew"


def test_the_npm_package(waybill_server):
    folder = os.environ["NODE_FOLDER"]
    shutil.copy(ROOT / "typescript/test/package.test.mjs", folder)
    environment = {**waybill_server.environment, "WAYBILL_URL": waybill_server.url}
    subprocess.run(["node", "--test", "package.test.mjs"], cwd=folder, env=environment, check=True)
