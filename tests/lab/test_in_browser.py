"""Browser tests of the widgets. Set MCTSLAB_SCREENSHOTS to a directory to save screenshots."""

import io
import re

import numpy as np
import pytest
from PIL import Image

import mctslab as ml
from mctslab.games.joystick import ACTION_NAMES

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


def press_button(widget, name):
    widget.get_by_role("button", name=name, exact=True).click()


def get_step_counter(widget):
    return widget.locator(".controls .count")


def wait_until_idle(widget):
    expect(widget).not_to_have_attribute("aria-busy", "true")


def is_notebook_save(request):
    return request.method == "PUT" and "/api/contents/" in request.url


def test_large_tree_explains_choice_and_slider_selects_snapshots(lab):
    widget = lab.run_cell(
        "game = ml.make('cookie_lover')\n"
        "planner = ml.VTS(simulations=100_000)\n"
        "planner.search(game, game.reset(0), previous=ml.search.History(length=4))"
    )
    game = ml.make("cookie_lover")
    planner = ml.VTS(simulations=100_000)
    tree = planner.search(game, game.reset(0), previous=ml.search.History(length=4))
    assert len(tree) > 100_000
    rows = widget.locator("tbody tr")
    expect(rows).to_have_count(4 + 18)
    expect(rows.first.locator(".marker.multiplier")).to_be_visible()

    length, played = rows.nth(3), rows.nth(4)
    expect(length.locator(".label, .role")).to_have_text([f"length {tree.length}", "chosen length"])
    expect(played.locator(".label, .role")).to_have_text([tree.label(tree.best), "played"])
    expect(widget.locator(".explanation")).to_contain_text(
        re.compile(
            f"length {tree.length}.*most visits.*plays {ACTION_NAMES[tree.best_action]}", re.S
        )
    )
    expect(played.locator(".visits")).to_have_text(f"{tree.nodes[tree.best].visits:,}")
    shown = [float(played.locator(column).inner_text()) for column in (".value", ".bonus")]
    assert shown == pytest.approx([tree.nodes[tree.best].value, tree.bonus(tree.best)], rel=1e-3)

    length.get_by_role("button").click()
    expect(rows).to_have_count(4)
    widget.get_by_role("slider").press("Home")
    expect(widget.locator(".count")).to_have_text("3 nodes after simulation 1")
    widget.get_by_role("slider").press("End")
    expect(rows).to_have_count(4)
    press_button(widget, "Open the best line")
    expect(widget.locator("tr.best")).to_have_count(1 + len(tree.best_line()))
    widget.get_by_text("How to read this").click()
    expect(widget.get_by_text("add up to one less")).to_be_visible()


def test_player_steps_two_episodes_and_shows_tree_of_step(lab):
    widget = lab.run_cell(
        "ml.lab.Player(ml.play('cookie_lover', ml.CA(8, simulations=99), max_frames=350),"
        "ml.play('cookie_lover', 'VTS', max_frames=400))"
    )
    episodes = [
        ml.play("cookie_lover", ml.CA(8, simulations=99), max_frames=350),
        ml.play("cookie_lover", "VTS", max_frames=400),
    ]
    titles = [
        "CA8 on cookie_lover, simulations=99, max_frames=350",
        "VTS on cookie_lover, simulations=256, max_frames=400",
    ]
    expect(widget.locator(".panel b")).to_have_text(titles)
    screen = widget.locator("img").first
    start = screen.get_attribute("src")

    widget.get_by_label("Step", exact=True).fill("58")
    expect(get_step_counter(widget)).to_have_text("step 59 of 80")
    for button in "+1 step", "+1 step", "\N{MINUS SIGN}1 step":
        press_button(widget, button)
    wait_until_idle(widget)
    expect(get_step_counter(widget)).to_have_text("step 60 of 80")
    assert screen.get_attribute("src") != start
    for summary, episode in zip(widget.locator(".summary").all(), episodes, strict=True):
        expect(summary).to_contain_text(f"(macro of {episode.lengths[59]})")
        expect(summary).to_contain_text(re.compile(f"score {sum(episode.rewards[:60]):g}$"))
    expect(widget.locator(".end-message:visible")).to_have_count(0)

    widget.get_by_text("Show the tree").last.click()
    expect(widget.locator(".tree b")).to_have_text(f"{titles[1]}, step 60")
    action = ACTION_NAMES[episodes[1].actions[59]]
    expect(widget.locator(".explanation")).to_contain_text(re.compile(f"It plays {action}[,.]"))

    press_button(widget, "Play")
    end_messages = ["Frame cap at step 70", "Frame cap at step 80"]
    expect(widget.locator(".end-message:visible")).to_have_text(end_messages)
    press_button(widget, "Replay")
    expect(widget.locator(".end-message:visible")).to_have_count(0)


def test_player_scrolls_to_tree_of_pruned_plans_and_closes_it_on_seek(lab):
    lab.page.set_viewport_size({"width": 1300, "height": 700})
    widget = lab.run_cell("ml.play('shooter', ml.Adaptive(simulations=30), max_frames=50)")
    press_button(widget, "+1 step")
    expect(get_step_counter(widget)).to_have_text("step 2 of 10")
    widget.get_by_text("Show the tree").click()
    for selector in ".explanation", "tbody tr >> nth=0":
        expect(widget.locator(selector)).to_be_in_viewport(ratio=0.99)
    expect(widget.locator(".explanation")).to_contain_text("tried and pruned")
    lab.save_screenshot(lab.page, "tree_of_step")
    widget.get_by_label("Step", exact=True).fill("5")
    expect(widget.locator(".tree")).to_be_hidden()
    lab.page.set_viewport_size({"width": 1300, "height": 1400})


MARKUP_CELL = """
class MarkupGame:
    name, n_actions, action_names = "<img src=x onerror=alert(1)>", 2, ["<i>a</i>", "<i>b</i>"]
    def reset(self, seed): return "<u>"
    def step(self, state, action): return state + "!", float(action), len(state) == 5
ml.play(MarkupGame(), ml.UCT(name="=<b>me</b>/x"))
"""


def test_episode_widget_escapes_names(lab):
    widget = lab.run_cell(MARKUP_CELL)
    expect(widget.locator(".panel b")).to_have_text("=<b>me</b>/x on <img src=x onerror=alert(1)>")
    expect(widget.locator("pre")).to_have_text("'<u>!'")
    widget.get_by_text("Show the tree").click()
    expect(widget.locator("tr.best .label").nth(1)).to_have_text("<i>b</i>")
    expect(widget.locator("i, u, b b, img[onerror]")).to_have_count(0)
    widget.get_by_label("Step", exact=True).press("End")
    expect(widget.locator(".end-message")).to_have_text("Game over at step 3")


def test_playground_form_matches_episode(lab):
    widget = lab.run_cell("ml.lab.Playground()")
    simulations = widget.get_by_label("simulations", exact=True)
    press_button(widget, "Play")
    expect(get_step_counter(widget)).to_contain_text(re.compile("of ([2-9]|..+)$"))
    widget.get_by_label("game").select_option("cookie_lover")
    expect(widget.locator(".panel b")).to_have_text("VTS on cookie_lover")
    expect(get_step_counter(widget)).to_have_text("no step yet")
    expect(widget.locator(".play")).to_have_text("Play")

    simulations.fill("0")
    press_button(widget, "Play")
    expect(widget.get_by_role("alert")).to_contain_text("simulations must be from 1")
    expect(widget.locator(".play")).to_have_text("Play")
    simulations.fill("50")
    widget.get_by_label("seed").fill("3")
    widget.get_by_label("planner").select_option("CA16")
    press_button(widget, "Play")
    expect(get_step_counter(widget)).to_contain_text(re.compile(r"of (1[5-9]|[2-9]\d|\d{3})$"))
    widget.get_by_label("Step", exact=True).fill("9")  # during play, which it pauses
    wait_until_idle(widget)
    expect(get_step_counter(widget)).to_contain_text("step 10 of")
    expect(widget.locator(".play")).to_have_text("Play")
    step_count = get_step_counter(widget).inner_text().split()[-1]

    lab.evaluate_in_notebook("context.save()")
    lab.open()
    for label, shown in {"game": "cookie_lover", "planner": "CA16"}.items():
        expect(widget.get_by_label(label).locator("option:checked")).to_have_text(shown)
    expect(simulations).to_have_value("50")
    expect(widget.get_by_label("seed")).to_have_value("3")
    press_button(widget, "+1 step")
    expect(get_step_counter(widget)).to_have_text(f"step 11 of {step_count}")
    expected = ml.play("cookie_lover", ml.CA(16, simulations=50), seed=3, max_frames=55)
    expect(widget.locator(".summary")).to_contain_text(
        re.compile(
            f"^Action {ACTION_NAMES[expected.actions[10]]} .* score {expected.score:g}$", re.S
        )
    )
    expect(widget.locator(".panel b")).to_have_text("CA16 on cookie_lover")
    expect(widget.get_by_role("alert")).to_be_empty()


def test_playground_has_distinct_labels_and_usable_number_fields(lab):
    widget = lab.run_cell(
        "planners = [ml.UCT(simulations=10_000_000), ml.UCT(), 'VTS', 'VTS']\n"
        "ml.lab.Playground(['shooter', ml.make('shooter')], planners)"
    )
    expect(widget.locator("option")).to_have_text(
        ["shooter #1", "shooter #2", "UCT(simulations=10000000)", "UCT()", "VTS() #3", "VTS() #4"]
    )
    discount = widget.get_by_label("discount")
    for key, expected in ("ArrowDown", "0.998"), *[("ArrowUp", x) for x in ("0.999", "1", "1")]:
        discount.press(key)
        wait_until_idle(widget)
        expect(discount).to_have_value(expected)
    discount.fill("0.9999995")  # not a multiple of the increment
    widget.get_by_label("seed").fill("123456789012")
    discount.focus()
    wait_until_idle(widget)
    expect(discount).to_have_value("0.9999995")
    expect(widget.get_by_role("alert")).to_be_empty()
    for field in widget.get_by_role("spinbutton").all():
        field.hover()  # shows the arrows, which take part of the width
        assert field.evaluate("(input) => input.scrollWidth <= input.clientWidth")
    lab.save_screenshot(widget, "playground_form")


@pytest.mark.parametrize("name", ["cookie_lover", "seaquest"])
def test_keyboard_play_is_saved_as_expert_trajectory(lab, name):
    widget, keys = lab.run_cell(f"ml.lab.Keyboard('{name}', '{name}.jsonl')"), lab.page.keyboard
    path, status = (lab.directory / f"{name}.jsonl").resolve(), widget.get_by_role("status")
    press_button(widget, "Save")
    expect(status).to_have_text("Nothing to save: play first.")
    assert not path.exists()

    widget.get_by_text("Click here to play").click()
    keys.down("ArrowUp")
    keys.down("d")
    expect(widget.locator(".summary")).to_contain_text(re.compile(r" UPRIGHT\s"))
    keys.up("ArrowUp")
    keys.down("Space")
    expect(widget.locator(".summary")).to_contain_text("Action RIGHTFIRE")
    keys.up("Space")
    keys.up("d")
    widget.get_by_role("button", name="Save").dblclick()
    wait_until_idle(widget)
    expect(status).to_contain_text(f"Saved to {path} (games: 1,")

    (saved,) = expert = ml.load_trajectories(path)
    assert (saved.game, saved.source) == (name, "keyboard")
    assert {"UPRIGHT", "RIGHTFIRE"} <= {ACTION_NAMES[action] for action in saved.actions}
    assert ml.CTWUCT(expert=expert).expert == (saved.actions,)


def test_keyboard_saves_notebook_without_move_and_pauses_with_focus(lab):
    widget, keys = lab.run_cell("ml.lab.Keyboard('cookie_lover', 'keys.jsonl')"), lab.page.keyboard
    hint = widget.locator(".hint")
    widget.get_by_text("Click here to play").click()
    expect(hint).to_contain_text("P pauses")
    with lab.page.expect_response(lambda response: is_notebook_save(response.request)):
        keys.press("Control+s")
    keys.down("ArrowUp")
    expect(widget.locator(".summary")).to_contain_text("Action UP")
    keys.up("ArrowUp")

    keys.press("p")
    expect(hint).to_have_text("Paused. Press P to play.")
    lab.save_screenshot(widget, "paused")
    keys.type("dd")
    expect(widget.locator(".pad")).to_be_focused()
    keys.press("p")
    keys.down("Space")
    expect(widget.locator(".summary")).to_contain_text("Action FIRE")
    keys.up("Space")

    widget.get_by_role("button", name="New game").dblclick(delay=100)
    expect(widget.locator(".panel b")).to_contain_text("seed 1")
    expect(widget.locator(".summary")).to_be_visible()
    press_button(widget, "Save")
    expect(widget.get_by_role("status")).to_contain_text("(games: 2,")
    first, _ = ml.load_trajectories(lab.directory / "keys.jsonl")
    names = {ACTION_NAMES[action] for action in first.actions}
    assert names <= {"NOOP", "UP", "FIRE"}  # neither Ctrl+S nor the D D of the pause is a move


def test_widget_captures_keys_until_escape(lab):
    widgets = lab.run_cell("display(ml.lab.Keyboard('cookie_lover'), ml.lab.Playground('shooter'))")
    cells = "model.toJSON().cells.map((cell) => [cell.id, cell.cell_type, cell.execution_count])"
    before = lab.evaluate_in_notebook(cells)
    lab.page.locator(".jp-Cell .cm-content").click()  # from edit mode, JupyterLab moves the focus
    selectors = (
        ".pad",
        ".pad",
        "text=Save",
        "text=+1 step",
        ".panel img >> nth=1",
        ".summary >> nth=1",
    )
    for selector in (
        *selectors,
        "text=Show the tree >> nth=1",
        "td .edge >> nth=1",
        "input >> nth=0",
    ):
        widgets.locator(selector).first.click()
        wait_until_idle(widgets.last)  # the response may have replaced the focused element
        lab.page.keyboard.type("xbmdd")
        lab.page.keyboard.press("Shift+Enter")
        expect(lab.page.locator(".mctslab:focus-within")).to_have_count(1)
    lab.page.keyboard.press("Escape")
    lab.page.keyboard.press("b")
    expect(lab.page.locator(".jp-Cell")).to_have_count(2)
    assert lab.evaluate_in_notebook(cells)[0] == before[0]


BLOCKING_CELL = """
import pathlib, time
class BlockingGame:
    n_actions, is_blocking = 2, False
    def reset(self, seed): return 0
    def step(self, state, action):
        try:
            while BlockingGame.is_blocking:
                pathlib.Path("blocked").touch()
                time.sleep(0.01)
        finally:
            BlockingGame.is_blocking = False
        return state + 1, float(action), state == 8
widget = {}
display(widget)
BlockingGame.is_blocking = True
"""


@pytest.mark.parametrize(
    ("code", "control", "key", "result"),
    [
        ("ml.UCT().search(BlockingGame(), 0)", "input", "Home", "2 nodes after simulation 1"),
        ("ml.play(BlockingGame(), 'UCT')", ".controls input", "End", "step 9 of 9"),
        ("ml.lab.Playground(BlockingGame(), 'UCT')", "text=+1 step", "Enter", "step 1 of 1"),
    ],
    ids=["tree", "player", "playground"],
)
def test_busy_widget_shows_status_and_recovers_from_interrupt(lab, code, control, key, result):
    (marker_file := lab.directory / "blocked").unlink(missing_ok=True)
    widget = lab.run_cell(BLOCKING_CELL.format(code))
    busy, control = widget.get_by_text("Working"), widget.locator(control)
    expect(busy).to_be_hidden()
    control.press(key)
    expect(busy).to_be_visible()
    while not marker_file.exists():
        expect(busy).to_be_visible()
    lab.evaluate_in_notebook("sessionContext.session.kernel.interrupt()")
    expect(widget.get_by_role("alert")).to_contain_text("Interrupted")
    expect(busy).to_be_hidden()
    control.press(key)
    expect(widget.locator(".count").first).to_have_text(result)
    expect(widget.get_by_role("alert")).to_be_empty()


EVERY_WIDGET_CELL = """
class LongNameGame:
    n_actions, action_names = 2, ["A_VERY_LONG_NAME_" * 5, "another long name " * 5]
    def reset(self, seed): return 0
    def step(self, state, action): return state + 1, 1e9 * (action == state // 3 % 2), False
episodes = [ml.play("shooter", ml.VTS(horizon=n), max_frames=100) for n in (50, 500)]
tree = ml.Adaptive(horizon=60).search(LongNameGame(), 0)
display(tree, ml.lab.Player(episodes), ml.lab.Playground(), ml.lab.Keyboard("shooter"))
"""
FIND_OVERFLOWING_ELEMENTS = """(widget) => [...widget.querySelectorAll("*")]
    .filter((element) => element.checkVisibility() && !element.closest("svg"))
    .filter((element) =>
        element.getBoundingClientRect().right > widget.getBoundingClientRect().right
        || (element.matches("td, .rows") && element.scrollWidth > element.clientWidth))
    .map((element) => element.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_widget_fits_narrow_window_and_follows_theme(lab, theme):
    lab.page.emulate_media(color_scheme=theme)
    is_light = theme == "light"
    expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", str(is_light).lower())
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
    widgets = lab.run_cell(EVERY_WIDGET_CELL)
    press_button(widgets.first, "Open the best line")
    press_button(widgets.nth(2), "+1 step")
    widgets.nth(2).get_by_text("Show the tree").click()
    expect(widgets.nth(2).locator(".tree")).to_be_visible()
    for width in 720, 1300:  # beside the file browser, 720 leaves about 300 pixels
        lab.page.set_viewport_size({"width": width, "height": 1400})
        lab.page.wait_for_function(
            "(maximum) => { const { right } = document.querySelector('.jp-Notebook')"
            ".getBoundingClientRect(); return maximum - 50 < right && right <= maximum }",
            arg=width,
        )
        for index, widget in enumerate(widgets.all()):
            lab.save_screenshot(widget, f"{theme}_{width}_{index}")
            assert widget.evaluate(FIND_OVERFLOWING_ELEMENTS) == []
            assert widget.bounding_box()["x"] + widget.bounding_box()["width"] <= width
    for selector in ".explanation", "th", "select", ".play", ".hint":
        image = Image.open(io.BytesIO(widgets.locator(f"{selector}:visible").first.screenshot()))
        grey = np.array(image.convert("L"), int)
        assert (np.median(grey) > 128) == is_light and np.ptp(grey) > 150, selector


def test_widget_without_kernel_shows_error_and_then_fallback_image(lab):
    widget = lab.run_cell("ml.play('shooter', 'Random', max_frames=50)")
    lab.evaluate_in_notebook("context.save()")
    lab.evaluate_in_notebook("sessionContext.restartKernel()")
    expect(widget.get_by_role("alert")).to_contain_text("Run the cell again")
    lab.save_screenshot(widget, "restarted")
    image = lab.evaluate_in_notebook("model.toJSON().cells[0].outputs[0].data['image/png']")
    lab.evaluate_in_notebook("context.save()")
    lab.open()
    expect(lab.output.locator("img")).to_have_attribute("src", f"data:image/png;base64,{image}")
    expect(lab.output).not_to_contain_text("model not found")
    lab.save_screenshot(lab.output, "reloaded")

    widget = lab.run_cell("ml.lab.Keyboard('shooter')")
    lab.evaluate_in_notebook("context.save()")
    (saved,) = lab.evaluate_in_notebook("model.metadata.widgets").values()
    assert len(saved["state"]) == 1  # no image outlives its output
    lab.evaluate_in_notebook("sessionContext.shutdown()")
    expect(widget.get_by_role("alert")).to_contain_text("Run the cell again")
    lab.evaluate_in_notebook("sessionContext.changeKernel({name: 'python3'}).then(() => {})")


def test_only_shipped_notebooks_are_trusted(browser, server):
    _, url, token = server
    with browser.new_context() as context:
        for name, expected in {"01_tour": True, "11_lab": False, "added": False}.items():
            model = context.request.get(f"{url}api/contents/notebooks/{name}.ipynb?token={token}")
            cells = [cell for cell in model.json()["content"]["cells"] if cell.get("outputs")]
            assert {cell["metadata"]["trusted"] for cell in cells} == {expected}, name


def test_lab_opens_tour_whose_widget_survives_reload_and_whose_links_work(browser, server):
    _, url, token = server
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{url}?token={token}")
        expect(page.get_by_role("heading", name="1. A tour")).to_be_visible()
        session = "jupyterapp.shell.currentWidget.sessionContext.session"
        page.wait_for_function(f"{session}?.kernel?.status === 'idle'")
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Shift+Enter")  # the other cells keep their shipped outputs
        widget = page.locator(".mctslab")
        press_button(widget, "+1 step")
        expect(get_step_counter(widget)).to_contain_text("step 2 of")
        with page.expect_response(lambda response: is_notebook_save(response.request)):
            page.keyboard.press("Control+s")
        page.reload()
        expect(get_step_counter(widget)).to_contain_text("step 2 of")
        page.locator(".jp-Notebook a[href*='docs/lab.md']").first.click()
        expect(page.get_by_role("heading", name="The lab")).to_be_visible()
