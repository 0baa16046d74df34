"""Writes a report with the command, and reads it back as a browser would."""

from html.parser import HTMLParser

from tests.support.commands import run_glasswood


class Report(HTMLParser):
    """`tags`; and by section's id, its `text` and its tables' `rows` of cells."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows = set(), {}, {}
        self._section, self._cell = "", None
        self.feed(html)
        self.text = {section: " ".join(text.split()) for section, text in self.text.items()}

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "section":
            self._section = dict(attrs)["id"]
        elif tag == "tr":
            self.rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[self._section][-1].append(self._cell.strip())
            self._cell = None

    def handle_data(self, data):
        self.text[self._section] = self.text.get(self._section, "") + data
        if self._cell is not None:
            self._cell += data

    @property
    def scores(self):
        """By metric: the score, the baseline, and the stored score if one is shown."""
        return {
            name.removesuffix(" ↓"): [float(cell.replace(",", "")) for cell in cells]
            for name, *cells in self.rows["scores"][1:]
        }


def report_on(model_folder, table, *flags):
    """`table` is a frame, which is saved beside the model's folder."""
    data, out = model_folder.with_name("table.csv"), model_folder.with_name("report.html")
    table.to_csv(data, index=False)
    ran = run_glasswood("report", model_folder, data, "--out", out, "--device", "cpu", *flags)
    assert ran.status == 0, ran.err
    return Report(out.read_text("utf-8"))
