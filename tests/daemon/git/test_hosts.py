"""Remotes' addresses, and the pages on which pull requests are opened."""

from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage_daemon.git.hosts import HostedRepository, PullRequest, without_credentials


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("git@github.com:a/b.git", "https://github.com/a/b"),
        ("ssh://git@ssh.github.com:443/a/b", "https://github.com/a/b"),
        ("https://me:token@GitLab.test:8443/a/b/c.git/", "https://gitlab.test:8443/a/b/c"),
        ("/srv/a.git", None),
        ("file:///srv/a.git", None),
        ("C:/repositories/a", None),
        ("../a:b", None),
    ],
)
def test_an_address_leads_to_its_web_page(address, url):
    found = HostedRepository.at(address)

    assert (found and found.url) == url
    assert "token" not in without_credentials(address)


@given(st.text(min_size=1, max_size=40), st.text(min_size=1, max_size=200))
def test_any_text_reaches_the_form_as_it_was_written(title, body):
    fork, target = (HostedRepository("https://github.com", f"{who}/b") for who in ("me", "a"))

    page, has_body = PullRequest(fork, "fix/#1", target, "main", title, body).page()

    assert has_body
    assert urlsplit(page).path == "/a/b/compare/main...me:fix/%231"
    assert parse_qs(urlsplit(page).query) == {"expand": ["1"], "title": [title], "body": [body]}


def test_a_long_body_is_left_out_of_the_address():
    own = HostedRepository("https://gitlab.com", "a/b")

    page, has_body = PullRequest(own, "work", own, "main", "Title", "x" * 9000).page()

    assert not has_body
    assert parse_qs(urlsplit(page).query)["merge_request[source_branch]"] == ["work"]
