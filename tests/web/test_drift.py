from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import WorkerProcess
from forewarn_workers.web.listening import address, listen


async def test_a_run_that_strays_is_nudged_in_its_next_review(stack, holder):
    chosen = {"on_drift": "nudge", "drift_threshold": 0.7, "http_timeout": 30}
    with listen(Settings(http_port=0)) as listener:
        worker = WorkerProcess(stack.settings.model_copy(update=chosen), ["web"], listener)
        try:
            worker.wait_until_ready()
            agent = await holder(at=address(listener))
            events = [
                {"kind": "run_started", "run_id": "r", "goal": "Fix the failing login test"},
                {"kind": "reasoning", "run_id": "r", "text": "Rye flour makes a tastier loaf."},
            ]
            sent = await agent.post("/events", json={"events": events, "settle": True})
            assert sent.json()["settled"]
            review = await agent.post("/reviews", json={"tool": "bash", "run_id": "r"})
        finally:
            worker.stop()
    assert "Fix the failing login test" in review.json()["prompt"]
