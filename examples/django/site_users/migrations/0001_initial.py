from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [  # noqa: RUF012 (as Django writes it)
        migrations.CreateModel(
            name="Invite",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("email", models.EmailField(max_length=254)),
                ("seats", models.PositiveSmallIntegerField()),
                ("invited_by", models.CharField(max_length=255)),
                ("import_key", models.CharField(blank=True, max_length=100, null=True, unique=True)),
            ],
        ),
    ]
