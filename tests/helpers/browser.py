"""The review page in an installed Chromium or Firefox, driven through WebDriver."""

import base64
import io
import json
import shutil
from contextlib import contextmanager

import pytest
from pdfminer.high_level import extract_text
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

SIZES = {"desktop": {"width": 1400, "height": 800}, "phone": {"width": 375, "height": 667}}
_TIMEOUT_SECONDS = 30
_RECORD_ERRORS = """() => {
    window.errors = [];
    addEventListener("error", event => errors.push(event.message));
    addEventListener("unhandledrejection", event => errors.push(String(event.reason)));
    addEventListener("securitypolicyviolation", event => errors.push(event.blockedURI));
}"""


def _find_program(*names):
    """Selenium would download a program whose path it is not given."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"install {names[0]}")


def _start_chromium(download_directory):
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = _find_program("chromium", "google-chrome"), True
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_argument("--autoplay-policy=no-user-gesture-required")
    preferences = {
        "download.default_directory": str(download_directory),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(_find_program("chromedriver")))


def _start_firefox(download_directory):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _find_program("firefox-esr", "firefox"), True
    options.add_argument("-headless")
    options.set_preference("media.autoplay.default", 0)
    options.set_preference("media.default_volume", "0.0")  # otherwise it needs an audio device
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(download_directory))
    return webdriver.Firefox(options, webdriver.FirefoxService(_find_program("geckodriver")))


@contextmanager
def open_browser(name, download_directory):
    """Yield a `Browser` for `name`, which is "chromium" or "firefox", or skip the test without it."""
    start = {"chromium": _start_chromium, "firefox": _start_firefox}[name]
    with start(download_directory) as driver:
        driver.script.pin(_RECORD_ERRORS)
        yield Browser(driver, download_directory)


class Browser:
    """Elements are found by CSS selectors."""

    def __init__(self, driver, download_directory):
        self.driver, self._download_directory = driver, download_directory

    def set_size(self, name):
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=context, viewport=SIZES[name])

    def open_page(self, path, fragment="order=time"):
        self.driver.get("about:blank")
        self.driver.get(f"{path.resolve().as_uri()}#{fragment}")

    def evaluate(self, expression, *arguments):
        """Return the JSON value of `expression`, in which `parameters` is the array of `arguments`.

        Firefox's `execute_script` cannot see the page's constants.
        """
        function = f"""async text => {{
            const parameters = JSON.parse(text);
            return JSON.stringify(await ({expression}) ?? null);
        }}"""
        return json.loads(self.driver.script.execute(function, json.dumps(arguments))["value"])

    def wait_until(self, expression):
        wait = WebDriverWait(self.driver, _TIMEOUT_SECONDS, poll_frequency=0.05)
        return wait.until(lambda _: self.evaluate(expression), expression)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def list_texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(parameters[0])].map(element => element.textContent)",
            selector,
        )

    def get_box(self, selector):
        """Return the position in the viewport, with the keys of a `DOMRect`."""
        return self.evaluate(
            "document.querySelector(parameters[0]).getBoundingClientRect()", selector
        )

    def scroll_to_element(self, selector):
        """Return an element after scrolling to it. WebDriver would leave it under the player."""
        script = "arguments[0].scrollIntoView({block: 'nearest', inline: 'nearest'})"
        self.driver.execute_script(script, element := self.find(selector))
        return element

    def click(self, selector):
        self.scroll_to_element(selector).click()

    def select_option(self, selector, value):
        Select(self.scroll_to_element(selector)).select_by_value(value)

    def type_text(self, selector, text):
        (element := self.scroll_to_element(selector)).clear()
        element.send_keys(text)

    def press_keys(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def download_decisions(self, path):
        self.click("#download")
        wait = WebDriverWait(self.driver, _TIMEOUT_SECONDS, poll_frequency=0.05)
        (download,) = wait.until(
            lambda _: [
                file for file in self._download_directory.glob("*.csv") if file.stat().st_size
            ]
        )
        return shutil.move(download, path)

    def load_decisions(self, *paths):
        """Return the page's message."""
        self.evaluate("getElement('message').textContent = ''")
        self.find("#sheets").send_keys("\n".join(map(str, paths)))
        message = self.wait_until("getElement('message').textContent")
        self.click("#message")
        return message

    def print_text(self):
        """Print the page, and return the text of the PDF on one line."""
        (options := PrintOptions()).orientation = "landscape"
        content = base64.b64decode(self.driver.print_page(options))
        return " ".join(extract_text(io.BytesIO(content)).split())
