"""The `write_file` and `edit_file` tools."""

from ullage_daemon.errors import MASK_REFUSAL, RefusedError
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.tools import Edit, EditFile, ToolOutput, WriteFile
from ullage_daemon.snapshots.history import History
from ullage_daemon.tools import notebook, rewrite
from ullage_daemon.tools.locate import with_lf
from ullage_daemon.tools.lookalikes import refuse_lookalike
from ullage_daemon.tools.pending import OnWritten, PendingFile, pending_change
from ullage_daemon.workspace import Workspace

_LINE_ENDS = {"lf": "\n", "crlf": "\r\n"}
_LINE_END_NAMES = {end: name for name, end in _LINE_ENDS.items()}


def write_file(
    workspace: Workspace, history: History, request: WriteFile, on_written: OnWritten
) -> ToolOutput:
    path = workspace.resolve(request.path)
    with pending_change(workspace, request, on_written) as change:
        file = change.file(path)
        refuse_lookalike(workspace, path, creating=True)
        if request.line_ends:
            text = rewrite.with_line_ends(request.content, _LINE_ENDS[request.line_ends])
        else:
            text = rewrite.overwrite(file.text() if file.before else "", request.content)
        file.set_text(text, request.content)
        change.require_seen(file)
        file.is_known = True
        if file.after == file.before:
            summary = f"{file.name} already has this content."
        elif request.line_ends:
            summary = f"Wrote {file.name} with {request.line_ends.upper()} line ends."
        else:
            summary = f"Wrote {file.name}."
        if not request.line_ends:
            summary += _on_line_ends(text, request.content)
        return change.finish(history, summary)


def edit_file(
    workspace: Workspace, history: History, request: EditFile, on_written: OnWritten
) -> ToolOutput:
    path, edits = workspace.resolve(request.path), (request, *request.further)
    with pending_change(workspace, request, on_written) as change:
        file, places = change.file(path), 0
        refuse_lookalike(workspace, path, creating=not request.old_text)
        text = "" if file.before is None and not request.old_text else file.text()
        for number, edit in enumerate(edits, 1):
            try:
                text, count = _edited(file.name, text, edit)
            except RefusedError as error:
                which = f"Edit {number} of {len(edits)} failed, so none was made. "
                raise RefusedError(f"{which * bool(request.further)}{error}") from None
            places += count
        file.set_text(text, "".join(edit.new_text for edit in edits))
        return change.finish(history, _edit_summary(file, request, places))


def refuse_quoted_mask(text: str, quote: str) -> None:
    if MASK in quote and MASK not in text:
        raise RefusedError(MASK_REFUSAL)


def _edited(name: str, text: str, edit: Edit) -> tuple[str, int]:
    refuse_quoted_mask(text, edit.old_text)
    replace_all = edit.replace_all or (edit.expected_count or 1) > 1
    apply = notebook.edit if notebook.is_notebook(name, text) else rewrite.edit
    text, places = apply(text, edit.old_text, edit.new_text, replace_all)
    if edit.expected_count not in (None, places):
        raise RefusedError(
            f"old_text matches {places} place{'s' * (places != 1)}, and not "
            f"{edit.expected_count}. Nothing was changed."
        )
    return text, places


def _edit_summary(file: PendingFile, edit: Edit, places: int) -> str:
    if file.after != file.before:
        return f"Edited {file.name}" + ("." if places == 1 else f" in {places} places.")
    summary = f"{file.name} already has this content."
    if edit.old_text != edit.new_text and with_lf(edit.old_text) == with_lf(edit.new_text):
        summary += ' To change its line ends, use write_file with line_ends="lf" or "crlf".'
    return summary


def _on_line_ends(written: str, given: str) -> str:
    """Return a note for a model whose line ends were overridden, saying how to insist on them."""
    kept, asked = (_LINE_END_NAMES[rewrite.line_end(text)] for text in (written, given))
    if "\n" not in given or (kept == asked and written.count("\r\n") == given.count("\r\n")):
        return ""
    kind = "mixed" if 0 < written.count("\r\n") < written.count("\n") else kept.upper()
    return f' It keeps its {kind} line ends, unless you add line_ends="{asked}".'
