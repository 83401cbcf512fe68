"""What the tests of a conversation's page do on it."""

from tests.support.browser import PLAIN_HOST


def composer(page):
    return page.get_by_label("Message", exact=True)


def say(page, text):
    composer(page).fill(text)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def draft_text(page):
    return page.locator(".sheet .markdown")


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.suggested_filename, download.value.path().read_bytes()


def lose_the_answer(route):
    route.fetch()
    route.abort()


def sign_in_at(page, url, api):
    page.goto(url)
    page.get_by_label("API key").fill(api.key)
    page.keyboard.press("Enter")
    return page


def move_to_plain_http(page, api):
    sign_in_at(page, page.url.replace("127.0.0.1", PLAIN_HOST), api)


def second_tab(page, api):
    return sign_in_at(page.context.new_page(), page.url, api)
