from django.contrib import admin

from .models import Note

admin.site.register(Note, list_display=["name", "topic"], list_filter=["topic"], search_fields=["name"])
