"""Loads a CSV file of orders with ADBC and pyarrow. It keeps no receipts, and one bad row ends it."""

import os
import sys

import pyarrow
from adbc_driver_postgresql import dbapi
from pyarrow import csv

TYPES = {"quantity": pyarrow.int32(), "price": pyarrow.decimal128(10, 2)}

with dbapi.connect(os.environ["DATABASE_URL"]) as db, db.cursor() as cursor:
    cursor.adbc_ingest(
        "orders", csv.open_csv(sys.argv[1], convert_options=csv.ConvertOptions(column_types=TYPES)), "append"
    )
    db.commit()
