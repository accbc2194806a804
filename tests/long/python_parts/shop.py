"""The site that under_gunicorn.py serves. A load lasts until the check lets it end."""

import asyncio
import os
import time

from django.conf import settings
from django.core.cache import caches
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="none",
    CACHES={
        "default": {
            "BACKEND": "kapasite.django.KapasiteCache",
            "LOCATION": os.environ["SHOP_CACHE"],
        }
    },
)
cache = caches["default"].cache


def begin_load(name):
    cache[f"loader of {name}"] = os.getpid()
    return cache.incr(f"loads of {name}")


def load(name):
    number = begin_load(name)
    while f"end {name}" not in cache:
        time.sleep(0.005)
    return number


memoized = cache.memoize(ttl=600)(load)


@cache.memoize(ttl=600)
async def memoized_async(name):
    number = begin_load(name)
    while f"end {name}" not in cache:
        await asyncio.sleep(0.005)
    return number


def answer(action, name):
    django = caches["default"]
    if action == "memoize":
        return memoized(name)
    if action == "get_or_set":
        return django.get_or_set(name, lambda: load(name))
    if action == "set":
        return django.set(name, [name] * 100)
    if action == "get":
        return django.get(name) == [name] * 100
    while action == "churn":
        django.set(name, "x" * (cache.incr("churns") % 9000))
        cache["churner"] = os.getpid()
    return None


urlpatterns = [
    path("<action>/<name>", lambda _, **parts: HttpResponse(f"{os.getpid()} {answer(**parts)}"))
]
wsgi = get_wsgi_application()


async def asgi(scope, receive, send):
    if scope["type"] != "http":
        return
    _, action, name = scope["path"].split("/")
    if action == "memoize":
        result = await memoized_async(name)
    elif action == "get_or_set":
        result = await asyncio.to_thread(answer, action, name)
    else:
        result = answer(action, name)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": f"{os.getpid()} {result}".encode()})
