"""The page of `compile --emit html` and `run --html`, in headless Chromium.

`pytest tests/page` needs Playwright, and `chromium` on the PATH or in $CHROMIUM. $WAVELIFT names the command.
"""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

ROOT = Path(__file__).parents[2]
WAVELIFT = Path(os.environ.get("WAVELIFT", ROOT / "target/release/wavelift")).resolve()
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
MANDELBROT = [ROOT / "examples/mandelbrot.wgsl", *"--mcpu gfx1100 --grid 64,64 --block 8,8 --arg u32[4096]".split()]

Show = Callable[..., Page]


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "put chromium on the PATH, or name it in $CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def show(browser: Browser, tmp_path: Path) -> Iterator[Show]:
    """Opens the page that a command writes. Any error of its script fails the test, as does any other request."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(20_000)
    path, problems = tmp_path / "page.html", []
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(command: str, *args: str | Path, status: int = 0) -> Page:
        output = ["--html", path] if command == "run" else ["--emit", "html", "-o", path]
        done = subprocess.run([WAVELIFT, command, *args, *output], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


def row(page: Page, pane: str, text: str) -> Locator:
    """The gutter of the first row with this text, which is in view however wide the row is."""
    return page.locator(f"#{pane} .row", has_text=text).first.locator(".gutter")


def texts(page: Page, rows: str) -> list[str]:
    return [text.strip() for text in page.locator(f"{rows} .text").all_text_contents()]


def operations(page: Page, rows: str) -> list[str]:
    return page.locator(f"{rows} .operation").all_text_contents()


def choose_pass(page: Page, name: str) -> None:
    page.locator("#passes").get_by_role("button", name=name, exact=True).first.click()


def test_pointing_lights_counterparts(show: Show) -> None:
    page = show("compile", ROOT / "examples/saxpy.wir", "--mcpu", "gfx1100")
    row(page, "source", "%y.i: f32 = load").hover()
    assert operations(page, "#pass .lit") == ["load"]
    assert operations(page, "#code .lit")[-1] == "global_load_b32" and len(texts(page, "#code .lit")) < 4
    expect(page.locator("#graph .lit")).to_have_count(1)
    row(page, "code", "global_load_b32").hover()
    assert texts(page, "#source .lit") == ["%x.i: f32 = load %x.at"]
    expect(page.locator("#status")).to_contain_text("saxpy.wir:18:")
    page.locator("#title").hover()
    expect(page.locator(".lit")).to_have_count(0)


@pytest.mark.parametrize(
    ("mcpu", "load", "encoding"),
    [("gfx600", "buffer_load_dwordx4", "e0388000"), ("gfx803", "flat_load_dwordx4", "dc5c0000")],
)
def test_the_tutorial(show: Show, mcpu: str, load: str, encoding: str) -> None:
    page = show("compile", ROOT / "examples/gather.wir", "--mcpu", mcpu)
    row(page, "source", "%data: <8 x f32>").click()
    choose_pass(page, "legalize")
    assert re.fullmatch(r"%\d+: <8 x f32> = load %\d+", *texts(page, "#pass .lit.removed"))
    assert sum("<4 x f32> = load" in text for text in texts(page, "#pass .lit:not(.removed)")) == 2
    choose_pass(page, "select")
    assert operations(page, "#pass .lit").count("buffer_load_dwordx4.addr64") == 2
    choose_pass(page, "addr64")
    assert operations(page, "#pass .rewritten") == ([load] * 2 if mcpu == "gfx803" else [])
    assert operations(page, "#code .lit").count(load) == 2
    row(page, "code", load).hover()
    expect(page.locator("#status")).to_contain_text(encoding)


def test_every_pass_can_be_shown(show: Show) -> None:
    page = show("compile", *MANDELBROT[:3])
    for button in page.locator("#passes button").all():
        button.dispatch_event("click")
        assert page.locator("#pass h2 > span").text_content() == f"After {button.text_content()}"
        assert len(texts(page, "#pass")) > 15
    choose_pass(page, "lower")
    page.keyboard.press("[")
    expect(page.locator("#pass h2")).to_contain_text("After regalloc")
    assert texts(page, "#pass .removed")
    page.locator("#changes").uncheck()
    assert not texts(page, "#pass .removed") and not any("%v" in text for text in texts(page, "#pass"))


def test_the_graph_marks_only_divergent_branches(show: Show) -> None:
    page = show("compile", ROOT / "examples/sum.wir", "--mcpu", "gfx900")
    # Two tests of the lane's number, and a loop that all lanes leave together.
    for graph in ["#graph-code", "#graph-ir"]:
        page.locator(graph).click()
        expect(page.locator("#graph .node.divergent")).to_have_count(2)
        expect(page.locator("#graph .edge.back")).to_have_count(1)
    page.locator("#graph .node.divergent").first.click()
    expect(page.locator("#pass .lit .badge")).to_have_text("divergent")


def test_a_run_adds_its_counts(show: Show, tmp_path: Path) -> None:
    page = show("run", *MANDELBROT, "--stats", "stats.json")
    stats = json.loads((tmp_path / "stats.json").read_text())
    expect(page.locator("#cycles h2 b")).to_have_text(f"{stats['cycles']:,}")
    # The store is out of view until the pointer has rested on its line.
    row(page, "source", "steps[id.y").hover()
    row(page, "code", "global_store_b32").hover()
    expect(page.locator("#status")).to_contain_text(f"{stats['waves']} runs")
    expect(page.locator("#status")).to_contain_text("32 lanes active")
    row(page, "source", "let re =").click()
    page.locator("#code .lit .gutter").last.hover()
    expect(page.locator("#status")).to_contain_text(re.compile(r"wgsl:8:\d+, inlined at mandelbrot.wgsl:20:"))


def test_a_fault_is_lit_in_an_object_with_no_passes(show: Show, tmp_path: Path) -> None:
    subprocess.run([WAVELIFT, "compile", ROOT / "examples/sum.wir", "--mcpu", "gfx900", "-g"], cwd=tmp_path, check=True)
    page = show("run", "sum.hsaco", *"--grid 128 --block 128 --arg u32[100] --arg u32[1]".split(), status=1)
    expect(page.locator("#findings")).to_contain_text("outside every buffer")
    assert operations(page, "#code .faulty") == ["global_load_dword"]
    assert texts(page, "#source .lit") == ["%number: i32 = load %number.at"]
    expect(page.locator("#pass")).to_be_hidden()


CALLS = """function @put(%to: ptr.global) [no_inline] {
\tstore %to, i32 1
\treturn
}
kernel @k(%out: ptr.global) {
\t%far: ptr.global = ptr_add %out, i64 400
\tcall @put(%far)
\treturn
}"""


def test_a_fault_is_lit_in_a_callee(show: Show, tmp_path: Path) -> None:
    (tmp_path / "calls.wir").write_text(CALLS)
    page = show("run", *"calls.wir --mcpu gfx900 --grid 1 --block 1 --arg u32[1]".split(), status=1)
    expect(page.locator("#findings")).to_contain_text("in put: the 4-byte store")
    assert texts(page, "#source .lit") == ["store %to, i32 1"]
    page.locator("#functions").select_option(index=0)
    assert not texts(page, "#code .faulty")
    page.locator("#findings button").click()
    assert operations(page, "#code .faulty") == ["global_store_dword"]


def test_a_run_shares_its_cycles_among_functions(show: Show, tmp_path: Path) -> None:
    (tmp_path / "calls.wir").write_text(CALLS)
    page = show("run", *"calls.wir --mcpu gfx900 --grid 1 --block 1 --arg u32[101]".split())
    options = page.locator("#functions option").all_text_contents()
    names, shares = zip(*(re.findall(r"(\w+) · (\d+)% of cycles", option)[0] for option in options), strict=True)
    assert names == ("k", "put") and sum(map(int, shares)) in (100, 101)
    expect(page.locator("optgroup[label=Functions]")).to_contain_text("put")


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_move_no_line(show: Show, tmp_path: Path, end: str) -> None:
    (tmp_path / "calls.wir").write_bytes(CALLS.replace("\n", end).encode("utf-8-sig"))
    page = show("compile", "calls.wir", "--mcpu", "gfx900")
    assert page.locator("#source .text").all_text_contents() == CALLS.splitlines()
    row(page, "code", "s_swappc_b64").hover()
    assert texts(page, "#source .lit") == ["call @put(%far)"]


def test_names_and_source_stay_text(show: Show, tmp_path: Path) -> None:
    markup = "<!--<script><img src=x onerror=alert(1)></SCRIPT> &amp; {data}"
    source = tmp_path / "<b>.wir"
    source.write_text(f'; {markup}\nkernel @"</script>"() {{\n return\n}}\nkernel @"{markup}"() {{\n return\n}}\n')
    page = show("compile", source, "--mcpu", "gfx900")
    assert page.locator("#functions option").all_text_contents() == ["</script>", markup]
    assert page.title() == f"</script> · {source}"
    assert texts(page, "#source")[0] == f"; {markup}"
    choose_pass(page, "read")
    assert texts(page, "#pass")[0] == 'kernel @"</script>"() {'
    page.locator("#functions").select_option(index=1)
    row(page, "code", "s_endpgm").hover()
    assert texts(page, "#code")[0] == f'"{markup}":'
    expect(page.locator("#files")).to_have_text("<b>.wir")
    expect(page.locator("img")).to_have_count(0)


def test_a_long_kernel_has_only_its_visible_rows(show: Show, tmp_path: Path) -> None:
    values = range(300)
    loads = "".join(f"%x{n}: i32 = load %p [volatile]\n" for n in values)
    stores = "".join(f"store %p, %x{n} [volatile]\n" for n in values)
    (tmp_path / "long.wir").write_text(f"kernel @long(%p: ptr.global) {{\n{loads}{stores}return\n}}\n")
    page = show("compile", "long.wir", "--mcpu", "gfx900")
    assert page.locator(".row").count() < 200 and not texts(page, "#code .row:has-text('s_endpgm')")
    page.locator("#find").fill("s_endpgm")
    assert texts(page, "#code .lit") == ["s_endpgm"]
    expect(page.locator("#code .lit")).to_be_in_viewport()
    expect(page.locator("#registers .legend")).to_contain_text(re.compile(r"\d+ spills"))
    expect(page.locator("#occupancy")).to_contain_text("More waves fit with at most 48 VGPRs")
    page.locator("#registers .chart").click()
    expect(page.locator("#pass .badge.spill, #pass .badge.reload").first).to_be_attached()


def test_it_follows_the_colour_scheme(show: Show) -> None:
    page = show("compile", *MANDELBROT[:3])
    expect(page.locator("#code")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#code")).not_to_have_css("background-color", "rgb(255, 255, 255)")
    page.locator("#theme").click()
    expect(page.locator("#code")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_panes_can_be_resized(show: Show) -> None:
    page = show("compile", *MANDELBROT[:3])
    width = page.locator("#source").evaluate("it => it.offsetWidth")
    page.locator(".splitter").first.drag_to(page.locator("#pass h2"))
    assert page.locator("#source").evaluate("it => it.offsetWidth") > width + 100
    page.locator("#pass h2 > span").dblclick()
    assert page.locator("#pass").evaluate("it => it.offsetWidth") > 700
