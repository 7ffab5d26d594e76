"""An HTML report as a parser reads it."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self._sections, self._rows = set(), [], {}, {}
        self._section = self._cell = None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "section":
            self._section = dict(attributes)["id"]
        elif tag == "tr":
            self._rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self._rows[self._section][-1].append(cell := [])
            self._cell = cell

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._cell = None

    def handle_data(self, data):
        self._sections.setdefault(self._section, []).append(data)
        if self._cell is not None:
            self._cell.append(data)

    def text(self, section):
        return " ".join("".join(self._sections.get(section, ())).split())

    def rows(self, section):
        return [[" ".join("".join(cell).split()) for cell in row] for row in self._rows.get(section, ())]

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]
