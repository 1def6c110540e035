"""Who gets in, and what other web sites cannot make a browser do."""

import getpass

import pytest

from redraft.errors import RedraftError
from redraftd.config import parse
from redraftd.console import access
from redraftd.console.access import Access
from tests.support.steering import stream

TOKEN = "sixteen or more characters"
PROXY = {"url": "https://rules.example", "proxy": {"addresses": "127.0.0.1", "user_header": "X-User"}}
OWN = {"Sec-Fetch-Site": "same-origin"}


def roll_back(site, headers):
    """The status, and who is on record for it."""
    site.cluster.send("instances", *stream(1, 1))
    before = len(site.cluster.out["rules"])
    shown = site.post("/rollback?tenant=acme&checkpoint=0", {"why": "a test", "id": str(before)}, headers)
    return shown.status, [entry["who"] for entry in site.cluster.out["rules"][before:]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": "0.0.0.0"}, "open to the network"),
        ({"host": ""}, "open to the network"),
        ({"token": "short"}, "at least 16"),
        ({"token_file": "no/such/file"}, "cannot read"),
        (PROXY | {"token": TOKEN}, "not both"),
        ({"proxy": PROXY["proxy"]}, "needs url"),
        (PROXY | {"proxy": {"addresses": "0.0.0.0/0", "user_header": "X-User"}}, "must name the proxy"),
        (PROXY | {"proxy": {"addresses": "proxy", "user_header": "X-User"}}, "console.proxy"),
        ({"workers": "worker:8000"}, "must start with http"),
    ],
)
def test_an_unsafe_or_wrong_setting_stops_the_start(settings, message):
    with pytest.raises(RedraftError, match=message):
        Access(parse({"console": settings}).console)


def test_on_loopback_only_the_consoles_own_pages_can_change_anything(site):
    own = f"127.0.0.1:{site.port}"
    for headers in OWN, {"Origin": f"http://{own}"}, OWN | {"Host": f"localhost:{site.port}"}:
        assert roll_back(site, headers) == (303, [getpass.getuser()])
    for headers in (
        {},
        {"Sec-Fetch-Site": "cross-site", "Origin": f"http://{own}"},
        {"Sec-Fetch-Site": "same-site"},  # another port of this machine
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        OWN | {"Host": "other.example", "Origin": "http://other.example"},  # its name now leads to loopback
        OWN | {"X-Forwarded-For": "192.0.2.1"},
    ):
        assert roll_back(site, headers) == (403, [])
    assert "acme" not in site.get("/", {"Host": "other.example"}).html
    assert site.get("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}).status == 403
    linked = site.get("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert linked.status == 200
    for shown in linked, site.get("/no/such/page"):
        assert shown.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in shown.headers["Content-Security-Policy"]


def test_a_token_signs_a_named_person_in(open_site, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(TOKEN + "\n")
    site = open_site({"token_file": str(tmp_path / "token")})
    assert roll_back(site, OWN) == (401, [])
    assert site.get("/healthz").status == 200
    asked = site.get("/tenant?tenant=acme")
    assert (asked.status, "Caught" in asked.text) == (401, False)
    action, _ = asked.form("/sign-in")
    for fields in {"name": "Ada", "token": "wrong"}, {"name": " ", "token": TOKEN}:
        assert "Set-Cookie" not in site.post(action, fields).headers
    fields = {"name": "Adá. L", "token": TOKEN}
    assert site.post("/sign-in?then=//other.example", fields).headers["Location"] == "/"
    signed = site.post(action, fields).headers
    assert signed["Location"] == "/tenant?tenant=acme"
    assert "HttpOnly" in signed["Set-Cookie"] and TOKEN not in signed["Set-Cookie"]
    cookie = signed["Set-Cookie"].partition(";")[0]
    assert roll_back(site, OWN | {"Cookie": cookie}) == (303, ["Adá. L"])
    assert roll_back(site, {"Cookie": cookie, "Sec-Fetch-Site": "cross-site"}) == (403, [])
    renamed = cookie.replace(fields["name"].encode().hex(), b"Bo".hex())
    assert roll_back(site, OWN | {"Cookie": renamed}) == (401, [])

    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    expired = site.post(action, fields).headers["Set-Cookie"].partition(";")[0]
    assert site.get("/", {"Cookie": expired}).status == 401
    (tmp_path / "token").write_text(TOKEN + " that are new")
    assert site.get("/", {"Cookie": cookie}).status == 401


def test_only_the_named_proxy_says_who_it_is(open_site):
    site, through = open_site(PROXY), {"Origin": "https://rules.example", "X-User": "ada@example.com"}
    assert roll_back(site, through) == (303, ["ada@example.com"])
    assert roll_back(site, through | {"Host": "rules.example"}) == (303, ["ada@example.com"])
    assert roll_back(site, OWN) == (403, [])
    assert roll_back(site, through | OWN | {"Host": "other.example"}) == (403, [])
    elsewhere = open_site(PROXY | {"proxy": PROXY["proxy"] | {"addresses": "192.0.2.0/24"}})
    assert roll_back(elsewhere, through | {"X-Forwarded-For": "192.0.2.1"}) == (403, [])


def test_read_only_shows_and_tries_but_changes_nothing(open_site):
    site = open_site({"read_only": True})
    site.teach()
    assert "Catches" in site.get("/review").text and "Approve" not in site.get("/review").text
    assert not site.get("/tenant?tenant=acme").links("/rollback")
    tried = site.post("/edit?tenant=acme", {"rule": "a or c"})
    assert "Clearly better" in tried.text and "Apply" not in tried.text
    assert roll_back(site, OWN) == (403, [])
