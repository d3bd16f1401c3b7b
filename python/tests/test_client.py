import pytest
import waybill


def test_an_import_is_previewed_confirmed_fixed_and_undone(waybill_server, db, tmp_path):
    def stock():
        return db.execute("SELECT count(*), sum(units) FROM stock WHERE tenant = 1").fetchone()

    file = "Code,units\nA,1\n" + "".join(f"B{n},x\n" for n in range(1001))
    with waybill_server.client("ann", roles=["clerk"], scope={"tenant": 1}) as client:
        options = {"confirm": True, "headers": {"Code": "sku"}, "instance_key": "first"}
        seen, task = [], client.submit("stock", ("März.csv", file.encode()), **options)
        assert client.submit("stock", ("März.csv", file.encode()), **options).id == task.id
        held = client.wait(task, on_progress=seen.append)
        assert (held.hold, held.preview["insert"], seen[-1], stock()) == ("confirmation", 1, held, (0, None))
        task = client.wait(client.confirm(held))
        rows = list(client.failed_rows(task))
        assert (len(rows), rows[-1].cells, task.json["source_name"]) == (
            1001,
            {"Code": "B1000", "units": "x"},
            "März.csv",
        )
        client.download(task, tmp_path / "failed.csv")
        assert len((tmp_path / "failed.csv").read_text().splitlines()) == 1002

        retry = client.wait(client.retry(task, {3: {"units": "4"}}))
        assert (client.wait(client.confirm(retry)).inserted, stock()) == (1, (2, 5))
        client.wait(client.undo(task)).check()
        assert stock() == (0, None)


def test_a_job_that_waits_is_cancelled_and_an_export_is_saved(waybill_server, tmp_path):
    with waybill_server.client("bob", scope={"tenant": 2}) as client:
        job = client.submit("previewed", ("a.csv", b"sku,units\nA,1\n"), confirm=True)
        step = client.wait(job, timeout=60)
        assert (step.kind, step.hold, step.json["job_id"]) == ("stock", "confirmation", job.id)
        client.cancel(job)
        ended = client.wait(job)
        assert (ended.id, ended.status) == (job.id, "cancelled")
    with waybill_server.client("bob") as client:
        client.download(client.wait(client.submit("report", params={"n": 7})), tmp_path / "report.csv")
        assert (tmp_path / "report.csv").read_text().split() == ["n", "7"]


def test_a_refusal_has_its_code(waybill_server):
    with waybill_server.client("cy") as client, pytest.raises(waybill.Refused) as refused:
        client.submit("stock", ("a.csv", b"sku\n"))
    assert (refused.value.status, refused.value.code) == (403, "forbidden")
    with waybill.Client(waybill_server.url, "wrong") as client, pytest.raises(waybill.Refused) as refused:
        client.wait(1)
    assert refused.value.code == "unauthorized"
