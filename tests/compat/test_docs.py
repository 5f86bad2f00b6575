from compat import table_of_names


def test_the_table_of_names_is_current():
    is_current = table_of_names.PAGE.read_text(encoding="utf-8") == table_of_names.page()
    assert is_current, "Run: python tests/compat/table_of_names.py"
