"""Loads a CSV file of orders with dlt, by its fastest way: Arrow batches, and CSV files that go through COPY."""

import os
import sys

import dlt
import pyarrow
from pyarrow import csv

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
TYPES = {"quantity": pyarrow.int32(), "price": pyarrow.decimal128(10, 2)}

batches = csv.open_csv(sys.argv[1], convert_options=csv.ConvertOptions(column_types=TYPES))
destination = dlt.destinations.postgres(os.environ["DATABASE_URL"])
pipeline = dlt.pipeline("orders", pipelines_dir="dlt", destination=destination, dataset_name="public")
pipeline.run(iter(batches), table_name="orders", loader_file_format="csv")
