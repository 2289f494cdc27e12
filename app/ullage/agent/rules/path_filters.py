"""The files in `.claude/rules`, whose front matter may limit them to some paths."""

import posixpath
from dataclasses import replace
from pathlib import PurePath

from ullage.agent.rules.front_matter import BrokenFileError, read_front_matter
from ullage.agent.rules.instruction_files import FoundFile
from ullage.domain.events import Notice
from ullage_daemon.protocol.globs import Pattern, expand_braces, parse_patterns
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import Document


@record
class FilteredRules:
    document: Document
    globs: tuple[str, ...]
    patterns: tuple[Pattern, ...]
    way_down: tuple[str, ...]
    """The folders from the one that the globs start in down to the workspace."""

    def apply_to(self, path: str) -> bool:
        """As in `.gitignore`, the last glob to match decides, and a folder covers its files."""
        names = (*self.way_down, *posixpath.normpath(path).split("/"))
        starts = [names[:end] for end in range(len(names), 0, -1)]
        matching = (pattern for pattern in self.patterns if any(map(pattern.matches, starts)))
        return next((pattern.ignores for pattern in matching), False)


def split_by_filter(
    found: list[FoundFile], root: str
) -> tuple[list[Document], dict[str, FilteredRules], list[Notice]]:
    """Return the rules that always apply, those with a filter by name, and what is wrong."""
    always, filtered, notices = [], {}, []
    for document, inner_name in found:
        if not inner_name or document.problem:
            always.append(document)
            continue
        try:
            front_matter = read_front_matter(document.text)
            globs = tuple(glob.removeprefix("./") for glob in front_matter.items("paths"))
            patterns = parse_patterns("\n".join(e for glob in globs for e in expand_braces(glob)))
        except (BrokenFileError, ValueError) as error:
            cause = error if isinstance(error, BrokenFileError) else f"a path in it {error}"
            message = f"The rules in {document.name} are not used: {cause}."
            notices.append(Notice(kind="rules", message=message))
            continue
        body, levels = replace(document, text=front_matter.body), document.name.count("../")
        if globs and not {"**", "**/*"} & set(globs):
            way_down = PurePath(root).parts[-levels:] if levels else ()
            filtered[document.name] = FilteredRules(body, globs, patterns, way_down)
        else:
            always.append(body)
    return always, filtered, notices
