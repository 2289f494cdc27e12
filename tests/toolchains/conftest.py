"""These run only when their marker is asked for, as `scripts/test-toolchains` does."""


def pytest_collection_modifyitems(config, items):
    if "toolchains" not in config.option.markexpr:
        slow = [item for item in items if item.get_closest_marker("toolchains")]
        items[:] = [item for item in items if item not in slow]
        config.hook.pytest_deselected(items=slow)
