"""The page's picture of who waited for whom, with the stragglers and the missing ranks."""

import harness
import pytest
from harness import MS
from pages import saved
from synthetic.jobs import play

STEPS = 20


def record(folder, size, late_in_step, **options):
    def program(rank):
        for step in range(STEPS):
            rank.kernel("work", 10 * MS, site=11)
            if rank.number == late_in_step(step):
                rank.synchronize(site=9)
                rank.host(30 * MS, site=10)
            rank.collective(site=12)
            rank.synchronize(site=13)

    return play(program, size, folder, **options)


def painted(page, rows, columns):
    """The legend's words for each painted cell, by (row, column), as they lie on the screen."""
    cells = page.evaluate(
        """([rows, columns]) => {
        const grid = document.querySelector(".waits").getBoundingClientRect();
        return [...document.querySelectorAll(".wait")].map(cell => {
          const box = cell.getBoundingClientRect();
          const key = document.querySelector(`#waits .legend .${cell.classList[1]}`);
          return [Math.round(rows * (box.y - grid.y) / grid.height),
                  Math.round(columns * (box.x - grid.x) / grid.width),
                  key.parentNode.innerText];
        })}""",
        [rows, columns],
    )
    return {(row, column): words for row, column, words in cells}


@pytest.mark.parametrize("size", [pytest.param(2, marks=pytest.mark.slow), 5])
def test_each_cell_has_the_colour_of_the_rank_that_was_waited_for(show, tmp_path, size):
    def late_in_step(step):
        return size - 1 if step < 12 else 0

    folder = record(tmp_path / "rec", size, late_in_step)
    columns = len(harness.report(folder)["rank_waits"]["columns"])
    assert columns == STEPS
    page = show(folder)
    assert painted(page, size, columns) == {
        (rank, step): f"waited for rank {late_in_step(step)}"
        for rank in range(size)
        for step in range(1, STEPS)  # a communicator's first collective is its set-up
        if rank != late_in_step(step)
    }
    assert "sleeping at a.py:10" in page.inner_text("#stragglers")
    width = page.locator(".waits").bounding_box()["width"]
    page.click(".waits", position={"x": width * 3.5 / STEPS, "y": 1})
    assert page.inner_text("#waits > p").startswith("In step 3, rank 0 waited 30.0 ms")
    assert page.inner_text("#waits > p").endswith(f"mostly for rank {size - 1}.")
    for key in ("End", "ArrowLeft", "ArrowUp"):
        page.keyboard.press(key)
    assert page.inner_text("#waits > p") == "In step 18, rank 0 did not wait."


@pytest.mark.slow
def test_a_balanced_job_has_a_blank_picture(show, tmp_path):
    page = show(record(tmp_path / "rec", 3, lambda _: None))
    assert painted(page, 3, STEPS) == {}
    assert "no rank waited" in page.inner_text("#waits .legend")


@pytest.mark.slow
def test_a_missing_rank_opens_the_page(show, tmp_path):
    def program(rank):
        rank.collective(site=12)
        rank.synchronize(site=13)
        if rank.number == 1:
            rank.host(9000 * MS, site=10)
            return
        rank.collective(site=12)
        rank.synchronize(site=13)

    folder = play(program, 3, tmp_path / "rec", killed=9000 * MS)
    page = show(folder)
    assert page.inner_text("h1") == harness.report(folder)["verdict"]["text"]
    assert "rank 1" in page.inner_text("h1").lower() and "a.py:10" in page.inner_text("#verdict")


@pytest.mark.slow
def test_ten_thousand_ranks_fit_a_dark_narrow_screen(show, tmp_path):
    result = harness.report(record(tmp_path / "rec", 2, lambda _: 1))
    culprits = [6437] * 120 + list(range(8))
    result["rank_waits"] |= {
        "rows": [{"first_rank": at, "last_rank": at + 159} for at in range(0, 10_240, 160)],
        "columns": [{"first": 800 * at, "count": 800, "ns": 10_000 * MS} for at in range(128)],
        "cells": [{"wait_ns": 3000 * MS, "waited_for": rank} for rank in culprits] * 64,
    }
    page = show(
        saved(tmp_path, result), color_scheme="dark", viewport={"width": 360, "height": 700}
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#waits").bounding_box()["height"] < 700
    legend = page.locator("#waits .legend li").all_inner_texts()
    assert (legend[0], legend[6]) == ("waited for rank 6437", "for another rank")
    label, grid = (page.locator(each).bounding_box() for each in (".waits >> text=6437", ".waits"))
    assert 64 * (label["y"] + label["height"] / 2 - grid["y"]) // grid["height"] == 6437 // 160
    page.press(".waits", "ArrowDown")
    assert "In steps 0 to 799, ranks 160 to 319 waited 3.00 s on average, 30%" in page.inner_text(
        "#waits > p"
    )
    result["rank_waits"]["cells"].pop()
    assert show(saved(tmp_path, result)).locator("#waits").count() == 0
