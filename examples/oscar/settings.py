"""The least that Django needs to run the shop django-oscar on the database that DATABASE_URL names."""

import os

import oscar
from oscar.defaults import *  # noqa: F403
from psycopg.conninfo import conninfo_to_dict

_options = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": _options.pop("dbname"), "OPTIONS": _options}
}
INSTALLED_APPS = oscar.INSTALLED_APPS
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
SITE_ID = 1
TIME_ZONE = "UTC"
