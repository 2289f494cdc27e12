"""The effort can be chosen from the command line, and stays with the conversation."""


def test_an_effort_is_kept_until_it_is_changed(ullage, provider, home):
    provider.configure(home, context_window=100_000)
    provider.respond_with(lambda _: "Done.")

    ullage("--effort", "HIGH", "-p", "One.")
    ullage("--continue", "-p", "Two.")
    changed = ullage("--continue", "-p", "/effort low")
    ullage("--continue", "-p", "Three.")

    assert (changed.status, changed.out) == (0, "The model is fake, at effort low.\n")
    assert [each.body["reasoning_effort"] for each in provider.requests] == ["high", "high", "low"]
