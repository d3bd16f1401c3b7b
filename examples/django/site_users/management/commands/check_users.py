from django.core.management.base import BaseCommand

from ...imports import check_user


class Command(BaseCommand):
    help = "Answers as the hook of the kind `users`."

    def handle(self, *args: object, **options: object) -> None:
        check_user.serve()
