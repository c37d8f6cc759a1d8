"""How a verdict looks."""

from tensortrail.course.status import Status
from tensortrail.draw.picture import Picture
from tensortrail.exercises.verdict import Verdict


def test_pictures_keep_their_size_and_scroll_apart_from_the_text():
    html = Verdict("00.a", Status.WRONG, "No.", pictures=[Picture("t", "<svg/>")] * 2)._repr_html_()
    text, pictures = html.split('<div style="overflow-x:auto">')
    assert "No." in text and "<img" not in text
    assert pictures.count("<img") == pictures.count("max-width:none") == 2


def test_a_verdict_without_pictures_is_as_the_lessons_store_it():
    assert Verdict("00.a", Status.RIGHT, "Yes.")._repr_html_() == (
        '<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid #2e9e5b;'
        'background:#2e9e5b1a;padding:6px 12px;line-height:1.5"><b>✓ Exercise 00.a: right</b>'
        '<div style="white-space:pre-wrap">Yes.</div></div>'
    )
