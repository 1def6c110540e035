"""A rule owner's day, in Chromium, against Apache Kafka and two workers.

With SCREENSHOTS set to a folder, it saves each page there, light and dark.
"""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from redraftd.demo.payments import RULES, SHOPS, Payments
from tests.deploy.tools import program
from tests.support.console import console
from tests.support.waiting import until

ODD = "<img src=x>"
TRUTHS = {name: shop.truth for name, shop in SHOPS.items()} | {ODD: SHOPS["airline"].truth}
QUIET = "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"
# Fraud at the bookshop, which its rule misses.
PAYMENT = {"amount": 20, "verified": True, "attempts": 1, "channel": "phone", "account_days": 3, "items": 1}


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=list(QUIET))
        expect.set_options(timeout=120_000)
        yield browser.new_page(viewport={"width": 1120, "height": 700})
        browser.close()


def look(page, name):
    assert not page.locator("img, script").count()
    assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")
    for scheme in ("dark", "light") if (folder := os.environ.get("SCREENSHOTS")) else ():
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=True)


def test_a_rule_owners_day(page, deploy):
    deployment = deploy(model={"rule": RULES, "approve": "manual", "decide": "rule"})
    deployment.create_topics()
    workers = [deployment.start(), deployment.start()]
    for name, truth in TRUTHS.items():
        deployment.send(Payments(name, truth).take(3000))
    sent, requests, complaints = 3000 * len(TRUTHS), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def predicted(id):
        nonlocal sent
        deployment.send([{"tenant": "bookshop", "id": id, "features": PAYMENT}])
        sent += 1
        return next(one for one in deployment.read("predictions", sent) if one["id"] == id)["prediction"]

    def click(name, role="link"):
        page.get_by_role(role, name=name).first.click()

    def sign(button, why):
        page.get_by_label("Reason").fill(why)
        click(button, "button")

    with console(deployment) as url:
        assert predicted("before") is False
        for worker in workers:
            until(lambda worker=worker: [len(log["tasks"]) for log in worker.logs("assigned")][-1:] == [2])
            worker.ready()
        until(lambda: page.goto(url).ok and "5 tenants sent" in page.content())
        look(page, "fleet")

        click("Review the revisions")
        look(page, "queue")
        page.get_by_label("Find a tenant").fill("book")
        page.keyboard.press("Enter")
        expect(page.get_by_role("article")).to_have_count(1)
        expect(page.locator("li.added")).to_contain_text('channel == "phone"')
        expect(page.locator(".tile", has_text="Catches")).to_contain_text(
            re.compile(r"\+\d.*Likely \+", re.S)
        )
        page.get_by_text("that it would decide differently").focus()
        page.keyboard.press("Enter")  # from here to the approval, by keyboard alone
        expect(page.get_by_text("A new catch").first).to_be_visible()
        for _ in range(1 + page.locator("details a").count()):
            page.keyboard.press("Tab")
        page.keyboard.type("Phone fraud is real")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Revision approved")
        assert predicted("approved") is True

        page.goto(url)
        page.get_by_role("row").filter(has_text=ODD).get_by_role("link", name="Revision to review").click()
        look(page, "revision")
        sign("Reject", "<script>Not now</script>")
        expect(page.get_by_role("status")).to_contain_text(f"Revision rejected for {ODD}")
        expect(page.get_by_role("article").filter(has_text=ODD)).to_have_count(0)
        click(ODD)
        expect(page.get_by_role("heading", level=1)).to_have_text(ODD)
        expect(page.get_by_text("<script>Not now</script>")).to_be_visible()
        look(page, "odd")

        page.goto(url)
        click("bookshop")
        click("Edit the rule")
        page.get_by_label("Your draft").fill("large: amount > 500 && not verified")
        click("Try it", "button")
        expect(page.locator("mark")).to_have_text("&")
        look(page, "fault")
        page.get_by_label("Your draft").fill("large: amount > 700 and not verified\nretries: attempts >= 4")
        click("Try it", "button")
        expect(page.get_by_text("Clearly worse")).to_be_visible()
        look(page, "editor")
        sign("Apply this rule", "Fewer flags this week")
        expect(page.get_by_role("status")).to_contain_text("Rule replaced")
        assert predicted("edited") is False

        page.get_by_role("row").filter(has_text="Before the rule was replaced").get_by_role("link").click()
        expect(page.locator("li.added")).to_contain_text('channel == "phone"')
        look(page, "rollback")
        sign("Roll back", "It missed too much")
        expect(page.get_by_role("status")).to_contain_text("Rolled back")
        assert predicted("rolled-back") is True
        look(page, "tenant")

        page.get_by_role("main").get_by_role("link", name="Explain a record").click()
        page.get_by_label("Its id").fill("approved")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Record approved: flagged")).to_be_visible()
        expect(page.locator(".entries > li").first).to_contain_text(re.compile('Fired.*"phone"', re.S))
        look(page, "record")
        page.get_by_label("Its values").fill('{"amount": 20, "attempts": 1}')
        click("See its verdict", "button")
        expect(page.get_by_role("heading", name="It would be: not flagged")).to_be_visible()
        look(page, "pasted")

        workers[0].kill()  # the only one that the console was told of
        page.goto(url)
        expect(page.get_by_role("alert")).to_contain_text("A worker is down")
        look(page, "outage")

    commands = [(one["command"], one["status"]) for one in deployment.read("rules") if "id" in one]
    assert sorted(commands) == [(name, "applied") for name in ("approve", "reject", "rollback", "set-rule")]
    assert all(request.startswith(url) for request in requests)
    assert not [text for text in complaints if "Content Security Policy" in text]
