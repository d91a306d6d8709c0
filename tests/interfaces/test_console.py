"""The console's flows, in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from manyhop.client import Client
from tests.evaluation import world
from tests.interfaces.scripted_log import CORRECTED_JOB, as_stream
from tests.service.helpers import eventually
from tests.service.scripted import DOCUMENTS, ENDLESS, QUESTION

pytestmark = pytest.mark.browser

# Chromium otherwise calls its maker's hosts as it starts.
OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(need):
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    path = need(next(filter(None, found), None), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Every test also checks for script errors, policy violations and outside requests."""
    problems = []
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", problems.append)
    page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or problems.append(r.url))
    yield page
    context.close()
    assert problems == []


def sign_in(page, server, key, at=""):
    page.goto(f"{server.url}/{at}")
    page.get_by_label("API key").fill(server.keys.get(key, key))
    page.keyboard.press("Enter")


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def go(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_ask_open_a_citation_and_give_feedback_by_keyboard_alone(page, films):
    sign_in(page, films, "reader")
    expect(page.get_by_label("Question")).to_be_focused()
    page.keyboard.type(f"{QUESTION}\n")
    expect(page.get_by_role("region", name="Answer")).to_contain_text("Answered")
    expect(page.locator(".short")).to_have_text("Brno")
    expect(page.locator(".step[data-state=accepted] .value").first).to_have_text("Ines Moravec")

    citation = page.get_by_role("button", name="Citation 2")
    tab_to(page, citation)
    with page.expect_response(re.compile("/passages/")) as passage:
        page.keyboard.press("Enter")
    assert passage.value.ok
    expect(page.locator("dialog mark")).to_have_text("Ines Moravec was born in Brno.")
    page.keyboard.press("Escape")
    expect(citation).to_be_focused()

    tab_to(page, page.get_by_role("button", name="Wrong"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("The right answer")).to_be_focused()
    page.keyboard.type("Prague\n")
    expect(page.get_by_text("Feedback saved.")).to_be_visible()
    stored = films.backend.jobs.feedback()[-1]
    assert (stored.helpful, stored.answer, stored.job_id in page.url) == (False, "Prague", True)

    page.locator("main").focus()
    page.keyboard.press("/")
    expect(page.get_by_label("Question")).to_be_focused()


def test_a_running_job_survives_a_reload_and_can_be_stopped(page, films):
    sign_in(page, films, "reader")
    ask(page, ENDLESS)
    expect(page.locator(".bar.busy").first).to_be_visible()
    jobs = films.backend.jobs.running()
    page.reload()
    expect(page.get_by_label("Question")).to_have_value(ENDLESS)
    assert films.backend.jobs.running() == jobs
    press(page, "Stop")
    expect(page.locator(".verdict .pill")).to_have_text("cancelled")


def test_steps_light_up_and_are_corrected_or_pruned_across_dropped_connections(page, films):
    """Each connection gets the next part of a scripted log, and is then dropped."""
    waiting = []
    page.route("**/jobs/scripted/events", lambda route: waiting.append(route))

    def send(first, last):
        while not waiting:
            page.wait_for_timeout(20)
        route = waiting.pop()
        assert route.request.headers.get("last-event-id") == (str(first) if first else None)
        route.fulfill(content_type="text/event-stream", body=as_stream(CORRECTED_JOB[first:last]))

    def states(*expected):
        expect(page.locator(".step .pill")).to_have_text(list(expected))

    sign_in(page, films, "reader", "#/ask/scripted")
    send(0, 5)
    states("running", "waiting", "running")
    send(5, 9)
    states("correcting", "running", "pruned")
    send(9, 11)
    states("corrected", "waiting", "pruned")
    send(11, None)
    states("corrected", "accepted", "pruned")
    expect(page.locator(".short")).to_have_text("Brno")
    expect(page.locator(".graph path")).to_have_count(5)

    # The correction of step 1 ran beside the first attempt at step 2.
    correction = page.locator(".bar.correction").bounding_box()
    attempt = page.get_by_role("img", name="Where was Pavel Danek born?").bounding_box()
    assert correction["x"] <= attempt["x"] < correction["x"] + correction["width"]
    page.locator(".step").first.click()
    expect(page.locator("dialog")).to_contain_text("overturned (was Pavel Danek)")


def test_past_jobs_and_logs(page, films):
    headers = {"Authorization": f"Bearer {films.keys['board']}"}
    job_id = films.http.post("/query", json={"query": QUESTION}, headers=headers).json()["job_id"]
    sign_in(page, films, "board")
    go(page, "Jobs")
    page.get_by_role("table").get_by_role("link", name=QUESTION).first.click()
    expect(page.locator(".timeline")).to_contain_text("Where was Ines Moravec born?")
    page.get_by_role("link", name="Every event").click()
    expect(page.get_by_label("Job id")).to_have_value(job_id)
    page.get_by_label("Event type").fill("job_complete ")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Violations only").check()
    press(page, "Filter")
    expect(page.get_by_text("No rows match.")).to_be_visible()


def test_documents_are_uploaded_and_deleted_and_markup_stays_text(page, server):
    name = "<img src=x onerror=alert(1)> #1?.txt"
    sentence = f"Glass Harbor was directed by Ines Moravec {MARKUP}."
    page.goto(server.url)
    page.get_by_role("link", name="Add some.").click()
    files = {name: f"Some words before. {sentence}".encode(), "empty.txt": b""}
    page.get_by_label("Choose files").set_input_files(
        [{"name": n, "mimeType": "text/plain", "buffer": text} for n, text in files.items()]
    )
    page.get_by_label("Only for groups").fill("press")
    press(page, "Upload")
    expect(page.get_by_role("status")).to_contain_text("empty.txt: the file is empty")
    expect(page.get_by_role("row", name=name)).to_contain_text("press")
    injected = page.locator("main img, main b, dialog img, dialog b")
    expect(injected).to_have_count(0)

    go(page, "Ask")
    ask(page, f"Who directed Glass Harbor? {MARKUP}")
    page.locator(".verdict .source").click()
    expect(page.locator("dialog h2")).to_have_text(name)
    expect(page.locator("dialog .passage")).to_have_text(f"Some words before. {sentence}")
    expect(page.locator("dialog mark")).to_have_text(sentence)
    expect(injected).to_have_count(0)
    press(page, "Close")
    go(page, "Jobs")
    expect(page.get_by_role("table")).to_contain_text(MARKUP)

    go(page, "Documents")
    press(page, f"Delete {name}")
    press(page, "Delete")
    expect(page.get_by_role("row", name=name)).to_have_count(0)
    assert [d["id"] for d in server.http.get("/documents").json()["documents"]] == ["empty.txt"]


def test_an_upload_with_no_groups_typed_is_open_to_everyone(page, server):
    page.goto(f"{server.url}/#/documents")
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"The gate opens at six."}
    page.get_by_label("Choose files").set_input_files([file])
    press(page, "Upload")
    expect(page.get_by_role("row", name="a.txt")).to_contain_text("everyone")


def test_long_lists_are_paged(page, server):
    server.upload("many.jsonl", "\n".join(f'{{"id": "d{n:02}", "text": "A."}}' for n in range(53)))
    page.goto(f"{server.url}/#/documents")
    press(page, "Next")
    expect(page.locator("tbody strong")).to_have_text(["d50", "d51", "d52"])
    expect(page.get_by_role("button", name="Previous")).to_be_focused()


def test_keys_are_created_used_and_revoked(page, server):
    server.upload("films.jsonl", DOCUMENTS)
    page.goto(f"{server.url}/#/keys")
    server.keys = {}
    for name in ("root", "guest"):
        page.get_by_label("Name").fill(name)
        press(page, "Create key")
        server.keys[name] = page.locator("dialog code").inner_text()
        press(page, "Close")
        expect(page.get_by_role("row", name=name)).to_be_visible()
    press(page, "Sign out root")

    sign_in(page, server, "guest", "#/documents")
    expect(page.get_by_role("row", name="Glass Harbor")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Upload|Delete"))).to_have_count(0)
    expect(page.get_by_role("link", name="Keys")).to_have_count(0)
    press(page, "Sign out guest")

    sign_in(page, server, "root", "#/keys")
    press(page, "Revoke guest")
    press(page, "Revoke")
    expect(page.get_by_role("row", name="guest")).to_contain_text("revoked")
    press(page, "Sign out root")
    sign_in(page, server, "guest")
    expect(page.get_by_text("the key is unknown or was revoked")).to_be_visible()


def test_a_run_is_shown_and_a_prompt_is_rejected_blocked_and_forced(page, start_server):
    server = start_server(models=world.Models())
    server.upload("films.jsonl", world.documents())
    wrong = world.FILMS[0].case("wrong").model_copy(update={"answers": [MARKUP]})
    with Client(server.url) as client:
        run = client.evaluate([*world.OPEN_CASES, wrong], wait=True)
        assert (client.runs(), len(client.results(run.run_id))) == ([run], 3)
        assert client.summary().passed == 2

        page.goto(f"{server.url}/#/evaluation")
        expect(page.locator(".tiles")).to_contain_text("2 of 3")
        expect(page.get_by_role("region", name="Dimensions")).to_contain_text("answer correctness")
        expect(page.get_by_role("region", name="Blame").locator("tbody tr")).to_have_count(1)
        expect(page.get_by_role("row", name=wrong.question)).to_contain_text(MARKUP)

        client.propose("explain", MARKUP)
        go(page, "Prompts")
        expect(page.locator(".diff ins")).to_have_text(f"+{MARKUP}")
        press(page, "Reject")
        expect(page.get_by_text("rejected by operator")).to_be_visible()

        client.propose("explain", "Reply in three words.")
        page.reload()
        press(page, "Approve")
        expect(page.get_by_role("row", name="answer correctness")).to_contain_text("-66.7")
        expect(page.get_by_role("row", name="overall")).to_contain_text("regression")
        assert "three words" not in client.prompts()["explain"]
        press(page, "Force this change")
        press(page, "Force")
        expect(page.get_by_text("Version 1 is live.")).to_be_visible()
        assert client.prompts()["explain"] == "Reply in three words."
        client.rollback()
        assert "three words" not in client.prompts()["explain"]

    go(page, "Evaluation")
    press(page, "Run the built-in suite")
    expect(page.get_by_role("region", name="Runs").locator("tbody tr").first).to_contain_text(
        "builtin"
    )


def test_a_rewrite_is_proposed_accepted_cases_are_run_and_a_run_is_cancelled(page, start_server):
    models, case = world.Models(), world.FILMS[0].case("accepted")
    server = start_server({"evaluation": {"credit_period_s": 0.05}}, models)
    server.upload("films.jsonl", world.documents())
    with Client(server.url) as client:
        client.evaluate(world.OPEN_CASES, wait=True)
        client.approve(client.propose("explain", "Reply in three words.").id, force=True)
        client.evaluate(world.OPEN_CASES, wait=True)
        page.goto(f"{server.url}/#/prompts")
        press(page, "Propose a rewrite")
        expect(page.locator(".diff ins").first).to_have_text("+Retell the passages in full.")

        go(page, "Evaluation")
        press(page, "Run the accepted cases")
        expect(page.get_by_text("no case has been accepted yet")).to_be_visible()
        job_id = client.ask(case.question).job_id
        server.http.post(f"/jobs/{job_id}/feedback", json={"rating": "down"}).raise_for_status()
        eventually(lambda: client.cases("pending"))
        server.http.post(f"/eval/cases/{job_id}/accept", json={"answers": case.answers})
        press(page, "Run the accepted cases")
        expect(page.locator(".tiles")).to_contain_text("1 of 1")

        models.generator.delay_s = 600
        client.evaluate(world.OPEN_CASES)
        page.reload()
        press(page, "Cancel")
        expect(page.get_by_role("region", name="Runs")).to_contain_text("cancelled")
        assert client.runs()[0].state == "cancelled"


def test_the_theme_follows_the_system_until_one_is_chosen(page, films):
    body, light, dark = page.locator("body"), "rgb(246, 246, 250)", "rgb(14, 15, 22)"
    page.goto(films.url)
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    press(page, "Light theme")
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_the_page_forbids_outside_addresses_and_serves_only_its_own_files(films):
    policy = films.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|http|\*", policy)
    assert films.http.get("/console/..%2F__init__.py").status_code == 404
