"""Prints the products and the orders as the shop's own models see them, once those have validated them."""

import django
from django.apps import apps

django.setup()
for model in ("catalogue.Product", "catalogue.Category", "order.Order", "order.Line"):
    for row in apps.get_model(model).objects.all():
        row.full_clean()

for product in apps.get_model("catalogue.Product").objects.filter(parent=None).order_by("title"):
    variants = sorted(variant.title for variant in product.children.all())
    print(product.title, product.get_product_class(), variants, sorted(map(str, product.categories.all())))
for order in apps.get_model("order.Order").objects.order_by("number"):
    print(order.number, order.total_incl_tax, [f"{line.quantity} {line.product.upc}" for line in order.lines.all()])
