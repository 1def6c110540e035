"""One request: letting it in, reading it, and answering with a page."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from redraftd import logs
from redraftd.console.problems import Problem
from redraftd.console.site import Site, link
from redraftd.engine.control.commands import TenantCommand
from redraftd.kafka.commands import Outcome

# The pages have no scripts at all, so none can be slipped into them.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
LONGEST_REASON = 2000  # as a command's `why`


@dataclass
class Visit:
    site: Site
    request: web.Request
    who: str | None = None
    form: Mapping[str, str] = field(default_factory=dict)

    @property
    def tenant(self) -> str:
        if not (name := self.request.query.get("tenant")):
            raise Problem(400, "No tenant is named", "Choose one from the list of tenants.")
        return name

    def number(self, name: str, default: int | None = None) -> int:
        text = self.request.query.get(name, "" if default is None else str(default))
        if not (text.isascii() and text.isdecimal() and len(text) < 16):
            raise Problem(400, "This address is not complete", f"Its {name} must be a whole number.")
        return int(text)

    def page(self, template: str, status: int = 200, **values: Any) -> web.Response:
        control = self.site.control
        text = self.site.templates.get_template(template).render(
            values,
            who=self.who,
            query=self.request.query,
            outage=self.who and control.outage,
            done=self.who and control.outcomes.get(self.request.query.get("done", "")),
        )
        return web.Response(status=status, text=text, content_type="text/html")

    async def command(self, kind: type[TenantCommand], **fields: Any) -> Outcome:
        """A form gets its id when it is shown, so that sending it twice applies it once."""
        if self.site.config.console.read_only:
            raise Problem(403, "This console is read-only", "Nothing was changed.")
        if not 0 < len(why := self.form.get("why", "").strip()) <= LONGEST_REASON:
            advice = f"Go back and say why, in up to {LONGEST_REASON:,} characters. Nothing was changed."
            raise Problem(400, "A reason is needed", advice)
        signature = {"tenant": self.tenant, "who": self.who, "why": why, "id": self.form.get("id", "")}
        try:
            command = msgspec.convert(signature | fields, kind)
        except msgspec.ValidationError as error:
            raise Problem(400, "This form is not complete", "Reload the page.", str(error)) from None
        return await self.site.control.send(command)


class Page(NamedTuple):
    method: str
    path: str
    answer: Callable[[Visit], Awaitable[web.Response]]
    is_open: bool = False  # to those who have not signed in


def redirect(path: str, **query: object) -> web.Response:
    return web.Response(status=303, headers={"Location": link(path, **query)})


def handling(site: Site, page: Page) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        visit = Visit(site, request)
        try:
            response = await _answer(visit, page)
        except Problem as problem:
            response = visit.page("problem.html", problem.status, problem=problem)
        except Exception as error:
            logs.error("page-failed", "A page could not be made.", error, path=request.path)
            fault = Problem(500, "Something went wrong", "Tell whoever runs Redraft. Its log has the cause.")
            response = visit.page("problem.html", 500, problem=fault)
        response.headers.update(HEADERS)
        return response

    return handle


async def _answer(visit: Visit, page: Page) -> web.Response:
    access, request = visit.site.access, visit.request
    access.check_source(request)
    if not page.is_open:
        visit.who = access.who(request)
        if visit.who is None:
            then = request.rel_url.raw_path_qs if request.method == "GET" else None
            return visit.page("sign_in.html", 401, then=then, name="", error=None)
    try:
        fields = await request.post()
    except web.HTTPRequestEntityTooLarge:
        raise Problem(413, "That is too long", "Go back and send less.") from None
    except (ValueError, LookupError):
        raise Problem(400, "This form cannot be read", "Reload the page.") from None
    visit.form = {name: text.replace("\r\n", "\n") for name, text in fields.items() if isinstance(text, str)}
    return await page.answer(visit)
