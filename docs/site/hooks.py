"""MkDocs hooks, for two things that Markdown in a repository can do and a site cannot."""

import logging
import re
from pathlib import Path

log = logging.getLogger("mkdocs.hooks")
UPWARD_LINK = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]+)[^)]*\)")
CELL = re.compile(r"<t[dh]>.*?</t[dh]>")


def on_page_markdown(markdown, page, config, files):
    """The source is not on the site, so a link to it is checked, and then becomes the file's path."""
    docs = Path(config.docs_dir).resolve()

    def unlinked(link):
        text, target = link[1], (docs / page.file.src_uri).parent.joinpath(link[2]).resolve()
        if target.is_relative_to(docs):
            return link[0]
        if not target.exists():
            log.warning("Doc file '%s' links to '%s', which is not in the repository.", page.file.src_uri, link[2])
        path = target.relative_to(docs.parent).as_posix().removeprefix("src/priorly/").removesuffix("__init__.py")
        return f"`{path}`" if path.endswith(text) else f"{text} (`{path}`)"

    return UPWARD_LINK.sub(unlinked, markdown)


def on_page_content(html, page, config, files):
    """In a table, a bar within code is escaped for GitHub. Python-Markdown would show the backslash."""
    return CELL.sub(lambda cell: cell[0].replace(r"\|", "|"), html)
