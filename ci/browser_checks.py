"""Write awkward report pages to the given folder, and check them in Chromium. See browser.py."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import require, run
from playwright.sync_api import sync_playwright

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy, col

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script></td>$x_$ &amp; {{7*7}}"
LONG = "a_name_without_any_space_that_goes_on_" * 3
# The text of an A4 sheet with the page's margins is 680 pixels wide.
VIEWS = {"screen": 1000, "print": 680}
HEADINGS = ["The rule", "What it costs", "Can the probabilities", "Segments", "Rows and versions"]
FAULTS_OF_LAYOUT = """() => {
    const faults = [], say = (what, element) => faults.push(what + element.innerText.slice(0, 60));
    if (document.documentElement.scrollWidth > innerWidth) faults.push("it is too wide");
    for (const table of document.querySelectorAll("table"))
        if (table.offsetWidth > table.parentElement.clientWidth + 1) say("a wide table: ", table);
    for (const cell of document.querySelectorAll("td, th, dd, dt"))
        if (cell.scrollWidth > cell.clientWidth + 1) say("text spills out: ", cell);
    for (const image of document.images)
        if (!image.naturalWidth || image.width < 200) faults.push("no chart: " + image.alt);
    for (const figure of document.querySelectorAll("table + figure")) {
        const table = figure.previousElementSibling, own = figure.getBoundingClientRect();
        const other = table.getBoundingClientRect();
        if (own.left < other.right && own.top < other.bottom) say("a chart covers ", table);
    }
    if (document.scripts.length) faults.push("a name became a script");
    return faults;
}"""


def rare_frauds(path):
    """Long names, markup, 50 segments and one fraud in 500. Returns texts that must show."""
    rng, n_rows = np.random.default_rng(0), 60_000
    branches = [MARKUP, LONG, *(f"Branch {i:02} of the northern division" for i in range(48))]
    fraud, review = f"fraud {MARKUP}", f"review_{LONG}"
    is_fraud = rng.random(n_rows) < 0.002
    X = pd.DataFrame({name: rng.normal(2.0 * is_fraud) for name in (MARKUP, LONG, "age")})
    y, parts = np.where(is_fraud, fraud, "legit"), np.arange(n_rows) % 3
    model = minrisk.NaiveBayes().fit(X[parts == 0], y[parts == 0])
    X["amount"], X[f"branch {MARKUP}"] = rng.lognormal(5, 1, n_rows), rng.choice(branches, n_rows)
    cost = {
        fraud: {"approve": col("amount"), review: 1, "block": 0},
        "legit": {"approve": 0, review: 1, "block": 20},
    }
    limits = [Limit(review, 0.004), Limit("block", 0.0002, among="legit")]
    policy = Policy(model, cost, limits=limits, calibration="logistic")
    policy.fit(X[parts == 1], y[parts == 1])
    options = {"by": f"branch {MARKUP}", "baseline": "approve"}
    minrisk.plot.write_report(path, policy, X[parts == 2], y[parts == 2], **options)
    return [*branches, fraud, review]


def many_classes(path):
    """Twelve classes from columns, limits with groups, and missing labels."""
    rng, n_rows = np.random.default_rng(0), 3000
    classes = [f"department {i}" for i in range(12)]
    X = pd.DataFrame(rng.dirichlet(np.full(12, 0.2), n_rows), columns=classes)
    y = np.array(classes, object)[(X**0.5 * rng.random(X.shape)).to_numpy().argmax(axis=1)]
    X["site"], X["chance"] = rng.choice(["east", "west"], n_rows), 0.7
    y[rng.random(n_rows) > 0.7] = None
    limits = [ClassLimit(classes[1], 0.1, among=classes[0]), Parity(classes[2], "site", 0.05)]
    policy = Policy({label: label for label in classes}, limits=limits).fit(X[:1000])
    options = {"by": "site", "propensity": "chance", "baseline": classes[0]}
    minrisk.plot.write_report(path, policy, X[1000:], y[1000:], **options)
    return [*classes, "Miscalibrated"]


def faults_on_screen(browser, path, names):
    faults, address = [], path.as_uri()
    page = browser.new_page(offline=True)
    page.on("request", lambda sent: sent.url == address or faults.append(f"asks for {sent.url}"))
    page.on("console", lambda message: faults.append(f"the console says {message.text}"))
    page.goto(address)
    text = page.inner_text("body")
    faults += [f"it lacks the text {name}" for name in [*names, *HEADINGS] if name not in text]
    faults += [f"it says {word}" for word in re.findall(r"\b(?:nan|inf)\b", text)]
    for media, width in VIEWS.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 1000})
        faults += [f"{media}: {fault}" for fault in page.evaluate(FAULTS_OF_LAYOUT)]
    page.pdf(path=path.with_suffix(".pdf"), format="A4", prefer_css_page_size=True)
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": VIEWS["screen"], "height": 1000})
    page.screenshot(path=path.with_suffix(".png"), full_page=True)
    return faults, re.findall(r"\d\.\d+", text)


def faults_in_print(path, figures):
    printed = run("pdftotext", "-raw", path.with_suffix(".pdf"), "-", capture=True)
    sheets = printed.split("\f")[:-1]
    faults = [f"the print lacks {text}" for text in [*HEADINGS, *figures] if text not in printed]
    faults += [f"sheet {i} is blank" for i, sheet in enumerate(sheets, 1) if len(sheet) < 40]
    return faults + ([f"it takes {len(sheets)} sheets"] if len(sheets) > 12 else [])


def check_finds_planted_faults(browser, path):
    """A page with raw markup and a table that is too wide must not pass."""
    spoiled = path.with_name("spoiled.html")
    planted = f"{MARKUP}<table style='width: 2000px'><tr><td>wide</table></body>"
    spoiled.write_text(path.read_text("utf-8").replace("</body>", planted), "utf-8")
    faults = " ".join(faults_on_screen(browser, spoiled, [])[0])
    for expected in ("too wide", "a wide table", "no chart", "became a script", "console"):
        require(expected in faults, f"the check missed a planted fault: {expected}")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        for write in (rare_frauds, many_classes):
            path = folder / f"{write.__name__}.html"
            faults, figures = faults_on_screen(browser, path, write(path))
            faults += faults_in_print(path, figures)
            require(not faults, "\n".join([f"{path.name}:", *faults]))
        check_finds_planted_faults(browser, path)
        browser.close()
    print(f"The pages in {folder} show and print as they should.")
