from django.db import models


class Invite(models.Model):
    """One address may be invited again and again, so only the key tells that a row has been saved."""

    email = models.EmailField()
    seats = models.PositiveSmallIntegerField()
    invited_by = models.CharField(max_length=255)
    import_key = models.CharField(max_length=100, unique=True, null=True, blank=True)
