"""The page's plot of steps, and the timelines that it opens."""

import exported
import harness
import pytest
import retention
from harness import MS, US
from pages import HOSTILE, content_of, saved
from stepping_program import COLLECT, LAUNCH, LOAD, STEP_NS, WAIT, looping
from synthetic import Frame, Process
from synthetic.jobs import play

PAUSES = {0: 200 * MS, 12: 20 * MS}
LONGER = {30: 90 * MS}


def forty_steps(folder, **identity):
    return looping(40, pauses=PAUSES, longer=LONGER, **identity).write(folder)


def press_step(page, index, count):
    box = page.locator(".steps").bounding_box()
    page.click(".steps", position={"x": box["width"] * (index + 0.5) / count, "y": 100})


def blocks(page, step_ms):
    """(start, end) in ms, by the label of each block that is wide enough to read."""
    plot = page.locator("#step .plot").bounding_box()
    found = {}
    for block in page.locator("#step .block:not(.joined)").all():
        box = block.bounding_box()
        start, length = (
            step_ms * px / plot["width"] for px in (box["x"] - plot["x"], box["width"])
        )
        if box["width"] > 5:
            found[block.text_content()] = pytest.approx((start, start + length), abs=step_ms / 100)
    return found


def test_the_plot_sets_warm_up_and_slow_steps_apart_and_opens_the_slowest(show, tmp_path):
    page = show(forty_steps(tmp_path / "rec"))
    heights = [bar.bounding_box()["height"] for bar in page.locator(".step .mean").all()]
    assert len(heights) == 40
    assert heights[12] / heights[5] == pytest.approx(3, abs=0.05)
    assert page.locator(".step.warmup").count() == page.locator(".step.warmup.cut").count() == 1
    assert [m.get_attribute("data-step") for m in page.locator(".steps .slow").all()] == [
        "30",
        "12",
    ]
    assert page.inner_text("#step h3") == "Step 30, slow: 100 ms"
    assert f"kernel backward launched at a.py:{LAUNCH + 1}" in page.inner_text("#step .causes")
    assert page.locator(".slow-steps tbody tr").nth(1).inner_text().split("\t") == [
        "Step 12",
        "30.0 ms",
        "+20.0 ms",
        f"garbage collection at a.py:{COLLECT}",
    ]


def test_a_click_opens_that_step_s_timeline(show, tmp_path):
    page = show(forty_steps(tmp_path / "rec"))
    press_step(page, 12, 40)
    assert page.inner_text("#step h3") == "Step 12, slow: 30.0 ms"
    assert page.locator("#step .lanes div").all_inner_texts() == [
        "main thread",
        "GPU idle",
        "stream 1 (GPU 0)",
    ]
    found = blocks(page, 30)
    assert found == {
        f"waiting for I/O at a.py:{LOAD}": (0, 2),
        f"garbage collection at a.py:{COLLECT}": (2, 22),
        f"cuStreamSynchronize at a.py:{WAIT}": (22, 30),
        f"kernel forward launched at a.py:{LAUNCH}": (22, 24),
        f"kernel backward launched at a.py:{LAUNCH + 1}": (24, 30),
    }
    press_step(page, 20, 40)
    assert page.inner_text("#step h3") == "Step 20: 10.0 ms"
    assert blocks(page, 10)[f"kernel forward launched at a.py:{LAUNCH}"] == (2, 4)


def test_the_keyboard_reaches_every_step_on_a_dark_narrow_screen(show, tmp_path):
    folder = forty_steps(tmp_path / "rec")
    page = show(folder, color_scheme="dark", viewport={"width": 360, "height": 700})
    for _ in range(20):
        if not page.evaluate("document.activeElement.matches('.steps')"):
            page.keyboard.press("Tab")
    for key, title in [
        ("ArrowRight", "Step 31: 10.0 ms"),
        ("PageUp", "Step 30, slow: 100 ms"),
        ("PageUp", "Step 12, slow: 30.0 ms"),
        ("Home", "Step 0, warm-up: 210 ms"),
        ("ArrowLeft", "Step 0, warm-up: 210 ms"),
        ("End", "Step 39: 10.0 ms"),
    ]:
        page.keyboard.press(key)
        assert page.inner_text("#step h3") == title
        assert page.get_attribute(".steps", "aria-valuetext") == title
        assert page.locator("#step .block.kernel").count() == 2
    page.press(".slow-steps >> text=Step 12", "Enter")
    assert page.inner_text("#step h3").startswith("Step 12")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_saved_report_has_the_plot_and_says_why_it_has_no_timelines(show, tmp_path):
    result = harness.report(forty_steps(tmp_path / "rec"))
    result["steps"]["slow"][0]["causes"][0]["name"] = HOSTILE
    page = show(saved(tmp_path, result))
    assert "made from a saved report" in page.inner_text(".no-timeline")
    assert "kernel </script>" in page.inner_text("#step .causes")
    assert page.locator("img").count() == 0


def timeline_of(content, index):
    """Each row's blocks, as (label, count, busy time)."""
    detail = content["steps"]["detail"]
    return {
        row["name"]: [
            (detail["labels"][label][1], *(joined or (1, ns)))
            for _, ns, label, *joined in row["blocks"]
        ]
        for row in detail["timelines"][str(index)]["rows"]
    }


def test_joined_blocks_keep_every_launch_and_all_its_time(tmp_path):
    process = Process()
    for step in range(5):
        start = MS + step * 30 * MS
        process.push("step", at=start, until=start + 30 * MS - 1)
        for at in range(start + 10 * US, start + 20 * MS, 10 * US):
            process.launch("tiny", at=at, until=at + 2 * US, ends=at + 4 * US, site=10)
        process.launch("long", at=start + 21 * MS, ends=start + 29 * MS, site=11)
    rows = timeline_of(content_of(process.write(tmp_path)), 2)
    *tiny, long = rows["stream 1 (GPU 0)"]
    assert len(tiny) <= 240
    assert sum(count for _, count, _ in tiny) == 1999
    assert sum(ns for _, _, ns in rows["the main thread"][:-1]) == 1999 * 2 * US
    assert long == ("kernel long launched at a.py:11", 1, pytest.approx(8 * MS, abs=10 * US))


@pytest.mark.slow
def test_timelines_give_way_to_the_page_s_bound_and_say_what_they_lack(show, tmp_path):
    """Each launch has a line of its own with a huge name, on one of twenty streams."""
    process = Process()
    streams = [process.stream() for _ in range(20)]
    for step in range(60):
        start = MS + step * 10 * MS
        process.push("step", at=start, until=start + 10 * MS - 1)
        for number, stream in enumerate(streams):
            at = start + number * 400 * US
            site = Frame("/app/" + "<" * 1000, 20 * step + number + 1)
            process.launch("k", at=at, ends=at + 300 * US, stream=stream, site=site)
    page = show(process.write(tmp_path / "rec"))
    assert "timelines of steps" in page.inner_text("footer")
    page.press(".steps", "End")
    assert "--format perfetto --from 0.591000000s --to " in page.inner_text(".no-timeline")


@pytest.mark.slow
def test_a_slow_step_is_shown_in_the_rank_that_held_the_others_up(show, tmp_path):
    def program(rank):
        for step in range(30):
            if (rank.number, step) == (2, 17):
                rank.collect_garbage(90 * MS, site=10)
            rank.kernel("work", 9 * MS, site=100 + rank.number)
            rank.collective(site=12)
            rank.synchronize(site=13)

    folder = play(program, 3, tmp_path / "rec", pid=100)
    (slow,) = harness.report(folder)["steps"]["slow"]
    page = show(folder)
    assert "of rank 2" in page.inner_text("#step .heading")
    assert {"garbage collection at a.py:10", "kernel work launched at a.py:102"} <= set(
        blocks(page, 100)
    )
    page.click("#step button >> text=Earlier")
    assert "of rank 0" in page.inner_text("#step .heading")
    assert "kernel work launched at a.py:100" in blocks(page, 10)

    marked = [piece for piece in exported.trace(folder) if piece.name.endswith("(slow)")]
    assert [(piece.process[:6], piece.args["index"]) for piece in marked] == [
        ("rank 2", slow["index"])
    ]


@pytest.mark.parametrize("count", [40, pytest.param(1200, marks=pytest.mark.slow)])
def test_perfetto_has_a_track_of_steps(tmp_path, count):
    folder = looping(count, pauses=PAUSES, longer=LONGER).write(tmp_path)
    slices = exported.trace(folder)
    steps = {piece.name: piece for piece in slices if piece.track == "Steps"}
    ranges = [piece for piece in slices if piece.category == "range"]
    for name, index in ("step 0 (warm-up)", 0), ("step 12 (slow)", 12), ("step 30 (slow)", 30):
        assert steps[name].start == ranges[index].start
        assert steps[name].end == pytest.approx(ranges[index].end, abs=1)
    assert steps["step 12 (slow)"].args["causes"][0] == {
        "what": f"garbage collection at a.py:{COLLECT}",
        "ns": pytest.approx(20 * MS, rel=0.02),
    }
    several = [piece.args["count"] for piece in steps.values() if "count" in piece.args]
    assert (sum(several), len(steps)) == (0, 40) if count == 40 else sum(several) >= count - 1


@pytest.mark.slow
def test_a_step_whose_detail_was_dropped_keeps_its_causes(show, tmp_path):
    process = looping(600, pauses={20: 90 * MS})
    source = process.write(tmp_path / "source", segment_bytes=retention.TINY_SEGMENT_BYTES)
    page = show(retention.feed(source, tmp_path / "rec").folder)
    assert page.inner_text("#step h3") == "Step 20, slow: 100 ms"
    assert "its detail was dropped" in page.inner_text(".no-timeline")
    assert f"garbage collection at a.py:{COLLECT}" in page.inner_text("#step .causes")
    page.press(".steps", "End")
    assert blocks(page, 10)[f"kernel forward launched at a.py:{LAUNCH}"] == (2, 4)


@pytest.mark.slow
def test_one_slow_step_in_100_000_opens_on_a_small_page(show, tmp_path):
    folder = looping(100_000, pauses={43_110: 9 * STEP_NS}).write(tmp_path / "rec")
    page = show(folder)
    assert (tmp_path / "report0.html").stat().st_size < 500_000
    press_step(page, 80_000, 100_000)
    assert "does not hold one by one" in page.inner_text("#step .heading")
    assert page.locator("#step .block.kernel").count() == 2
    press_step(page, 43_400, 100_000)
    assert page.inner_text("#step h3") == "Step 43,110, slow: 100 ms"
    assert f"garbage collection at a.py:{COLLECT}" in blocks(page, 100)
