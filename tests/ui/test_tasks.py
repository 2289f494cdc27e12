import asyncio


async def test_work_that_a_timer_asks_for_after_quitting_is_dropped(app):
    tasks, started = app.state.tasks, []

    async def work():
        started.append(True)

    await app.close()
    tasks.spawn(work())
    await asyncio.sleep(0.01)

    assert started == []
