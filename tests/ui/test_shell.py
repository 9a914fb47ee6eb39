"""What every page shares: the token prompt, the empty store, failures and the policy."""

import pytest
from spans import sample_sessions

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


def test_a_server_with_tokens_asks_for_one(serve, visit, violations):
    server = serve(tokens="rw:secret")
    server.send(sample_sessions(), token="secret")
    page = visit(server, "/runs")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    assert violations(page) == []
    page.get_by_label("Token").fill("secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="tampered")).to_be_visible()
    page.reload()
    expect(page.get_by_role("link", name="tampered")).to_be_visible()
    assert "secret" not in page.url


def test_no_data_no_matches_a_partial_answer_and_a_failure_differ(serve, visit):
    server = serve()
    page = visit(server, "/search", q="tool(absent)")
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")).to_be_visible()
    server.send(sample_sessions())
    page.reload()
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_label("Time window").select_option("1h")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.get_by_text("3 runs searched")).to_be_visible()

    cut_short = server.ask("/v1/trajectories/search", q="edit", since="all") | {
        "stopped": "deadline",
        "runs_scanned": 2,
    }
    page.route("**/search?*", lambda route: route.fulfill(json=cut_short))
    page.reload()
    expect(page.get_by_text("Time ran out after the newest 2 of 3 runs")).to_be_visible()
    page.route("**/search?*", lambda route: route.abort())
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_page_whose_code_cannot_be_loaded_says_so_and_leaves_the_others(serve, visit):
    server = serve()
    server.send(sample_sessions())
    page = visit(server, "/runs")
    page.route("**/Radar*.js", lambda route: route.abort())
    page.get_by_role("link", name="Radar", exact=True).click()
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("link", name="tampered")).to_be_visible()


def test_the_filters_outlast_a_visit_to_a_run(serve, visit):
    server = serve()
    server.send(sample_sessions())
    page = visit(server, "/runs", outcome="success")
    page.get_by_role("link", name="tampered").click()
    expect(page.get_by_role("heading", name="tampered")).to_be_visible()
    page.get_by_role("link", name="Search", exact=True).click()
    expect(page).to_have_url(f"{server.url}/#/search?outcome=success")


def test_the_theme_is_chosen_and_kept(serve, visit):
    page = visit(serve(), "/runs")
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.get_by_label("Theme").select_option("dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 21)")
