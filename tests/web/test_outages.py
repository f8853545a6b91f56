"""`moorage web` as its own process, while PostgreSQL and RabbitMQ stop in turn."""

from playwright.sync_api import expect

from tests.servers import Postgres, RabbitMQ
from tests.support.build import host, request
from tests.support.stack import Stack


def test_the_pages_say_which_server_is_down_and_recover(tmp_path, page, browser):
    with (
        Postgres(config={"fsync": "off"}) as database,
        RabbitMQ() as broker,
        Stack(tmp_path, broker.url, database.create_database()) as stack,
        browser.new_page() as other,
    ):
        stack.fleet(host("a"))
        worker, web = stack.worker(), stack.start("web")
        worker.ready()
        page.goto(web.ready().url)
        page.evaluate("window.neverReloaded = true")

        def is_live_again(instance):
            expect(page.locator("#connection")).to_have_text("live")
            worker.ready()
            assert web.ready().post("/api/v1/requests", request(instance)).json()["host"] == "a"
            expect(page.get_by_role("link", name=instance, exact=True)).to_be_visible()

        is_live_again("before")

        database.stop()
        expect(page.locator("#connection")).to_have_text("disconnected")
        expect(page.locator("#lost")).to_contain_text("postgresql://")
        expect(page.get_by_role("link", name="before", exact=True)).to_be_visible()
        assert other.goto(f"{web.url}/fleet").status == 503
        expect(other.locator("h1")).to_have_text("A server cannot be reached")
        database.start()
        expect(other.locator("h1")).to_have_text("Fleet")
        is_live_again("after-the-database")

        broker.stop()
        expect(page.locator("#live")).to_contain_text("The broker cannot be reached")
        expect(page.locator("#connection")).to_have_text("stale")
        other.reload()
        expect(other.locator("main")).to_contain_text("The broker cannot be reached")
        expect(other.locator("#hosts")).to_contain_text("224 GiB")
        broker.start()
        is_live_again("after-the-broker")
        assert page.evaluate("window.neverReloaded")
