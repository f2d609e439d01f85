import pytest

from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.results import read_result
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


def test_a_long_list_keeps_its_ends_and_calls_that_differ_in_its_middle_stay_apart():
    items = [{"sku": f"part-{number}", "count": number} for number in range(1500)]
    changed = [*items[:700], {"sku": "other", "count": 1}, *items[701:]]
    one, other = (
        Outgoing(None, {}).call(None, "order", {"items": listed, "rush": True}).args
        for listed in (items, changed)
    )
    assert (one["items"][0], one["items"][-1], one["rush"]) == (items[0], items[-1], True)
    assert len(one["items"]) < 200
    assert one != other


def test_a_huge_result_is_read_at_its_ends_and_still_says_how_it_went():
    rows = [{"id": number, "tags": ["a", "b"]} for number in range(50_000)]
    result = read_result({"rows": rows, "error": "the export was cut short", "more": rows})
    assert result.kind == "failure"
    assert len(result.text) < 100_000
    assert '"id": 49999' in result.text
