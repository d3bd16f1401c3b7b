"""Shows that each invite is saved once, though Waybill sends it again."""

import os
import threading
from pathlib import Path
from wsgiref.simple_server import make_server

import pytest
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

SECRET = "a secret for this test alone"


@pytest.fixture(scope="session")
def app(waybill_database_url):
    """The site, behind a proxy that loses its first answer."""
    os.environ.update(DATABASE_URL=waybill_database_url, WAYBILL_WEBHOOK_SECRET=SECRET, DJANGO_SECRET_KEY=SECRET)
    os.environ["DJANGO_SETTINGS_MODULE"] = "site_users.settings"
    site, calls = get_wsgi_application(), []
    call_command("migrate", verbosity=0)

    def proxy(environ, start_response):
        calls.append(environ)
        is_lost = len(calls) == 1
        return site(environ, lambda status, headers: start_response("502 Bad Gateway" if is_lost else status, headers))

    with make_server("127.0.0.1", 0, proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", calls
        server.shutdown()


@pytest.fixture(scope="session")
def waybill_config():
    return Path(__file__).with_name("waybill.toml")


@pytest.fixture(scope="session")
def waybill_variables(app):
    return {"APP_URL": app[0]}


def test_an_invite_that_is_sent_again_is_saved_once(waybill_server, app):
    from site_users.models import Invite

    with waybill_server.client("ann", roles=["staff"]) as client:
        task = client.wait(client.submit("invites", ("invites.csv", b"email\na@example.com\na@example.com\nnobody\n")))
        assert (task.inserted, [row.item_no for row in client.failed_rows(task)], len(app[1])) == (2, [4], 2)
        assert client.wait(client.retry(task, {4: {"email": "b@example.com"}})).inserted == 1
    saved = Invite.objects.order_by("id").values_list("email", "invited_by")
    assert list(saved) == [("a@example.com", "ann"), ("a@example.com", "ann"), ("b@example.com", "ann")]
