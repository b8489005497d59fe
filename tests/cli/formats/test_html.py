"""The HTML report, as a browser shows it."""

import copy

import harness
import pytest
from harness import MS, STALLBLAME, US
from pages import HOSTILE, content_of, html_of, saved
from starved_program import training
from synthetic import Frame, Process


def two_waits(folder, **identity):
    process = Process(**identity)
    process.launch("early", at=1 * MS, ends=20 * MS, site=9)
    stack = [Frame("/app/a.py", 10, "inner"), Frame("/app/a.py", 30, "outer")]
    process.launch("slow", at=5 * MS, ends=100 * MS, site=stack)
    process.launch("rival", at=6 * MS, ends=60 * MS, site=8, stream=process.stream())
    process.copy(at=10 * MS, until=100 * MS + 6 * US, site=11)
    for at in range(200 * MS, 230 * MS, 10 * MS):
        process.launch("quick", at=at, ends=at + 5 * MS, site=20)
        process.sync_stream(at=at + MS, until=at + 5 * MS + 2 * US, site=21)
    return process.write(folder)


def test_it_opens_with_the_text_reports_verdict_and_its_stall(show, tmp_path):
    folder = two_waits(tmp_path / "rec")
    page = show(folder)
    verdict = harness.execute(STALLBLAME, "report", folder).stdout.splitlines()[0]
    assert page.inner_text("h1") == verdict
    assert "kernels\n102 ms" in page.inner_text("#time .legend")
    assert page.inner_text(".open .saw") == "cuMemcpyDtoH at a.py:11"
    assert page.inner_text(".open .ran") == "89% kernel slow launched at a.py:10"
    page.click("text=Launch stack")
    assert "outer" in page.inner_text(".causes .stack")
    assert page.inner_text("footer") == ""


def test_arrows_lead_from_the_wait_to_its_culprit_and_launch(show, tmp_path):
    page = show(two_waits(tmp_path / "rec"))

    def box(selector):
        return page.locator(selector).bounding_box()

    call = box(".block.timer")

    def ms_at(x):
        return pytest.approx(10 + 90 * (x - call["x"]) / call["width"], abs=0.5)

    def ms_of(selector):
        return ms_at(box(selector)["x"] + box(selector)["width"] / 2)

    assert page.inner_text(".block.blamed") == "kernel slow"
    assert ms_at(box(".block.blamed")["x"]) == 20
    assert ms_of(".to-culprit path") == 60
    assert ms_of(".launch.blamed") == 5
    assert ms_of(".to-launch path") == 5
    assert page.inner_text(".block.contender") == "kernel rival"
    assert box(".block.contender")["y"] > box(".block.blamed")["y"] > call["y"]
    assert page.locator(".blamed.start-inferred:not(.end-inferred)").count() == 1


def test_the_keyboard_opens_sorts_and_switches(show, tmp_path):
    page = show(two_waits(tmp_path / "rec"))

    def press(label, key="Enter"):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText").startswith(label):
                return page.keyboard.press(key)
        pytest.fail(f"Tab does not reach {label}")

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = paper()
    press("Dark")
    assert paper() != light
    press("Calls")
    counts = page.locator("[data-label=calls]").all_inner_texts()
    assert counts == sorted(counts, reverse=True) and counts[0] == "3"
    page.keyboard.press("Enter")
    assert page.locator("[data-label=calls]").all_inner_texts() == sorted(counts)
    press("cuStreamSynchronize", "Space")
    stall = page.locator("tbody.open", has_text="cuStreamSynchronize")
    assert stall.locator(".opener").get_attribute("aria-expanded") == "true"
    press("4.00 ms at 0.211 s")
    assert stall.locator("[aria-pressed=true]").inner_text() == "4.00 ms at 0.211 s"


def test_it_suits_a_dark_narrow_screen_and_needs_no_colour(show, tmp_path):
    folder = two_waits(tmp_path / "rec")
    page = show(folder, color_scheme="dark", viewport={"width": 360, "height": 700})
    assert page.get_attribute("#theme", "aria-pressed") == "true"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    patterns = page.evaluate("""Object.keys(content.kindNames).map(kind =>
        getComputedStyle(document.body.appendChild(swatch(kind))).backgroundImage)""")
    assert len(set(patterns)) == len(patterns) == 10


def test_without_script_it_shows_the_text_report(show, tmp_path):
    folder = two_waits(tmp_path / "rec")
    page = show(folder, java_script_enabled=False)
    assert page.inner_text("pre") == harness.execute(STALLBLAME, "report", folder).stdout


def test_names_and_source_stay_text(show, tmp_path):
    source = tmp_path / "<b>x.py"
    source.write_bytes(HOSTILE.encode() + b" \xff\x1b\xe2\x80\xae\n")
    site = Frame(str(source), 1, HOSTILE)
    for pid in (1, 2):
        process = Process(pid=pid, command=HOSTILE, host="<i>host")
        process.launch(HOSTILE, at=MS, ends=50 * MS, site=site, range=HOSTILE)
        process.copy(at=2 * MS, until=50 * MS + 6 * US, site=site, thread=process.thread(HOSTILE))
        process.write(tmp_path / "rec")
    page = show(tmp_path / "rec")
    assert page.inner_text(".source code") == HOSTILE + " ???"
    assert page.text_content(".whole-name") == HOSTILE
    assert "<b>x.py:1" in page.inner_text("h1")
    assert "<i>host" in page.inner_text("#ranks")
    assert HOSTILE in page.text_content("pre:not(.command)")
    assert page.locator("img, b, i").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.hit") is None


def test_ranks_findings_and_a_hang_are_shown(show, tmp_path):
    for rank in range(3):
        process = Process(pid=100 + rank, rank=rank, world_size=3, gpu=f"gpu{rank}")
        end = (1 + rank) * 100 * MS
        process.launch("thin", at=MS, ends=end, site=10, block=(1, 1, 1))
        process.copy(at=2 * MS, until=end + 6 * US, site=11)
        process.launch("endless", at=400 * MS, site=12)
        process.sync_stream(at=401 * MS, until=None, site=13)
        process.heartbeat(9000 * MS)
        process.write(tmp_path / "rec", end=None)
    page = show(tmp_path / "rec")
    assert "endless" in page.inner_text("#verdict")
    findings = harness.report(tmp_path / "rec")["findings"]
    fixes = [finding["fix"].removesuffix(f" {finding['command']}") for finding in findings]
    assert fixes and all(fix in page.text_content("#findings") for fix in fixes)
    commands = page.locator("#findings .command").all_text_contents()
    assert commands == ["ncu -k thin -c 1 python a.py"]
    page.click("#ranks >> text=In CUDA calls")
    ranks = page.locator("#ranks tbody th").all_inner_texts()
    assert ranks == [f"rank {rank} incomplete" for rank in (2, 1, 0)]


def test_idle_time_has_a_table_host_lanes_and_a_flame_graph(show, tmp_path):
    folder = training(script=f"/app/{HOSTILE.replace('/', '')}.py").write(tmp_path / "rec")
    page = show(folder)

    def width(selector):
        return page.locator(selector).first.bounding_box()["width"]

    assert "GPU idle\n220 ms" in page.inner_text("#account .legend")
    assert page.locator("#idle-lines + #stalls").count() == 1
    assert page.inner_text("#idle-lines .open .saw").startswith("data loading at <script><!--<img")
    assert "computing in Tiles.__getitem__ at data.py:18" in page.inner_text("#idle-lines .detail")
    assert page.locator("#gaps .lanes div").all_inner_texts() == ["GPU", "main thread"]
    assert width("#gaps .block.host-io") / width("#gaps .block.account-gpu_idle") == pytest.approx(
        10 / 22, abs=0.03
    )

    sleep = "#flame .block.host-sleep"
    assert width(sleep) / width(".flame") == pytest.approx(2 / 22, abs=0.01)
    page.click("#flame >> text=With libraries")
    assert "_BaseDataLoaderIter.__next__" in page.text_content(".flame")
    page.press(sleep, "Enter")
    assert width(sleep) == pytest.approx(width(".flame"))
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("record", [two_waits, training().write])
def test_a_saved_report_draws_the_same_page_but_for_timelines_of_steps(tmp_path, record):
    folder = record(tmp_path / "rec")
    expected = content_of(folder)
    if expected["steps"]:
        expected["steps"]["detail"] = None
    assert content_of(saved(tmp_path, harness.report("--stacks", folder))) == expected


def test_a_report_of_nothing_still_opens(show, tmp_path):
    page = show(saved(tmp_path, {"schema": 1, "processes": [], "stalls": []}))
    assert page.inner_text("h1").startswith("No CUDA call returned")


def test_a_huge_result_fits_and_says_what_it_left_out(show, tmp_path):
    result = harness.report("--stacks", two_waits(tmp_path / "rec"))
    model = result["stalls"][0]
    result["processes"] *= 300
    result["stalls"] = [copy.deepcopy(model) for _ in range(100)]
    for line, stall in enumerate(result["stalls"], 1):
        stall["site"]["line"] = line
        stall["stack"] = [{"site": {"file": "<" * 200, "line": 1}}] * 70
        stall["causes"][0]["name"] = "<" * 3000
    page = show(saved(tmp_path, result))
    page.press(".more", "Enter")
    shown = page.locator("tr.stall").count()
    assert 10 < shown < 100
    assert f"{100 - shown} stalls" in page.inner_text("footer")
    assert f"{300 - page.locator('#ranks tbody tr').count()} processes" in page.inner_text("footer")


def test_the_bound_holds_when_every_name_is_huge(tmp_path):
    result = harness.report("--stacks", two_waits(tmp_path / "rec"))
    stall = result["stalls"][0]
    stack = [{"site": {"file": "<" * 1500, "line": 1}}] * 64
    causes = [{"kind": "kernel", "name": f"k{i}", "ns": 1, "stack": stack} for i in range(20)]
    stall["causes"] += causes
    stall["total_ns"] += len(causes)
    result["notes"] = [{"level": "warning", "id": "x", "text": "<" * 5000}] * 200
    assert "outer stack frames" in html_of(saved(tmp_path, result))
