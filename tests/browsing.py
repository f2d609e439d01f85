"""What an operator does in the console, for the tests that drive Chromium."""

from playwright.async_api import expect

expect.set_options(timeout=40_000)


async def go(page, name):
    await page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(name)


async def press(within, name, notice=None):
    await within.get_by_role("button", name=name).first.click()
    if notice:
        page = getattr(within, "page", within)
        await expect(page.get_by_role("status")).to_contain_text(notice)


async def width(page):
    """More than the window's if anything overflows it."""
    return await page.evaluate("document.documentElement.scrollWidth")
