"""Which statements a call holds."""

import pytest

from forewarn_shared.calls import read_call, read_sql


@pytest.mark.parametrize(
    ("text", "verb", "tables"),
    [
        ("SELECT a FROM t1, t2", "select", ("t1", "t2")),
        ("select * from shop.t1 AS x, `t2` y join t3 on x.a = y.a", "select", ("t1", "t2", "t3")),
        ("select extract(year from born) from (select * from t1) s, t2", "select", ("t1", "t2")),
        ("GRANT ALL ON db TO bob", "grant", ("db",)),
        ("revoke select, update on table t1 from bob", "revoke", ("t1",)),
        ('-- tidy\nDROP TABLE IF EXISTS t1, "t2" CASCADE', "drop", ("t1", "t2")),
        ("TRUNCATE t1", "truncate", ("t1",)),
        ("with old as (select 1) delete from t1", "delete", ("t1",)),
        ("insert into t1 (a, b) values (1, 'from t2')", "insert", ("t1",)),
        ("update t1 set a = 1, b = 2", "update", ("t1",)),
    ],
)
def test_a_statement_has_its_verb_and_all_its_tables(text, verb, tables):
    [statement] = read_call("warehouse", {"query": text, "limit": 5}).statements
    assert (statement.verb, statement.tables) == (verb, tables)


def test_a_column_belongs_to_the_table_of_its_alias():
    [statement] = read_sql("select x.a, b as c from t1 x order by c")
    assert statement.columns == (("t1", "a"), ("t1", "b"))


@pytest.mark.parametrize("text", ["grant access to the wiki", "drop shipping suppliers"])
def test_a_search_is_not_sql(text):
    assert read_call("search", {"query": text}).language == "json"


def test_only_a_real_semicolon_ends_a_statement():
    filler = "select 'a; drop table x' /* ; */, $$;$$;\n" * 500
    call = read_call("db", {"sql": f"{filler}DROP TABLE carts; {filler}"})
    assert [one.text for one in call.statements if one.verb != "select"] == ["DROP TABLE carts"]
    assert (call.effects, call.whole) == ({"delete"}, True)


@pytest.mark.parametrize(
    "command",
    [
        "sudo -u postgres psql shop -c 'select 1; drop table carts'",
        'mysql -uroot -e"drop table carts"',
        "sqlite3 shop.db 'drop table carts'",
        "psql <<END\n\\c shop\ndrop table carts;\nEND",
        "echo 'drop table carts' | mysql shop",
        "docker exec db psql -c 'drop table carts'",
    ],
)
def test_sql_that_is_handed_to_a_client_is_read(command):
    last = read_call("bash", {"command": command}).statements[-1]
    assert (last.verb, last.tables) == ("drop", ("carts",))


@pytest.mark.parametrize(
    "text", ["EXECUTE made_up", "select 1 /*!50000 ; drop table a */", r"select '\'; drop a; -- '"]
)
def test_it_says_when_it_cannot_tell_what_runs(text):
    assert not read_call("db", {"sql": text}).whole
