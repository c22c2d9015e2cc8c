"""The service's pages, in a real browser and over plain HTTP."""

import re
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.service.jobs import rig
from tests.service.report.browser import PHONE, chromium, needs_chromium

MARKUP = "<img src=x onerror=alert(1)> & {{ 7 * 7 }}"
PATIENCE = 60_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with rig.Service(rig.environment(tmp_path_factory.mktemp("pages")), "--ray", "off") as service:
        yield service


@pytest.fixture(scope="module")
def finished(service, tmp_path_factory):
    plan = rig.write_plan(tmp_path_factory.mktemp("plan"), rig.LASSO + f'name = "{MARKUP}"')
    return service.client.wait(service.client.submit(plan, name=MARKUP + "x" * 150))


@contextmanager
def visiting(service, path, **device):
    """Whatever is done on the page, it asks only the service, and no address holds the token."""
    with chromium() as browser:
        page, addresses, errors = browser.new_page(**device), [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.goto(service.url + path)
        yield page
    assert errors == []
    assert all(url.startswith((service.url, "data:", "blob:")) for url in addresses)
    assert service.token not in " ".join(addresses) + service.log.read_text()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


@contextmanager
def signed_in_client(service):
    with httpx.Client(base_url=service.url, trust_env=False) as client:
        assert client.post("/sign-in", data={"token": service.token}).status_code == 303
        yield client, re.search(r'name="csrf" value="(.+?)"', client.get("/").text)[1]


@needs_chromium
def test_a_link_to_a_report_leads_through_signing_in_to_its_charts(service, finished):
    with visiting(service, f"/jobs/{finished.id}/report.html") as page:
        assert "onerror" not in page.content()
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("not this service's token")
        sign_in(page, service.token)
        page.wait_for_selector("body[data-drawn]", timeout=PATIENCE)
        assert page.locator(".main-svg").count() > 0
        assert page.evaluate("window.origin") == "null"
        (cookie,) = page.context.cookies()
        assert cookie["httpOnly"]
        assert service.token not in cookie["value"]

        page.goto(service.url)
        page.get_by_role("button", name="Sign out").click()
        page.context.add_cookies([cookie])
        assert page.goto(f"{service.url}/jobs/{finished.id}").status == 401


@needs_chromium
def test_a_job_is_watched_cancelled_and_resumed(service, tmp_path):
    gate = rig.Gate(service.env)
    plan = rig.write_plan(tmp_path, rig.gated() + "timeout = 600")
    gate.reset(allow=20)
    with visiting(service, "/") as page:
        sign_in(page, service.token)
        page.get_by_label("Part of a name").fill("watched")
        page.get_by_role("button", name="Filter").click()
        expect(page.get_by_text("No job matches")).to_be_visible()
        service.client.submit(plan, name="A watched job")
        row = page.locator("tbody tr")
        expect(row).to_contain_text("(partial)", timeout=PATIENCE)
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_contain_text("cancelled")
        gate.open()
        row.get_by_role("link", name="A watched job").click()
        expect(page.get_by_text("Partial scores")).to_be_visible()
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("link", name="Report")).to_be_visible(timeout=PATIENCE)
        expect(page.get_by_text("95% interval")).to_be_visible()


@needs_chromium
def test_users_text_stays_text_and_fits_a_phone(service, finished):
    with visiting(service, "/docs", **PHONE) as page:
        expect(page.get_by_text("POST /v1/jobs/{job_id}/cancel")).to_be_visible()
        page.goto(service.url)
        sign_in(page, service.token)
        for path, count in (("/", 1), (f"/jobs/{finished.id}", 2)):
            page.goto(service.url + path)
            assert page.locator("main").inner_text().count(MARKUP) == count
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_without_signing_in_nothing_is_shown_or_done(service, finished):
    paths = ["/", f"/jobs/{finished.id}", f"/jobs/{finished.id}/report.html", "/jobs/jabsent"]
    with httpx.Client(base_url=service.url, trust_env=False) as client:
        answers = [client.get(path, params={"token": service.token}) for path in paths]
        answers += [client.post(f"/jobs/{finished.id}/{verb}") for verb in ("cancel", "resume")]
        assert {answer.status_code for answer in answers} == {401}
        assert not any("onerror" in answer.text for answer in answers)
        assert client.post("/sign-in", content=bytes(100_000)).status_code == 413


def test_the_cookie_opens_only_the_pages(service, finished):
    with signed_in_client(service) as (client, _):
        assert client.get(f"/jobs/{finished.id}").status_code == 200
        assert "There is no job" in client.get("/jobs/jabsent").text
        assert client.get("/v1/jobs").status_code == 401
        assert client.get(f"/jobs/{finished.id}/predictions.parquet").status_code == 404


@pytest.mark.parametrize(
    ("headers", "has_csrf", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, True, 303),
        ({"Sec-Fetch-Site": "same-origin"}, False, 403),
        ({"Sec-Fetch-Site": "same-site"}, True, 403),
        ({"Origin": "http://127.0.0.1:1"}, True, 403),
        ({"Origin": "null"}, True, 403),
    ],
)
def test_only_the_pages_own_forms_act(service, finished, headers, has_csrf, status):
    with signed_in_client(service) as (client, csrf):
        form = {"csrf": csrf if has_csrf else "é"}
        answer = client.post(f"/jobs/{finished.id}/cancel", data=form, headers=headers)
    assert answer.status_code == status


@pytest.mark.parametrize("back", ["//other.test", "https://other.test", "/\\other.test"])
def test_signing_in_leads_to_no_other_site(service, back):
    form = {"token": service.token, "back": back}
    answer = httpx.post(f"{service.url}/sign-in", data=form, trust_env=False)
    assert answer.headers["Location"] == "/"
