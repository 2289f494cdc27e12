"""The tools as a small model is shown them: few, and with few arguments.

Such a model chooses a tool by its name, and fills in every argument that it sees. Asked for a
`path`, it makes up an absolute one. Each name and argument here is an alias of one of our own.
"""

from ullage.domain.messages import ToolSchema


def _schema(name: str, description: str, *arguments: str) -> ToolSchema:
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return ToolSchema(name, description, parameters)


BASIC_SCHEMAS = (
    _schema(
        "run_shell_command",
        "Run a shell command: list (ls), count (wc), make a folder (mkdir), move or rename (mv), "
        "copy (cp), delete (rm), append (>>), or run a program.",
        "command",
    ),
    _schema("read_file", "Read a file.", "filename"),
    _schema("search_files", "Find which files contain this text.", "text"),
    _schema("create_file", "Create a new file with this content.", "filename", "content"),
    _schema(
        "replace_text",
        "Edit or fix an existing file: replace old_text with new_text.",
        "filename",
        "old_text",
        "new_text",
    ),
)
