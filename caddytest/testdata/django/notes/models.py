from django.db import models


class Note(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    topic = models.CharField(max_length=100, blank=True)
    attachment = models.FileField(blank=True)

    def __str__(self):
        return self.name
