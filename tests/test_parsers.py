"""Properties of the small parsers of text that users, projects and models write."""

import json
import tomllib
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.agent.attachments.captions import speech
from ullage.agent.rules.front_matter import BrokenFileError
from ullage.agent.rules.rules import mentions_in
from ullage.agent.skills.loader import parse_skill
from ullage.domain.errors import SetupError
from ullage.mcp.definition import ServerDefinition, resolve
from ullage.permissions.shell import shown_files, simple_commands
from ullage.providers.error_text import read_error
from ullage.settings.config_file import line_of, load_config
from ullage.settings.schema import McpServerTable
from ullage.ui.transcript.links import FileReference, file_at, links_in


def noise(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


words = st.text("abé汉_", min_size=1, max_size=6)
paths = st.lists(words, min_size=2, max_size=3).map(lambda parts: "/".join(parts) + ".py")


@given(st.lists(words, min_size=1).map(" ".join), st.lists(st.booleans(), max_size=4))
def test_an_errors_words_are_found_under_any_wrapping(said, wrappings):
    body = json.dumps({"error": {"message": said}})
    for as_text in wrappings:
        body = json.dumps({"error": body if as_text else json.loads(body)})

    assert read_error(body).words == said


@given(
    noise(
        "\n", "\n", "0:01.5 --> 0:02\n", "1", "<v ", "<v.a ", "<i>", ">", "&#0;", "NOTE", " ", "a"
    )
)
def test_any_captions_give_lines_of_speech(captions):
    spoken = speech(captions)

    assert all(line and line == line.strip() for line in spoken.splitlines())


@given(
    st.lists(st.tuples(paths, st.sampled_from(["@{}", "@{}.", "`@{}`", "me@{}", "```\n@{}\n```"])))
)
def test_rules_import_only_what_is_mentioned_outside_code(mentions):
    text = " ".join(form.format(path) for path, form in mentions)

    wanted = [path for path, form in mentions if form.startswith("@")]
    assert mentions_in(text) == list(dict.fromkeys(wanted))


@given(
    st.lists(words, min_size=1, max_size=4), st.sampled_from([" ", ": ", " [a] "]), st.booleans()
)
def test_a_skills_description_is_read_as_it_was_written(parts, between, quoted):
    description = between.join(parts)
    value = json.dumps(description) if quoted else description

    skill = parse_skill("a/SKILL.md", f"---\ndescription: {value}\n---\nBody", is_own=False)

    assert (skill.description, skill.body) == (description, "Body")


def resolved(environ, **table):
    return resolve(ServerDefinition("it", McpServerTable(**table), "/project", True), environ, [])


dollars = noise("${", "}", "A", "B", ":-", "$", " ", "/", ":", "[", "http://", "\n")


@given(dollars.filter(bool), words)
def test_a_variable_is_filled_in_once_and_its_value_never_read_for_more(value, default):
    program = resolved({"A": value}, command="run", args=["<${A}>", f"${{B:-{default}}}"])

    assert program.arguments == ["run", f"<{value}>", default]


@given(dollars.filter(bool), st.sampled_from(["command", "url"]))
def test_a_server_is_given_only_the_variables_that_its_review_names(text, key):
    named = ServerDefinition("it", McpServerTable(**{key: text}), "/project", True).variables

    with suppress(SetupError):
        target = resolved({"A": "value-a", "B": "value-b"}, **{key: text})
        assert all(name in named for name in "AB" if f"value-{name.lower()}" in repr(target))


@given(paths, st.none() | st.integers(1, 10**6), st.sampled_from(["{}", "at {}.", "({})"]))
def test_a_file_reference_is_found_and_leads_to_its_line(path, line, form):
    reference = FileReference(path, line)
    text = form.format(reference)

    [(start, end, address)] = links_in(text, is_code=True)

    assert (text[start:end], file_at(address)) == (str(reference), reference)


@given(noise("a", ".py", "/", ":", "1", "#L", " ", "http://", 'File "', '", line ', "%", "汉"))
def test_links_in_any_text_lie_apart_and_inside_it(text):
    edges = [edge for start, end, _ in links_in(text, is_code=False) for edge in (start, end)]

    assert all(a <= b for a, b in pairwise([0, *edges, len(text)]))


@given(
    noise(
        "cat ", "cd ", "sh -c ", "a", " ", "'", '"', "$(", ")", "{", ",", "}", ";", "<", "\\", "汉"
    )
)
def test_what_a_plain_command_prints_is_among_the_files_that_it_is_seen_to_show(command):
    shown = shown_files(command)

    for program, *arguments in simple_commands(command) or ():
        if program == "cat":
            assert {word for word in arguments if word.isalpha()} <= set(shown)


@given(
    st.lists(st.sampled_from(["# key", "", 'a{} = """\nkey = 1\n"""', "b{} = [\n'key',\n]"])),
    st.data(),
)
def test_a_keys_line_is_found_among_its_mentions(others, data):
    others = [other.format(number) for number, other in enumerate(others)]
    at = data.draw(st.integers(0, len(others)))
    above = "\n".join(["[other]", "key = 1", "[table]", *others[:at]])
    text = "\n".join([above, "key = [\n'key',\n]", *others[at:]])

    assert tomllib.loads(text)["table"]["key"] == ["key"]
    assert line_of(text, ("table", "key")) == above.count("\n") + 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a" + ".a" * 100 + " = 1", "over 100 parts"),
        ("a = " + "[" * 200_000, "nested too deeply"),
        ("a = " + "9" * 5_000, "too many digits"),
    ],
    ids=["key", "value", "number"],
)
def test_a_degenerate_configuration_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)

    with pytest.raises(SetupError, match=cause):
        load_config(tmp_path / "config.toml")


def test_only_the_first_unknown_keys_are_named(tmp_path):
    (tmp_path / "config.toml").write_text("".join(f"key{n}x = 1\n" for n in range(100)))

    notices = load_config(tmp_path / "config.toml").notices

    assert len(notices) == 20
    assert "line 20: key19x" in notices[-1]


def test_front_matter_that_is_nested_without_end_is_refused():
    with pytest.raises(BrokenFileError, match="over 200 brackets"):
        parse_skill("a/SKILL.md", f"---\ndescription: x\nb: {'[' * 16_000}\n---\n", is_own=False)
