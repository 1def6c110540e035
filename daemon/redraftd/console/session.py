"""Signing in and out, and what is served without it."""

import re

from aiohttp import web

from redraftd.console.access import COOKIE, is_name
from redraftd.console.problems import Problem
from redraftd.console.visit import Page, Visit, redirect
from redraftd.pages import STYLE

ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<rect width="16" height="16" rx="4" fill="#1f5fbf"/>'
    '<path d="M4 5h8M4 8h5M4 11h7" stroke="#fff" stroke-width="1.5" stroke-linecap="round"/></svg>'
)


async def sign_in(visit: Visit) -> web.Response:
    access, name = visit.site.access, visit.form.get("name", "").strip()
    then = visit.request.query.get("then", "")
    if not re.fullmatch(r"/[a-z-]*(\?[!-~]*)?", then):  # or a link could lead to another site
        then = "/"
    response = redirect(then)
    if not access.has_token:
        return response
    if not is_name(name):
        error = "Give your name. It is recorded with each change that you make."
    elif access.sign_in(response, name, visit.form.get("token", "").strip()):
        return response
    else:
        error = "That is not the token. Whoever runs Redraft has it."
    return visit.page("sign_in.html", 401, then=then, name=name, error=error)


async def sign_out(_: Visit) -> web.Response:
    response = redirect("/")
    response.del_cookie(COOKIE)
    return response


async def missing(_: Visit) -> web.Response:
    raise Problem(404, "Not found", "There is no such page.")


def _fixed(path: str, text: str, kind: str) -> Page:
    async def answer(_: Visit) -> web.Response:
        return web.Response(text=text, content_type=kind)

    return Page("GET", path, answer, is_open=True)


PAGES = [
    Page("POST", "/sign-in", sign_in, is_open=True),
    Page("POST", "/sign-out", sign_out, is_open=True),
    _fixed("/style.css", STYLE, "text/css"),
    _fixed("/icon.svg", ICON, "image/svg+xml"),
    _fixed("/healthz", "ok\n", "text/plain"),
    Page("*", "/{any:.*}", missing),
]
