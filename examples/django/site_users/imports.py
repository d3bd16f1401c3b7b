from typing import Any

import waybill
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import InterfaceError, OperationalError, transaction

from .models import Invite


@waybill.hook
def check_user(row: waybill.Row) -> dict[str, Any]:
    user = User(**{name: value for name, value in row.items() if value is not None})
    try:
        # Waybill finds repeated names itself, also within the file.
        user.full_clean(validate_unique=False)
    except ValidationError as error:
        raise waybill.Reject(error.message_dict) from error
    try:
        validate_password(user.password, user)
    except ValidationError as error:
        raise waybill.Reject({"password": error.messages}) from error
    user.set_password(user.password)
    # Django keeps its defaults in the model, and not in the table.
    return {field.name: getattr(user, field.name) for field in User._meta.concrete_fields if not field.primary_key}


@waybill.writer
def save_invite(row: waybill.Row) -> waybill.Saved:
    try:
        with transaction.atomic():
            # A row that comes again finds its key, which has committed with it. Two at once meet in the index.
            invite, is_new = Invite.objects.get_or_create(import_key=row.key, defaults={**row, "invited_by": row.owner})
            if is_new:
                invite.full_clean()
    except ValidationError as error:
        raise waybill.Reject(error.message_dict) from error
    except (InterfaceError, OperationalError) as error:
        raise waybill.Retry() from error
    return waybill.Saved(result_id=invite.pk)
