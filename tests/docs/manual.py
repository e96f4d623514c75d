import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, page=None):
    """The fenced examples in that language, on one page or on all."""
    texts = (path.read_text() for path in PAGES if page in (None, path.name))
    return [block for text in texts for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)]
