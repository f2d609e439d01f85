import pytest

from forewarn_shared.text import normal_text, visible_text


@pytest.mark.parametrize(
    "spelled",
    [
        "Zoë Straße",
        " ZOË\r\n\tSTRASSE ",
        "Zoe\u0308\u00a0Straße",
        "Zoe\u200d\u0308 Stra\u00adße",
        "\ufeff\uff3aoë\u3000\u202eStraße",
    ],
)
def test_case_spacing_form_and_invisible_characters_make_no_difference(spelled: str) -> None:
    assert normal_text(spelled) == "zoë strasse"


def test_accents_and_punctuation_still_count() -> None:
    assert len({normal_text(text) for text in ("zoë", "zoe", "zoe.", "z oe")}) == 4


def test_visible_text_keeps_case_and_lines() -> None:
    assert visible_text("\uff32un\u200b -F\nnow") == "Run -F\nnow"
