"""The page of `pz docs`, in headless Chromium. With SCREENSHOT set, it also takes the README's screenshot."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from pz_shell.api import docs, lineage
from pz_shell.api.compiling import Workspace
from tests.lineage import files
from tests.shop import SHOP, warehouse
from tests.support import CHECKOUT, Project


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is missing: apt-get install chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"), SHOP)
    project.run().error()
    return project


@contextmanager
def opened(browser, project, address="", **options):
    """Fails if the page asks for anything, or logs an error."""
    url = docs.docs(Workspace(project.path)).unwrap().file.as_uri()
    with browser.new_context(**{"viewport": {"width": 1440, "height": 810}, "offline": True, **options}) as context:
        page, trouble = context.new_page(), []
        page.on("request", lambda request: request.url.startswith(url) or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(url + address)
        yield page
    assert not trouble


def box(page, name):
    return page.locator(f'.box[data-name="{name}"]')


def names(page, selector=".box"):
    return set(page.locator(selector).evaluate_all("boxes => boxes.map(box => box.dataset.name)"))


def frames(page):
    return page.locator(".box .frame").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def all_in_view(page):
    view = page.locator("#graph").evaluate("graph => graph.getBoundingClientRect().toJSON()")
    return all(
        view["left"] <= f["left"]
        and f["right"] <= view["right"]
        and view["top"] <= f["top"]
        and f["bottom"] <= view["bottom"]
        for f in frames(page)
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_node_shows_its_sql_columns_lineage_checks_and_run(browser, shop):
    with opened(browser, shop) as page:
        assert all_in_view(page) and len(frames(page)) == 15
        box(page, "order_totals").click()
        for text in ("sum(i.amount) as total", "placed_on", "unique id", "passed", "2,800 rows", "finance"):
            expect(page.locator("#details")).to_contain_text(text)
        workspace = Workspace(shop.path)
        assert names(page, ".box.on") == lineage.lineage(workspace, "order_totals").unwrap().tables.keys()
        page.locator("[data-column=total]").click()
        assert names(page, ".box.on") == lineage.lineage(workspace, "order_totals", "total").unwrap().tables.keys()
        if os.environ.get("SCREENSHOT"):
            page.evaluate("document.activeElement.blur()")
            page.mouse.move(0, 0)
            page.screenshot(path=CHECKOUT / "docs/graph.png")
        page.get_by_role("button", name="shop.products.price").click()
        page.reload()
        expect(page.locator("h2")).to_have_text("shop.products")
        expect(page.locator(".trace")).to_contain_text("lake.revenue.net")


def test_the_latest_run(browser, shop):
    with opened(browser, shop) as page:
        expect(page.locator("#verdict")).to_contain_text("completed with failures")
        assert (names(page, ".box.failed"), names(page, ".box.skipped")) == ({"buyers"}, {"lake.buyers"})
        first, last = (
            page.locator(f'.step[title="{name}"] .bar').bounding_box() for name in ("src_shop__items", "lake.revenue")
        )
        assert first["x"] + first["width"] <= last["x"] + 2 and page.locator("button.step").count() == 17
        page.locator(".step.failed").click()
        for text in ("3 violations", "PZ0510 The message is left out", "redacted"):
            expect(page.locator("#details")).to_contain_text(text)
        assert "@example.com" not in page.content()


def test_the_keyboard_is_enough(browser, shop):
    with opened(browser, shop) as page:
        press(page, "/", *"quant")
        expect(page.get_by_role("option")).to_have_text(["shop.items✓column quantity", "priced_items✓in the SQL"])
        assert names(page, ".box.on") == {"src_shop__items", "priced_items"}
        press(page, "ArrowDown", "Enter", "ArrowLeft")
        assert names(page, ".box.chosen") < {"src_shop__items", "src_shop__products"}
        press(page, "Escape", "ArrowRight", "f")
        assert names(page, ".box.chosen") == {"priced_items"} and len(frames(page)) == 10 and all_in_view(page)
        press(page, "Enter", *["Tab"] * 5, "Enter")
        expect(page.locator("[aria-expanded=true][data-column=order_id]")).to_be_focused()
        press(page, *["Escape"] * 4)
        assert len(frames(page)) == 15 and not names(page, ".box.chosen")


def test_pan_zoom_and_theme(browser, shop):
    with opened(browser, shop, color_scheme="dark") as page:
        start = frames(page)[0]
        page.mouse.move(start["x"] + 9, start["y"] + 9)
        page.mouse.down()
        page.mouse.move(start["x"] + 69, start["y"] + 39, steps=3)
        page.mouse.up()
        moved = frames(page)[0]
        assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((60, 30), abs=1)
        assert not names(page, ".box.chosen")
        page.mouse.wheel(0, -100)
        page.get_by_role("button", name="Zoom in").click()
        assert frames(page)[0]["width"] > 1.5 * start["width"]
        press(page, "0")
        assert frames(page)[0] == pytest.approx(start)
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 27, 34)")
        page.get_by_role("button", name="Light").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_five_hundred_nodes(browser, project):
    with opened(browser, project.write(warehouse(20))) as page:
        assert len(frames(page)) == 500 and all_in_view(page) and page.locator("#labels text").count() > 50
        press(page, "/", *"mart_d7_1", "Enter")
        assert names(page) == lineage.lineage(Workspace(project.path), "mart_d7_1").unwrap().tables.keys()
        assert all_in_view(page) and frames(page)[0]["height"] > 25


def test_names_stay_text(browser, project):
    odd = "</script><!--<img src=x onerror=console.log(1)> $data & __proto__"
    project.write(files(t=f'>>append select id as "{odd}", 1 as constructor from @a -- {odd}'))
    with opened(browser, project.write({"project.yml": f"name: test\nversion: '{odd}'\n"})) as page:
        expect(page.locator(".kind")).to_contain_text(odd)
        box(page, "t").click()
        page.locator("[data-column]").first.click()
        expect(page.locator(".trace")).to_contain_text(f"db.t_out.{odd}")
        assert page.locator("pre").text_content().count(odd) == 2 and page.locator("img").count() == 0


def test_an_empty_project_on_a_phone(browser, project):
    with opened(browser, project, "#node=gone", viewport={"width": 390, "height": 800}) as page:
        press(page, "ArrowRight", "f", "+", "0")
        expect(page.locator("#details")).to_contain_text("It has no pipelines yet.")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
