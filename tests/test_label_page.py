"""The page of `sidelight label`, driven in Chromium by the keyboard alone."""

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import expect

import sidelight as sl
from worlds import machines

COMMAND = "machines.csv --id serial --side c_lab --labels labels.csv"
# In milliseconds. A fit may take long while other tests run.
PATIENCE = 120_000


class Tab:
    def __init__(self, browser, sitting, width=1200):
        self.page = browser.new_page(viewport={"width": width, "height": 800})
        self.page.set_default_timeout(PATIENCE)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(sitting.url)
        self.wait()

    def wait(self):
        self.page.wait_for_selector("#row[aria-busy=false]")
        assert not self.errors

    @property
    def row(self):
        return int(self.page.get_attribute("#row", "data-row")) - 1

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def enter(self, text):
        self.page.keyboard.type(text)
        self.press("Enter")

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=PATIENCE)


def sheet(folder):
    return pd.read_csv(folder / "labels.csv")


def test_forty_rows_an_undo_a_kill_and_a_model(browser, label, tmp_path):
    table, state, _ = machines(tmp_path)
    keys = {"sound": "1", "worn": "2"}
    command = f"{COMMAND} --classes sound,worn"
    sitting = label(command)
    tab = Tab(browser, sitting)
    for _ in range(22):
        tab.press(keys[state[tab.row]])
    row = tab.row
    tab.press("1" if state[row] == "worn" else "2", "ArrowLeft")
    assert tab.row == row
    tab.press(keys[state[row]])
    sitting.kill()
    tab.press("1")
    tab.shows("#alert", "The command has stopped")

    tab = Tab(browser, label(command))
    tab.shows("#count", "23 rows")
    for _ in range(17):
        tab.press(keys[state[tab.row]])
    tab.shows("#progress", "Tested on 4 rows")
    tab.press("Control+s")
    tab.shows("#saved", "Saved a model of 40")
    written = sheet(tmp_path)
    assert len(written) == written.row.nunique() == 40
    assert (written.label == state[written.row - 1]).all()
    fresh = ~table.index.isin(written.row - 1)
    assert sl.load(tmp_path / "labels.safetensors").score(table[fresh], state[fresh]) > 0.93


def test_new_classes_numbers_and_several_targets(browser, label, tmp_path):
    machines(tmp_path)
    tab = Tab(browser, label(f"{COMMAND} --label state,wear"))
    tab.enter("worn")
    tab.enter("-2,5")
    tab.press("+")
    tab.enter("sound")
    tab.press("?", "ArrowRight", "1", "ArrowLeft", "2")
    tab.enter("1e3")
    assert sheet(tmp_path)[["state", "wear"]].to_numpy().tolist() == [
        ["worn", "-2.5"],
        ["sound", "cannot tell"],
        ["sound", "1000"],
    ]


def test_a_held_key_labels_one_row_and_a_second_tab_follows(browser, label, tmp_path):
    machines(tmp_path)
    sitting = label(f"{COMMAND} --classes y,n")
    first, second = Tab(browser, sitting), Tab(browser, sitting)
    for _ in range(5):
        first.page.keyboard.down("n")
        first.wait()
    assert sheet(tmp_path).label.tolist() == ["n"]
    second.shows("#count", "1 row")
    assert second.row == first.row


def test_the_guess_and_the_side_data_are_switched_by_key(browser, label, tmp_path):
    _, state, _ = machines(tmp_path)
    sitting = label(COMMAND)
    sitting.answer_from(state, 11)
    guess = sitting.settle()["targets"][0]["guess"]
    tab = Tab(browser, sitting)
    assert ("guess:" in tab.page.inner_text("main"), "c_lab" in tab.page.inner_text("main")) == (False, True)
    tab.press("Alt+g", "Alt+h")
    assert guess in ("worn", "sound")
    assert (f"guess: {guess}" in tab.page.inner_text("main"), "c_lab" in tab.page.inner_text("main")) == (
        True,
        False,
    )


def test_users_text_stays_text_and_fits_400_pixels(browser, label, tmp_path):
    markup = "<img src=x onerror=document.title=1></p><b>" + "w" * 50
    rng = np.random.default_rng(0)
    words = ["pump", "valve", "seal", "leak", "noise", "heat", "belt"]
    notes = [f"{markup} {' '.join(rng.choice(words, 30))}" for _ in range(40)]
    for row in range(40):
        Image.new("RGB", (900, 300), (6 * row, 0, 0)).save(tmp_path / f"{row}.png")
    table = pd.DataFrame(
        {"note": notes, markup: [markup, "b"] * 20, "photo": [f"{row}.png" for row in range(40)]}
    )
    table.assign(trace=list(rng.normal(size=(40, 64)))).to_parquet(tmp_path / "t.parquet")
    tab = Tab(browser, label("t.parquet --signal trace --labels labels.csv"), width=400)
    tab.enter(markup)
    tab.shows("#targets", markup)
    tab.shows("#row figure p", notes[tab.row])
    assert tab.page.locator("b").count() == 0
    assert (tab.page.locator("img").count(), tab.page.locator("#row polyline").count()) == (1, 1)
    assert tab.page.locator("html").evaluate("page => page.scrollWidth") <= 400
