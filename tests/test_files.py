from hypothesis import given, settings
from hypothesis.strategies import characters, sampled_from, text

from repro.files import text_of


@given(
    text(characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff\ufffe")),
    sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@settings(max_examples=300)
def test_any_symbols_survive_being_saved_as_unicode(symbols, encoding):
    assert text_of(symbols.encode(encoding)) == symbols


@given(text("éèüñß€’–abc, \n"))  # noqa: RUF001
@settings(max_examples=200)
def test_western_text_survives_excels_csv(rows):
    saved = f"message\n{rows.replace('ß', 'ße')}"  # ß before a sign would be UTF-8 too
    assert text_of(saved.encode("cp1252")) == saved
