"""Loads a file into `orders` with django-import-export, in its fastest documented mode."""

import os
import sys
from pathlib import Path

import django
import tablib
from django.conf import settings
from django.db import models
from psycopg.conninfo import conninfo_to_dict


def main(file: Path) -> None:
    url = conninfo_to_dict(os.environ["DATABASE_URL"])
    database = {name.upper(): url[name] for name in ("user", "password", "host", "port")} | {"NAME": url["dbname"]}
    settings.configure(DATABASES={"default": database | {"ENGINE": "django.db.backends.postgresql"}})
    django.setup()
    from import_export import resources  # It needs the settings.

    class Order(models.Model):  # type: ignore[misc]
        order_no = models.TextField(primary_key=True)
        customer = models.TextField()
        email = models.TextField()
        quantity = models.IntegerField()
        price = models.DecimalField(max_digits=10, decimal_places=2)
        ordered_on = models.DateField()
        paid = models.BooleanField()
        note = models.TextField()

        class Meta:
            app_label = "bench"
            db_table = "orders"

    class Orders(resources.ModelResource):  # type: ignore[misc]
        class Meta:
            model = Order
            import_id_fields = ("order_no",)
            use_bulk = True
            batch_size = 1000
            force_init_instance = True
            skip_diff = True

    content = file.read_bytes() if file.suffix == ".xlsx" else file.read_text()
    Orders().import_data(tablib.Dataset().load(content, format=file.suffix[1:]), raise_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
