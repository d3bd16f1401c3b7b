import os

from psycopg.conninfo import conninfo_to_dict

database = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": database.pop("dbname"), "OPTIONS": database}
}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "site_users"]
AUTH_PASSWORD_VALIDATORS = [{"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"}]
ALLOWED_HOSTS = ["127.0.0.1"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ROOT_URLCONF = "site_users.urls"
SECRET_KEY = os.environ["DJANGO_SECRET_KEY"]
