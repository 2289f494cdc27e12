"""The segmenter gets fixed input: each frame is marked with whose sound it holds."""

from hypothesis import given
from hypothesis import strategies as st

from ullage.voice.protocol import BYTES_PER_S
from ullage.voice.utterances import FRAME_BYTES, FRAME_S, Segmenter

QUIET, USER, ECHO = b"\0", b"u", b"e"
ON, OFF = True, False


def run(*script, pause_s=0.8):
    """Each step switches Ullage's own voice, or is a sound and its seconds."""
    segmenter, found = Segmenter(pause_s), []
    for step in script:
        if isinstance(step, bool):
            segmenter.gate.set_own_voice(step)
            continue
        sound, seconds = step
        frame, probability = sound * FRAME_BYTES, 0.0 if sound == QUIET else 0.9
        found += [segmenter.add(frame, probability) for _ in range(round(seconds / FRAME_S))]
    return list(filter(None, [*found, segmenter.finish()]))


def finals(*script):
    return [each for each in run(*script) if each.is_final and each.sound]


def seconds_of(sound, utterances):
    return round(sum(each.sound.count(sound) for each in utterances) / BYTES_PER_S)


def test_silence_and_clicks_are_no_utterance():
    assert run((QUIET, 5), (USER, 0.06), (QUIET, 5)) == []


def test_only_a_pause_ends_an_utterance():
    first, second = finals((USER, 2), (QUIET, 0.5), (USER, 1), (QUIET, 1), (USER, 4))

    assert [seconds_of(USER, [first]), seconds_of(USER, [second])] == [3, 4]


def test_the_last_draft_has_the_final_sound_so_that_it_is_recognised_once():
    *drafts, final = run((QUIET, 1), (USER, 3), (QUIET, 2))

    assert len(drafts) >= 3
    assert [each.is_rough for each in drafts] == [True] * (len(drafts) - 1) + [False]
    assert drafts[-1].sound == final.sound


def test_endless_speech_is_cut_where_it_is_quietest_and_none_is_lost():
    found = finals((USER, 20), (QUIET, 0.1), (USER, 280))

    assert seconds_of(USER, found[:1]) == 20
    assert seconds_of(USER, found) == 300
    assert all(len(each.sound) < 30 * BYTES_PER_S for each in found)
    assert [each.is_cut for each in found] == [True] * (len(found) - 1) + [False]


HEADPHONES = (ON, (QUIET, 2), OFF, (QUIET, 1))


@given(
    st.booleans(),
    st.floats(0, 0.45),
    st.lists(st.tuples(st.floats(0.5, 6), st.floats(0, 3)), min_size=1, max_size=5),
)
def test_an_echo_is_never_the_users_speech(had_headphones, delay_s, sentences):
    script = [*HEADPHONES] if had_headphones else []
    for length_s, gap_s in sentences:
        script += [ON, (QUIET, delay_s), (ECHO, length_s), OFF, (ECHO, delay_s), (QUIET, gap_s)]

    assert not any(each.sound for each in run(*script))


def test_a_late_echo_is_waited_out_and_the_answer_after_it_is_heard():
    found = finals(ON, (ECHO, 2), OFF, (ECHO, 1), (QUIET, 0.3), (USER, 2))

    assert seconds_of(USER, found) == 2
    assert not any(ECHO in each.sound for each in found)


def test_speech_interrupts_only_after_a_sentence_without_echo():
    over_the_voice = (ON, (QUIET, 0.5), (USER, 1), OFF, (USER, 2))

    assert seconds_of(USER, finals(*HEADPHONES, *over_the_voice)) == 3
    assert finals(ON, (ECHO, 2), OFF, (QUIET, 1), *over_the_voice) == []
