import dataclasses
import json
import typing

import pytest
from jsonschema import Draft202012Validator

from gpumatrix._table.vocabulary import EVIDENCE, STATUSES
from pytest_gpumatrix._core.hardware import machine
from pytest_gpumatrix._core.records import model


def validator(sample, name):
    schema = json.loads((sample / f"{name}.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_kind_of_line_fits_the_record_schema(sample):
    records = [
        path for path in (sample / "runs").iterdir() if "mid-2023" in path.name or "clash" in path.name
    ]
    lines = [json.loads(line) for path in records for line in path.read_bytes().splitlines()]
    assert {line["type"] for line in lines} == {"run", "checks", "result", "setback", "compile", "end"}
    check = validator(sample, "record")
    assert [line for line in lines if not check.is_valid(line)] == []
    assert not check.is_valid({"type": "result", "check": "a", "outcome": "great"})


@pytest.mark.parametrize(
    "kind",
    [
        k
        for module in (model, machine)
        for k in vars(module).values()
        if dataclasses.is_dataclass(k) and k is not model.Record
    ],
)
def test_the_record_schema_has_the_fields_of_each_type(sample, kind):
    described = validator(sample, "record").schema["$defs"][kind.__name__.lower()]["properties"]
    assert described.keys() - {"type", "format"} == {field.name for field in dataclasses.fields(kind)}


def test_the_schemas_have_the_closed_lists(sample):
    result = validator(sample, "record").schema["$defs"]["result"]["properties"]
    support = validator(sample, "support").schema["$defs"]
    assert set(result["outcome"]["enum"]) == set(typing.get_args(model.Outcome))
    assert set(result["cause"]["enum"]) == {*typing.get_args(model.SkipCause), None}
    assert (set(support["status"]["enum"]), set(support["evidence"]["enum"])) == (
        set(STATUSES),
        set(EVIDENCE),
    )


def test_support_json_fits_its_schema_which_refuses_a_false_works(sample):
    data = json.loads((sample / "support.json").read_bytes())
    thinned = {**data, **{key: data[key][::7] for key in ("cells", "overview", "releases")}}
    check = validator(sample, "support")
    check.validate(thinned)
    empty = {key: [] if isinstance(value, list) else value for key, value in data.items()}
    assert check.is_valid({**empty, "cells": data["cells"][:1]})
    assert not check.is_valid(
        {**empty, "cells": [{**data["cells"][0], "status": "works", "evidence": "inspected"}]}
    )
