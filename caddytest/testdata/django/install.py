"""Makes the database. The arguments are a user, a password, and the names of the notes."""

import sys

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command

django.setup()
call_command("migrate", run_syncdb=True)

user, password, *names = sys.argv[1:]
get_user_model().objects.create_superuser(user, password=password)
for name in names:
    django.apps.apps.get_model("notes.Note").objects.create(name=name, topic=name)
