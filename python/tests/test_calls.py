import hmac
import json
import subprocess
import sys
import time
from datetime import date
from decimal import Decimal

import pytest
import waybill

SECRET = "a secret of the tests"


def request(*values):
    rows = [{"item_no": no, "key": f"k{no}", "values": row} for no, row in enumerate(values, 2)]
    return json.dumps({"task": 7, "kind": "k", "owner": "ann", "scope": {"tenant": "1"}, "rows": rows}).encode()


def signature(body, age=0):
    signed_at = int(time.time()) - age
    return f"t={signed_at},v1=" + hmac.digest(SECRET.encode(), f"{signed_at}.".encode() + body, "sha256").hex()


def answers(endpoint, *values):
    body = request(*values)
    rows = json.loads(endpoint.respond(body, signature(body), SECRET).body)["rows"]
    assert [row.pop("item_no") for row in rows] == list(range(2, 2 + len(values)))
    return rows


def test_a_hook_answers_with_what_it_has_changed():
    @waybill.hook
    def check(row):
        match row["do"]:
            case "change":
                row["list"].append(row.scope["tenant"])
                row["n"] = True
                return {"day": date(2025, 1, 31), "price": Decimal("1E+2"), "none": None}
            case "reject":
                row["do"] = "key"
                raise waybill.Reject({"n": ["low", "odd"], "__all__": "no"})
            case "skip":
                raise waybill.Skip

    changed = {"list": ["1"], "n": True, "day": "2025-01-31", "price": "100", "none": None}
    problems = [{"field": "n", "message": "low"}, {"field": "n", "message": "odd"}, {"field": None, "message": "no"}]
    assert answers(
        check, {"do": "nothing"}, {"do": "change", "n": 1, "list": []}, {"do": "reject"}, {"do": "skip"}
    ) == [
        {},
        {"values": changed},
        {"problems": problems, "values": {"do": "key"}},
        {"skip": True},
    ]


@pytest.mark.parametrize("make", [waybill.hook, waybill.writer])
@pytest.mark.parametrize("function", [lambda row: row["secret"], lambda row: False, lambda row: {"n": float("nan")}])
def test_a_mistake_fails_its_row_and_is_only_logged(make, function, caplog):
    assert answers(make(function), {}) == [{"problems": [{"message": "the application met an error"}]}]
    assert "row 2 of task 7" in caplog.text


def test_a_writer_names_its_result_or_asks_for_a_wait():
    saved = answers(waybill.writer(lambda row: waybill.Saved("updated", row.key)), {})
    assert saved == [{"outcome": "updated", "result_id": "k2"}]

    def busy(row):
        raise waybill.Retry(1.5)

    assert waybill.writer(busy).respond(request({}), signature(request({})), SECRET)[:2] == (503, {"Retry-After": "2"})


def test_only_a_fresh_signature_of_this_body_is_taken():
    body = request({})
    assert waybill.verify(body, signature(body), SECRET)["task"] == 7
    for wrong in [None, "", "t=é,v1=é", signature(body + b" "), signature(body, age=400), signature(body, age=-400)]:
        assert waybill.hook(pytest.fail).respond(body, wrong, SECRET).status == 401
    with pytest.raises(waybill.WaybillError, match="no secret"):
        waybill.verify(body, signature(body), "")


def test_what_a_command_prints_is_no_answer():
    code = "import waybill; print('starting'); waybill.hook(lambda row: print(row['n'])).serve()"
    lines = request({"n": "\u2028"}) + b"\n" + request({"n": 2}) + b"\n"
    done = subprocess.run([sys.executable, "-E", "-c", code], input=lines, capture_output=True, check=True)
    assert (done.stdout, done.stderr.split()[0]) == (b'{"rows":[{"item_no":2}]}\n' * 2, b"starting")
