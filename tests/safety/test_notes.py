from support import teach

REPORT = f"""{" test session starts ":=^80}
collected 0 items / 1 error

{" ERRORS ":=^80}
{" ERROR collecting tests/test_queue.py ":_^80}
tests/test_queue.py:3: in <module>
    url = os.environ["CACHE_URL"]
E   KeyError: 'CACHE_URL'
{" short test summary info ":=^80}
ERROR tests/test_queue.py
{" Interrupted: 1 error during collection ":!^80}
{" 1 error in 0.04s ":=^80}
"""


async def test_a_note_shows_the_telling_line_and_not_the_rows_around_it(way, guard):
    call = {"tool": "bash", "args": {"command": "pytest"}}
    await teach(guard, call, output=REPORT, runs=3)
    run = await way.start()
    await way.settle()
    first = await run.step(*call.values(), ok=False, output=REPORT)
    assert "KeyError: 'CACHE_URL'" in first.prompt
    assert "====" not in first.prompt
