"""The settings and the URL patterns of a whole Django site."""

import os

from django.http import JsonResponse
from django.urls import path
from django.views.static import serve

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = __name__
MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]


def echo(request):
    return JsonResponse({"get": request.GET.dict(), "getlist": dict(request.GET.lists())})


urlpatterns = [path("echo", echo)] + [
    path(f"app/{name}/<path:path>", serve, {"document_root": f"{os.environ['ROOT']}/app/{name}"})
    for name in ("admin", "public")
]
