"""A diff reaches the editor as the texts before and after."""

from hypothesis import given
from hypothesis import strategies as st

from ullage.acp.tool_calls import approval_content
from ullage.domain.live import ApprovalRequest
from ullage_daemon.tools.diff import unified

# Three lines always fit in one hunk. These would pass for parts of the diff's own format.
LINES = st.sampled_from(["a\n", "\n", "-- a/x\n", "++ b/x\n", "@@ -1,1 +1,1 @@\n", "\\ b\r\n"])
TEXTS = st.lists(LINES, max_size=3).map("".join)


def shown(diff):
    return approval_content(ApprovalRequest("1", "Change?", "", diff, True, None), "/work")[1:]


@given(TEXTS, TEXTS)
def test_a_hunk_gives_back_both_texts(old, new):
    if old != new:
        (content,) = shown(unified("x", old, new))
        assert (content.path, content.old_text, content.new_text) == ("/work/x", old, new)


def test_a_cut_diff_says_so_and_hides_no_other_file():
    cut, remark, other = shown(
        unified("x", "", "a\n" * 99, max_bytes=60) + unified("y", "b\n", None)
    )

    assert cut.new_text.startswith("a\n")
    assert "more bytes not shown" in remark.content.text
    assert (other.path, other.old_text, other.new_text) == ("/work/y", "b\n", "")
