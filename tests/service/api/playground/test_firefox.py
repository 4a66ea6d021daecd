"""The page in Firefox. Selenium drives it, as Playwright needs a build of its own."""

import shutil

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.service.api.playground.page import (
    CORRECTED,
    HOST,
    KEY,
    TEAM_KEY,
    TEXT,
    translated,
    with_alternatives,
)
from tests.support.server import wait_until

pytestmark = pytest.mark.clients


class FirefoxTab:
    def __init__(self, driver):
        self.driver = driver

    def __call__(self, selector):
        """Waits until such an element is shown, and returns it."""

        def shown(driver):
            found = driver.find_elements(By.CSS_SELECTOR, selector)
            return next((one for one in found if one.is_displayed()), None)

        # A reload or a redraw can replace an element between finding it and looking at it.
        wait = WebDriverWait(
            self.driver,
            30,
            poll_frequency=0.02,
            ignored_exceptions=[StaleElementReferenceException],
        )
        return wait.until(shown, f"{selector} was never shown.")

    def read(self, selector, name="textContent"):
        script = "return document.querySelector(arguments[0])?.[arguments[1]]"
        return self.driver.execute_script(script, selector, name)

    def expect(self, selector, value, name="textContent"):
        wait_until(lambda: self.read(selector, name) == value, 30)

    def press_control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(
            Keys.CONTROL
        ).perform()

    def paste(self, selector, text):
        """Puts a text in place of a field's, as one change."""
        self(selector).click()
        self.press_control("a")
        self.driver.execute_script("document.execCommand('insertText', false, arguments[0])", text)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads):
    program, driver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    assert program, "Firefox is missing."  # Selenium would look for either on the web.
    assert driver, "geckodriver is missing."
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    options.set_capability("unhandledPromptBehavior", "ignore")
    options.set_preference("network.dns.localDomains", HOST)
    options.set_preference("network.proxy.type", 0)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as running:
        yield running


@pytest.fixture
def tab(firefox, address):
    """A new one, with the key typed. Any script error fails the test."""
    faults = []
    firefox.switch_to.new_window("tab")
    handler = firefox.script.add_javascript_error_handler(faults.append)
    firefox.get(address)
    tab = FirefoxTab(firefox)
    tab("#key").send_keys(KEY, Keys.ENTER)
    wait_until(lambda: tab.read("#target", "value"))
    for picker, name in {"#source": "English", "#target": "German"}.items():
        tab.paste(picker, name)
        tab(picker).send_keys(Keys.ENTER)
    yield tab
    firefox.script.remove_javascript_error_handler(handler)
    assert faults == []


def test_a_text_is_translated_pointed_at_and_copied(tab, served):
    text, translation = with_alternatives(served)
    tab.paste("#input", text)
    tab.expect("#output", translation["text"])
    tab("#heat-map")  # The text streams in before its words can be pointed at.
    tab("#output").send_keys(Keys.ARROW_RIGHT)
    assert tab("#backdrop .lit").get_property("textContent") in text
    tab("#versions label:nth-child(2)").click()
    tab.expect("#output", picked := translation["alternatives"][0]["text"])
    tab("#copy").click()
    tab.expect("#copy", "Copied")
    tab("#clear").click()
    tab.expect("#input", "", "value")
    tab.press_control("v")
    tab.expect("#input", picked, "value")


def test_languages_are_swapped(tab, served):
    tab("#target").click()
    tab("#target").send_keys("fre", Keys.TAB)
    tab.paste("#input", TEXT)
    tab.expect("#output", french := translated(served, target="fr")["text"])
    tab("#swap[aria-disabled=false]").click()
    tab.expect("#output", translated(served, french, source="fr", target="en")["text"])


def test_the_text_field_grows_with_its_text(tab):
    before = tab("#input").size["height"]
    tab.paste("#input", "1\n" * 8)
    assert tab("#input").size["height"] > before


def test_a_correction_applies_to_a_file_and_goes_with_its_key(tab, downloads, tmp_path):
    tab("#input").send_keys(TEXT)
    tab("#correct[aria-disabled=false]").click()
    tab.paste("#example-target", CORRECTED)
    tab("#correction .primary").click()
    tab.expect("#output", CORRECTED)
    (path := tmp_path / "notes.txt").write_text(TEXT)
    tab.driver.find_element(By.ID, "file").send_keys(str(path))
    tab("#document-list a").click()
    saved = downloads / "notes.de.txt"
    wait_until(lambda: saved.exists() and saved.read_text() == CORRECTED)

    tab("#forget-key").click()
    tab.driver.switch_to.alert.accept()
    tab("#key").send_keys(TEAM_KEY, Keys.ENTER)
    tab("#quota")
    tab("#input").click()
    tab.press_control("z")
    assert tab.read("#input", "value") == ""
    tab.paste("#input", "42")
    tab("#correct[aria-disabled=false]").click()
    for _ in range(3):
        tab.press_control("z")
        assert tab.read("#example-target", "value") == "42"
    assert "Bahnhof" not in tab.driver.page_source
